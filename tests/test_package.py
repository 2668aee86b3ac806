"""The wheel holds all that the agent needs, outside the checkout and without the trainer's libraries."""

import subprocess
import sys
import zipfile

from tests.support import ROOT

DEMO = """
import sys, tercet.cli
assert tercet.__file__.startswith(sys.path[1]), tercet.__file__
tercet.cli.tercet(["demo"], standalone_mode=False)
assert not {"tensorflow", "tercet_trainer", "sklearn"} & set(sys.modules)
"""


def test_a_wheel_built_from_the_sdist_runs_the_demo(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = set(wheel.namelist())
    assert {f"tercet/tflite_models/{name}/model.tflite" for name in ("rnn", "lstm", "cnn")} <= names
    assert {"tercet/systemd/tercet.service", "tercet/sources/kernel/bpf/aarch64.o"} <= names
    assert "tercet_trainer/recipes/adfa-edge.yaml" in names
    environment = {"PYTHONPATH": str(tmp_path / "site")}
    demo = subprocess.run([sys.executable, "-c", DEMO], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (demo.returncode, demo.stderr, demo.stdout.count("ALERT")) == (0, "", 1)
