"""Every paper's recipe on a small cut of its real dataset. Layers and steps are the recipe's own."""

import csv
import re

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from sklearn.metrics import roc_auc_score

from tests.support import shared
from tests.trainer.support import metrics, predictions, run, train


def check_outputs(out, names):
    """The files of the interface exist, and the metrics follow from the predictions."""
    page = (out / "report.html").read_text()
    assert sorted(path.name for path in out.iterdir() if path.is_dir()) == sorted(names)
    for name in names:
        rows, measured = predictions(out / name), metrics(out / name)
        assert list(rows[0]) == ["id", "label", "predicted", "score"]
        assert len({row["id"] for row in rows}) == len(rows) == measured["samples"]
        assert np.mean([row["label"] == row["predicted"] for row in rows]) == pytest.approx(measured["accuracy"])
        scores = [float(row["score"]) for row in rows]
        attack = [row["label"] != measured["classes"][0] for row in rows]
        assert 0 <= min(scores) <= max(scores) <= 1
        assert roc_auc_score(attack, scores) == pytest.approx(measured["auc"])
        assert f"<h3>{name}</h3>" in page
        if "export" in measured:
            (network,) = (out / name).glob("*.tflite")
            tensors = Interpreter(model_path=str(network)).get_tensor_details()
            assert any(tensor["dtype"] == np.int8 for tensor in tensors)
            assert not re.search(rb"Flex[A-Z]", network.read_bytes())


def test_adfa_paper(tmp_path):
    data = shared("data/adfa-ld")
    results = run(tmp_path, data, extends="adfa-paper", limit=500, networks={"epochs": 1})
    check_outputs(tmp_path / "out", ["mlp", "cnn", "rnn", "lstm", "dnn", "best", "best-binary"])
    assert results["mlp"]["cost"]["parameters"] == 101 * 128 + 129 * 64 + 65 * 32 + 33 * 7
    assert results["rnn"]["cost"]["parameters"] == 66 * 64 + 65 * 7
    assert results["lstm"]["cost"]["parameters"] == 4 * 66 * 64 + 4 * 129 * 64 + 65 * 7
    assert results["mlp"]["features"] == 100
    assert results["mlp"]["training_samples"] % 7 == 0  # SMOTE evened out the training part
    assert results["mlp"]["always_normal"] > 0.8  # and not the test part
    assert results["mlp"]["auc"] > 0.6
    assert results["best"]["auc"] > 0.9
    with (data / "folds.tsv").open() as file:
        labels = {row["path"]: row["label"] for row in csv.DictReader(file, delimiter="\t")}
    named = [row for row in predictions(tmp_path / "out/mlp") if row["id"] in labels]
    assert len(named) > 30
    assert all(labels[row["id"]] == row["label"] for row in named)


def test_nsl_kdd_paper(tmp_path):
    data = shared("data/nsl-kdd/KDDTrain+.txt.gz")
    results = run(tmp_path, data, extends="nsl-kdd-paper", limit=4000, networks={"epochs": 3})
    check_outputs(tmp_path / "out", ["cnn", "lstm", "dnn", "cnn-lstm", "ensemble"])
    assert results["dnn"]["features"] == 20
    assert results["dnn"]["auc"] > 0.85
    assert sum(results["ensemble"]["weights"].values()) == pytest.approx(1)
    assert all(row["id"].startswith("KDDTest+") for row in predictions(tmp_path / "out/dnn"))


def test_nsl_kdd_best(tmp_path):
    results = run(tmp_path, shared("data/nsl-kdd"), extends="nsl-kdd-best", limit=6000)
    check_outputs(tmp_path / "out", ["forest", "best"])
    unknown = {name: result["groups"]["attack types not in training"]["accuracy"] for name, result in results.items()}
    assert unknown["best"] > unknown["forest"] + 0.2
    assert results["best"]["accuracy"] > 0.85


def test_kdd99_paper(tmp_path):
    results = run(tmp_path, shared("data/kdd99"), extends="kdd99-paper", limit=8000, models={"dnn": {"epochs": 3}})
    tasks = ["binary", "binary-corrected", "multiclass", "multiclass-corrected"]
    check_outputs(tmp_path / "out", [f"dnn-{task}" for task in tasks])
    assert results["dnn-multiclass"]["classes"] == ["normal", "DoS", "Probe", "R2L", "U2R"]
    assert results["dnn-binary"]["accuracy"] > results["dnn-binary-corrected"]["accuracy"] > 0.7
    assert results["dnn-binary"]["cost"] == results["dnn-binary-corrected"]["cost"]  # one training serves both


def test_cic_ids2018_paper(tmp_path):
    data = shared("data/cic-ids2018")
    trees = {"tune": {"trials": 4, "space": {"trees": {"low": 10, "high": 30, "step": 10}}}}
    networks = {"epochs": 2, "tune": None}
    results = run(
        tmp_path,
        data,
        extends="cic-ids2018-paper",
        limit=1500,
        networks=networks,
        models={"forest": trees, "xgboost": trees},
    )
    tasks = {"2c": 2, "7c": 7, "15c": 15, "botnet": 2}
    check_outputs(
        tmp_path / "out", [f"{model}-{task}" for model in ("forest", "xgboost", "cnn", "dnn") for task in tasks]
    )
    assert {task: len(results[f"forest-{task}"]["classes"]) for task in tasks} == tasks
    assert results["forest-2c"]["features"] == 25
    assert results["forest-2c"]["accuracy"] > 0.95
    scored = train("predict", tmp_path / "out/cnn-15c", data / "all15_180.csv.gz")
    assert (scored.returncode, len(scored.stdout.splitlines())) == (0, 181)


def test_the_flow_papers_parts_work_on_system_calls(tmp_path):
    data = shared("data/adfa-ld/ADFA-LD.zip")
    results = run(
        tmp_path,
        data,
        dataset="adfa-ld",
        distinct=True,
        limit=900,
        prepare=[
            {"step": "ngrams", "sizes": [1, 2], "top": 200, "values": "root-share"},
            {"step": "select", "features": 30, "trees": 20},
            {"step": "scale"},
        ],
        balance="oversample",
        models={
            "hybrid": {"kind": "cnn-lstm", "filters": [8], "cells": [8], "step_width": 4, "epochs": 4},
            "boosted": {
                "kind": "xgboost",
                "trees": 20,
                "tune": {"trials": 3, "space": {"depth": {"low": 2, "high": 6}}},
            },
            "both": {"kind": "ensemble", "members": ["hybrid", "boosted"]},
            "strange": {"kind": "novelty", "classifier": {"kind": "forest", "trees": 20}, "rounds": 2},
        },
    )
    check_outputs(tmp_path / "out", ["hybrid", "boosted", "both", "strange"])
    assert all(result["auc"] > 0.75 for result in results.values())
    assert "copies of training or validation samples" not in results["both"]["groups"]
    scored = train("predict", tmp_path / "out/both", data)
    again = {row["id"].partition("/ADFA-LD/")[2]: row for row in csv.DictReader(scored.stdout.splitlines())}
    for row in predictions(tmp_path / "out/both"):
        assert float(again[row["id"]]["score"]) == pytest.approx(float(row["score"]), abs=1e-5)
