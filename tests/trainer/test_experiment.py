import pytest

from tercet.errors import TercetError
from tercet_trainer import export
from tests.trainer.support import FLOWS, kdd_rows, predictions, run, write_kdd, write_rows

NETWORK = {"kind": "dense", "units": [16], "dropout": 0.2, "epochs": 8, "learning_rate": 0.01}
FOREST = {"kind": "forest", "trees": 10}


@pytest.fixture
def data(tmp_path):
    return write_kdd(tmp_path / "data")


def test_a_seed_repeats_whatever_was_trained_before(tmp_path, data):
    recipe = FLOWS | {"balance": "smote", "models": {"other": NETWORK | {"units": [4]}, "net": NETWORK}}
    run(tmp_path / "a", data, seed=5, **recipe)
    run(tmp_path / "b", data, "net", seed=5, **recipe)
    run(tmp_path / "c", data, "net", seed=6, **recipe)
    a, b, c = (predictions(tmp_path / name / "out/net") for name in "abc")
    assert a == b != c


def test_the_test_data_changes_nothing_that_is_saved(tmp_path, data):
    tuned = FOREST | {"tune": {"trials": 3, "space": {"depth": [1, 4]}}}
    recipe = FLOWS | {
        "prepare": [{"step": "encode"}, {"step": "select", "features": 8, "trees": 10}, {"step": "scale"}],
        "models": {
            "tuned": tuned,
            "both": {"kind": "ensemble", "members": {"tuned": tuned, "near": {"kind": "neighbours"}}},
            "strange": {"kind": "novelty", "classifier": FOREST},
        },
    }
    run(tmp_path / "a", data, **recipe)
    write_rows(data / "KDDTest+.txt", [[row[0], "udp", *row[2:]] for row in kdd_rows(200, 9, {"worm": 7})])
    run(tmp_path / "b", data, **recipe)
    for name in recipe["models"]:
        first, second = ((tmp_path / side / "out" / name / "model.json").read_text() for side in "ab")
        assert first == second


def test_distance_finds_an_attack_type_that_a_forest_misses(tmp_path, data):
    models = {"forest": FOREST | {"trees": 50}, "strange": {"kind": "novelty", "classifier": "forest"}}
    results = run(tmp_path, data, **FLOWS, models=models)
    assert results["forest"]["groups"]["attack types not in training"]["accuracy"] < 0.3
    assert results["strange"]["groups"]["attack types not in training"]["accuracy"] > 0.8
    assert results["strange"]["binary"]["false_alarm_rate"] < 0.15


def test_an_ensemble_leans_on_its_better_member(tmp_path, data):
    blind = {"kind": "neighbours", "prepare": [{"step": "encode"}, {"step": "select", "features": 1, "trees": 5}]}
    members = {"blind": blind, "seeing": {"kind": "xgboost", "trees": 20}}
    results = run(tmp_path, data, **FLOWS, models={"both": {"kind": "ensemble", "members": members}})
    assert results["both"]["weights"]["seeing"] > 0.5


def test_a_refused_export_leaves_no_model_and_spares_the_others(tmp_path, data, monkeypatch):
    monkeypatch.setattr(export, "MOST_RECALL_LOST", -1)
    with pytest.raises(TercetError, match=r"^net: export refused"):
        run(tmp_path, data, **FLOWS, models={"net": NETWORK, "forest": FOREST})
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["forest", "report.html"]


def test_after_a_refusal_another_network_is_trained(tmp_path, data, monkeypatch):
    real, weights = export.export, []

    def refuse_the_first(network, *arguments, **options):
        weights.append(network.get_weights()[0].tolist())
        monkeypatch.setattr(export, "MOST_RECALL_LOST", -1 if len(weights) == 1 else 0.01)
        return real(network, *arguments, **options)

    monkeypatch.setattr(export, "export", refuse_the_first)
    assert run(tmp_path, data, **FLOWS, models={"net": NETWORK})["net"]["export"]["refused_before"] == 1
    assert weights[0] != weights[1]


def test_a_missing_test_file_is_named_before_training(tmp_path, data):
    (data / "KDDTest+.txt").unlink()
    with pytest.raises(TercetError, match="test file is missing"):
        run(tmp_path, data, **FLOWS, models={"forest": FOREST})


def test_data_without_attacks_is_refused(tmp_path, data):
    write_rows(data / "KDDTrain+.txt", [row for row in kdd_rows(100, 1) if row[-1] == "normal"])
    with pytest.raises(TercetError, match="needs both attacks and samples labelled normal"):
        run(tmp_path, data, **FLOWS, models={"forest": FOREST})


def test_a_second_run_replaces_a_models_files_and_keeps_other_files(tmp_path, data):
    run(tmp_path, data, **FLOWS, models={"mine": FOREST})
    (tmp_path / "out/mine/notes.txt").write_text("keep")
    results = run(tmp_path, data, **FLOWS, models={"mine": FOREST | {"trees": 1}})
    assert results["mine"]["cost"]["nodes"] < 200
    assert (tmp_path / "out/mine/notes.txt").read_text() == "keep"
