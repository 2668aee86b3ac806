import csv
import json
import random
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from tercet.detectors import classifier as module
from tercet.detectors.bundle import SHIPPED_NAMES, locate, read_bundle
from tercet.detectors.classifier import load_classifier
from tercet.errors import TercetError
from tercet.sequences import read_sequences
from tercet.syscalls.calls import name_of
from tercet.syscalls.vocabulary import CLOCK_READS, TOKENS, token_of, tokens_named
from tercet.windows.sliding import cut
from tests.support import ROOT, shared, tercet


@pytest.fixture(scope="module", params=SHIPPED_NAMES)
def classifier(request):
    return load_classifier(request.param)


@pytest.fixture(scope="module")
def fold_4():
    """(group, sequence) for each trace."""
    with shared("data/adfa-ld/folds.tsv").open() as table:
        rows = {row["path"]: row for row in csv.DictReader(table, delimiter="\t") if row["fold"] == "4"}
    traces = []
    for sequence in read_sequences([str(shared("data/adfa-ld/ADFA-LD.zip"))]):
        if row := rows.get(sequence.path.rpartition("ADFA-LD/")[2]):
            kinds = {name for name in map(name_of, set(sequence.calls)) if TOKENS[token_of(name)] not in CLOCK_READS}
            attacks = "bystanders" if row["bystander"] == "1" else "wait loops" if len(kinds) <= 4 else "attacks"
            traces.append(("normal" if row["label"] == "Normal" else attacks, sequence))
    assert len(traces) == len(rows)
    return traces


def windows_of(classifier, sequences):
    return np.concatenate([cut(np.array(tokens, np.uint8), classifier.size, classifier.stride) for tokens in sequences])


def alerts(classifier, tokens):
    return classifier.score(windows_of(classifier, [tokens]))[0].max() >= classifier.threshold


def test_the_manifest_gives_the_scores_on_fold_4(classifier, fold_4):
    stated = read_bundle(locate(classifier.name)).scores["test"]
    for group in ("normal", "attacks", "bystanders", "wait loops"):
        flagged = [alerts(classifier, sequence.tokens) for name, sequence in fold_4 if name == group]
        assert len(flagged) == stated[group]["samples"]
        assert abs(sum(flagged) - stated[group]["alerts"]) <= 1  # another processor may round otherwise


def test_the_default_meets_its_targets_on_fold_4_written_as_strace_logs(fold_4, tmp_path):
    groups, default = {}, load_classifier("default")
    for pid, (group, sequence) in enumerate(fold_4, 1000):
        calls = (f"{pid} {1.7e9 + at / 1000:.6f} {name_of(call)}() = 0\n" for at, call in enumerate(sequence.calls))
        (tmp_path / f"{pid}.strace").write_text("".join(calls))
        groups.setdefault(group, {})[pid] = alerts(default, sequence.tokens)
    scan = tercet("scan", "--json", tmp_path)
    assert scan.returncode == 1, scan.stderr
    records = map(json.loads, scan.stdout.splitlines())
    flagged = {record["process"]["pid"] for record in records if record["event"]["kind"] == "alert"}
    assert flagged == {pid for group in groups.values() for pid, alerted in group.items() if alerted}
    assert len(flagged & groups["normal"].keys()) <= 0.01 * len(groups["normal"])
    assert len(flagged & groups["attacks"].keys()) >= 0.75 * len(groups["attacks"])


def test_a_score_does_not_depend_on_the_batch(classifier, fold_4):
    windows = windows_of(classifier, [sequence.tokens for _, sequence in fold_4[::3]])
    scores, families = classifier.score(windows)
    assert scores.dtype == np.float32
    assert 0 <= scores.min() < 0.01 < 0.99 < scores.max() <= 1
    order = np.random.default_rng(0).permutation(len(windows))
    for start, stop in pairwise([0, 1, 2, 2, 19, 100, len(order)]):
        some = order[start:stop]
        assert [part.tolist() for part in classifier.score(windows[some])] == [
            scores[some].tolist(),
            families[some].tolist(),
        ]


def test_the_order_of_a_windows_parts_matters(classifier, fold_4):
    windows = windows_of(classifier, [sequence.tokens for _, sequence in fold_4 if len(sequence.tokens) > 512])
    reversed_parts = windows.reshape(len(windows), 4, -1)[:, ::-1].reshape(windows.shape)
    assert np.abs(classifier.score(windows)[0] - classifier.score(reversed_parts)[0]).max() > 0.1


def test_an_alert_is_explained_by_trigrams_of_its_window(classifier, fold_4):
    folds = read_bundle(locate(classifier.name)).features.folds
    windows = windows_of(classifier, [sequence.tokens for group, sequence in fold_4 if group == "attacks"])
    flagged = windows[classifier.score(windows)[0] >= classifier.threshold]
    assert len(flagged) > 30
    explanations = classifier.explain(flagged)
    assert explanations == [classifier.explain(window[None])[0] for window in flagged]
    for window, grams in zip(flagged, explanations, strict=True):
        calls = " ".join(folds.get(TOKENS[token], TOKENS[token]) for token in window)
        assert 1 <= len(grams) <= 3
        assert all(gram in calls for gram in grams)
    assert np.mean([len(grams[0].split()) == 3 for grams in explanations]) > 0.8
    assert classifier.explain(np.zeros((1, classifier.size), np.uint8)) == [[]]


@pytest.mark.parametrize(
    "calls",
    [
        "poll " * 900,
        "wait nanosleep " * 400,
        "clock_gettime poll gettimeofday read time writev sendto recvfrom " * 90,
        "open read stat mmap close mprotect sigaction " * 4,
    ],
)
def test_wait_loops_and_tiny_tasks_are_no_evidence(classifier, calls):
    assert not classifier.score(windows_of(classifier, [tokens_named(calls)]))[0].any()


def test_loops_of_common_calls_raise_nothing(classifier):
    common = tokens_named(
        "poll select epoll_wait read write writev recvfrom sendto accept close open stat lseek futex nanosleep "
        "clock_gettime gettimeofday sigprocmask sigaction ioctl fcntl mmap munmap wait clone getpid setitimer"
    )
    chance = random.Random(0)
    loops = [chance.choices(common, k=chance.randint(5, 20)) * chance.randint(5, 100) for _ in range(1000)]
    assert classifier.score(windows_of(classifier, loops))[0].max() < classifier.threshold


def test_healthy_recordings_raise_nothing(classifier):
    paths = [ROOT / "agent/tercet/demo/healthy.strace.xz", shared("logs/dense")]
    windows = windows_of(classifier, [sequence.tokens for sequence in read_sequences(list(map(str, paths)))])
    assert len(windows) > 100
    assert classifier.score(windows)[0].max() < classifier.threshold


def test_loading_is_silent_and_light():
    code = """
import sys
from tercet.detectors.classifier import load_classifier
assert load_classifier("none") is None and "ai_edge_litert" not in sys.modules
assert load_classifier("default").accelerator == "cpu" and "tensorflow" not in sys.modules
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


def test_without_litert_only_the_default_gives_way(monkeypatch):
    monkeypatch.setattr(module, "find_spec", lambda _: None)
    remarks = []
    assert load_classifier("default", remark=remarks.append) is None
    assert len(remarks) == 1 and "the classifier is off" in remarks[0]
    with pytest.raises(TercetError, match="is not installed"):
        load_classifier("lstm")
