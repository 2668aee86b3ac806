import csv
import shutil

import numpy as np
import pytest

from tercet.errors import TercetError
from tercet_trainer.datasets.kdd import LAYOUT
from tercet_trainer.predicting import predict_file
from tests.trainer.support import FLOWS, kdd_rows, predictions, run, train, write_kdd, write_rows

MODELS = {
    "net": {"kind": "cnn", "filters": [4], "epochs": 6, "learning_rate": 0.01},
    "forest": {"kind": "forest", "trees": 10},
    "boosted": {"kind": "xgboost", "trees": 10},
    "kernel": {"kind": "kernel"},
    "both": {"kind": "ensemble", "members": ["net", "forest"]},
    "strange": {"kind": "novelty", "classifier": "forest"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run(folder, write_kdd(folder / "data"), **FLOWS, models=MODELS)
    return folder


def scored(model, flows, capsys):
    predict_file(model, None, flows, None)
    return list(csv.DictReader(capsys.readouterr().out.splitlines()))


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_answers_as_it_did_in_its_test(folder, name, capsys):
    rows = scored(folder / "out" / name, folder / "data/KDDTest+.txt", capsys)
    expected = predictions(folder / "out" / name)
    assert [row["id"] for row in rows] == [str(number) for number in range(1, 301)]
    assert [(row["predicted"], row["score"]) for row in rows] == [(row["predicted"], row["score"]) for row in expected]


def test_nothing_is_pickled(folder):
    files = list((folder / "out").glob("*/*"))
    assert {path.suffix for path in files} == {".json", ".csv", ".tflite", ".npz", ".ubj"}
    for path in (path for path in files if path.suffix == ".npz"):
        assert all(array.dtype != object for array in np.load(path, allow_pickle=False).values())


@pytest.mark.parametrize("name", MODELS)
def test_unseen_categories_and_extreme_numbers_are_scored(folder, name, tmp_path, capsys):
    rows = kdd_rows(4, 3)
    rows[0][2], rows[1][4], rows[2][5], rows[3][6] = "gopher+", "Infinity", "1e300", ""
    answers = scored(folder / "out" / name, write_rows(tmp_path / "new.csv", rows), capsys)
    assert len(answers) == 4
    assert all(0 <= float(answer["score"]) <= 1 for answer in answers)


def test_the_command_names_a_wrong_column_and_keeps_the_old_output(folder, tmp_path):
    header = [column.replace("src_bytes", "source_bytes") for column in LAYOUT.columns]
    flows = write_rows(tmp_path / "new.csv", [header, *(row[:-1] for row in kdd_rows(3, 3))])
    (out := tmp_path / "scores.csv").write_text("old")
    result = train("predict", folder / "out", flows, "--model", "forest", "-o", out)
    assert result.returncode == 2
    assert result.stderr == f"tercet-train: {flows}: missing column 'src_bytes' (the file has 'source_bytes')\n"
    assert out.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.csv", "scores.csv"]


def test_a_run_of_several_models_lists_them(folder):
    with pytest.raises(TercetError, match="choose with --model among boosted, both, forest"):
        predict_file(folder / "out", None, folder / "data/KDDTest+.txt", None)


def test_the_input_is_never_overwritten(folder):
    flows = folder / "data/KDDTest+.txt"
    with pytest.raises(TercetError, match="would overwrite the input"):
        predict_file(folder / "out/forest", None, flows, flows)


@pytest.mark.parametrize("file", ["net.tflite", "model.json"])
def test_a_damaged_model_is_named(folder, tmp_path, file):
    copy = shutil.copytree(folder / "out/net", tmp_path / "net")
    (copy / file).write_bytes((copy / file).read_bytes()[:-9])
    with pytest.raises(TercetError, match=f"{file}: damaged"):
        predict_file(copy, None, folder / "data/KDDTest+.txt", None)


@pytest.mark.parametrize("name", ["forest", "both", "strange"])
def test_an_unseen_category_is_named_once(folder, name, tmp_path, capsys):
    rows = kdd_rows(4, 3)
    rows[0][1], rows[2][2], rows[3][2] = "TCP", "htpp", "gopher"
    predict_file(folder / "out" / name, None, write_rows(tmp_path / "new.csv", rows), None)
    remark, _ = capsys.readouterr().err.splitlines()
    assert "new.csv:3: column 'service': training never saw 'htpp'" in remark
