import subprocess
import sys

import pytest

from tests.trainer.support import FLOWS, train, write_kdd, write_recipe


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "adfa-papre", "--data", ".", "--out", "out"], "did you mean adfa-paper"),
        (["run", "adfa-paper", "--data", "gone", "--out", "out"], "gone: no such file or folder"),
        (["run", "adfa-paper", "--data", ".", "--out", "out"], "holds neither ADFA-LD.zip nor"),
        (["run", "adfa-paper", "--data", ".", "--out", "out", "--model", "gru"], "unknown model 'gru'"),
        (["fetch", "adfa"], "unknown dataset 'adfa'"),
        (["compare", "."], "holds no results"),
    ],
)
def test_an_error_is_one_line(tmp_path, arguments, message):
    result = train(*arguments, cwd=tmp_path)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert message in line


def test_without_the_extra_the_error_says_what_to_install():
    script = "import sys; sys.modules['tensorflow'] = None; from tercet_trainer.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "recipes"], capture_output=True, text=True)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert 'pip install ".[train]"' in line


def test_a_run_prints_only_its_own_progress(tmp_path):
    models = {"net": {"kind": "dense", "units": [8], "learning_rate": 0.02}, "unused": {"kind": "forest"}}
    recipe = write_recipe(tmp_path, **FLOWS, models=models)
    result = train("run", recipe, "--data", write_kdd(tmp_path / "data"), "--out", tmp_path / "out", "--model", "NET")
    assert (result.returncode, result.stdout) == (0, "")
    assert {line.partition(":")[0] for line in result.stderr.splitlines()} == {"nsl-kdd", "net", "report"}
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["net", "report.html"]
