"""The recipes that make bundles, with few imitations and rounds."""

import csv
import json
import random

import numpy as np
import pytest

from tercet.detectors.bundle import read_bundle
from tercet.errors import TercetError
from tercet_trainer.edge.training import thresholds
from tests.support import shared, tercet
from tests.trainer.support import predictions, run

QUICK = {"imitations": 500, "rounds": 2, "epochs": 3}
WORK = ["epoll_wait accept4 read openat fstat sendfile close write close", "epoll_wait read write", "futex"]
MISCHIEF = {"sweep": "getdents64 openat read lseek write rename unlink", "scan": "socket connect poll getsockopt close"}


def write_recording(path, seed, mischief=""):
    chance = random.Random(seed)
    steps = chance.choices(WORK, k=300) + [mischief] * chance.randint(60, 90) + chance.choices(WORK, k=300)
    calls = " ".join(steps).split()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"7 {1.7e9 + at / 1000:.6f} {call}() = 0\n" for at, call in enumerate(calls)))
    return path


@pytest.fixture
def recordings(tmp_path):
    for family, mischief in ({"normal": ""} | MISCHIEF).items():
        for seed in range(5):
            write_recording(tmp_path / "data" / family / f"{seed}.strace", f"{family}{seed}", mischief)
    return tmp_path / "data"


def test_a_bundle_from_own_recordings_tells_new_ones_apart(recordings, tmp_path):
    run(tmp_path, recordings, "rnn", extends="own-recordings", **QUICK)
    bundle = read_bundle(tmp_path / "out/rnn")
    assert bundle.classes == ["normal", "scan", "sweep"]
    assert "ADFA" not in json.dumps(bundle.training)
    model = ("--model", tmp_path / "out/rnn")
    assert tercet("scan", *model, write_recording(tmp_path / "healthy.strace", 1)).returncode == 0
    for family, mischief in MISCHIEF.items():
        scan = tercet("scan", "--json", *model, write_recording(tmp_path / "odd.strace", 2, mischief))
        assert scan.returncode == 1
        assert f'"{family}"' in scan.stdout


def test_recordings_that_cannot_train_a_bundle_are_named(recordings, tmp_path):
    def refusal():
        with pytest.raises(TercetError) as error:
            run(tmp_path, recordings, extends="own-recordings", **QUICK)
        return str(error.value)

    for seed in range(5):
        write_recording(recordings / "scan" / f"{seed}.strace", 0, MISCHIEF["scan"])
    assert "scan: 1 different recordings; at least 3 are needed" in refusal()
    for family in MISCHIEF:
        (recordings / family).rename(tmp_path / family)
    assert "`tercet learn` makes a baseline" in refusal()
    (recordings / "normal").rename(recordings / "healthy")
    assert "one subfolder `normal`" in refusal()


def test_adfa_edge_reports_on_fold_4_alone(tmp_path):
    data = shared("data/adfa-ld")
    results = run(tmp_path, data, "lstm", extends="adfa-edge", crops=2, **QUICK)
    with (data / "folds.tsv").open() as file:
        fold_4 = {row["path"] for row in csv.DictReader(file, delimiter="\t") if row["fold"] == "4"}
    assert {row["id"] for row in predictions(tmp_path / "out/lstm")} == fold_4
    alerts = read_bundle(tmp_path / "out/lstm").scores["test"]
    assert alerts == results["lstm"]["alerts"]
    assert alerts["attacks"]["alerts"] > 10 > alerts["normal"]["alerts"]


@pytest.mark.parametrize(("false_alarms", "floor", "alarms"), [(0, 0.1, 0), (0.25, 0.1, 1), (0.5, 0.75, 1)])
def test_a_threshold_keeps_to_its_false_alarms_and_its_floor(false_alarms, floor, alarms):
    scores = np.array([0.1, 0.2, 0.3, 0.8, 0.82, 0.83, 0.99], np.float32)
    candidates = thresholds(scores, np.arange(7) > 3, false_alarms, floor)
    assert np.count_nonzero(scores[:4] >= min(candidates)) <= alarms
    assert floor < min(candidates) < max(candidates) < 0.99
