import csv

import numpy as np
import pytest

from tercet_trainer.edge.profiles import Profiles
from tests.support import shared
from tests.trainer.support import predictions, run


def test_each_distinct_trace_is_scored_once_by_the_model_that_won_inside_the_other_folds(tmp_path):
    data = shared("data/adfa-ld")
    models = {
        "small": {"kind": "rbf", "units": 8, "gammas": [1], "ridges": [0.1]},
        "rbf": {"kind": "rbf", "units": 800, "gammas": [3], "ridges": [3]},
        "mlp": None,
        "pair": None,
    }
    results = run(tmp_path, data, "best", extends="adfa-folds", columns=300, balances=[0], models=models)
    with (data / "folds.tsv").open() as file:
        labels = {row["path"]: row["label"] for row in csv.DictReader(file, delimiter="\t")}
    assert sorted((row["id"], row["label"]) for row in predictions(tmp_path / "out/best")) == sorted(labels.items())
    assert [fold["model"] for fold in results["best"]["folds"]] == ["rbf"] * 5
    assert results["best"]["auc"] > 0.95
    assert len(list((tmp_path / "out/best").glob("fold-?.tflite"))) == 5


def test_test_traces_have_no_say_in_the_vectors():
    chance = np.random.default_rng(0)
    traces = [chance.integers(1, 9, 80).astype(np.uint16) for _ in range(20)]
    training = np.arange(20) < 15
    others = traces[:15] + [chance.integers(5, 30, 200).astype(np.uint16) for _ in range(5)]
    first, second = (Profiles(each, 100).vectors(training)[training] for each in (traces, others))
    assert first == pytest.approx(second)
