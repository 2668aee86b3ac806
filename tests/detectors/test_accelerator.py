import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tercet.detectors import accelerator
from tercet.detectors.bundle import SHIPPED_NAMES, locate, read_bundle
from tercet.detectors.classifier import load_classifier
from tercet.errors import TercetError
from tests.support import program, shared

SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")

# The two entry points of an external delegate. A TfLiteDelegate begins with its data and its Prepare function.
DELEGATE = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int prepare(void *context, void *delegate) { %s; }
static void *delegate[16] = {0, prepare};
void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *report) { return delegate; }
void tflite_plugin_destroy_delegate(void *delegate) {}
"""

# A process of its own, since a driver reads its environment once and may crash.
ON_THE_GPU = """
import sys
import numpy as np
from tercet.detectors.classifier import load_classifier
from tercet.sequences import read_sequences
from tercet.windows.sliding import cut

cpu, gpu = load_classifier(sys.argv[1]), load_classifier(sys.argv[1])
gpu.accelerate("gpu")
traces = [sequence.tokens for sequence in read_sequences([sys.argv[2]])][::40]
windows = np.concatenate([cut(tokens, cpu.size, cpu.stride) for tokens in traces])
expected, scores = cpu.score(windows)[0], gpu.score(windows)[0]
assert gpu.accelerator == "gpu"
assert (expected >= cpu.threshold).any()
print(np.abs(scores - expected).max())
"""


def delegate(tmp_path, prepare):
    library = tmp_path / "libvendor.so"
    command = [program("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=DELEGATE % prepare, text=True, check=True)
    return str(library)


def reason_for_the_cpu(name):
    remarks = []
    classifier = load_classifier("default", name, remarks.append)
    assert classifier.accelerator == "cpu"
    (remark,) = remarks
    assert "the model runs on the CPU" in remark and "\n" not in remark
    return remark


@pytest.mark.parametrize("name", SHIPPED_NAMES)
def test_a_shipped_model_runs_on_swiftshader_with_no_fallback(name):
    if not SWIFTSHADER.exists():
        pytest.skip("needs SwiftShader, from Debian's chromium-common")
    run = subprocess.run(
        [sys.executable, "-c", ON_THE_GPU, name, shared("data/adfa-ld/ADFA-LD.zip")],
        env=os.environ | {"VK_ICD_FILENAMES": str(SWIFTSHADER)},
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr) == (0, "")
    assert 0 < float(run.stdout) < accelerator.TOLERANCE  # not 0: it really was other arithmetic


def test_with_no_gpu_the_cpu_carries_on(monkeypatch, capfd):
    monkeypatch.setenv("VK_ICD_FILENAMES", os.devnull)
    assert "needs a recent Vulkan driver" in reason_for_the_cpu("gpu")
    assert capfd.readouterr() == ("", "")


def test_a_working_delegate_is_loaded_after_its_trial(tmp_path):
    log = tmp_path / "pids"
    library = delegate(tmp_path, f'FILE *log = fopen("{log}", "a"); fprintf(log, "%d ", getpid()); return fclose(log)')
    assert load_classifier("default", library, pytest.fail).accelerator == library
    trial, agent = map(int, log.read_text().split())
    assert trial != agent == os.getpid()


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        ("abort()", "crashed a trial process (Aborted)"),
        ("exit(3)", "left with 3"),
        ("exit(0)", "left with 0"),
        ("return 1", ""),
    ],
)
def test_a_failing_delegate_costs_only_its_trial(tmp_path, prepare, reason):
    assert reason in reason_for_the_cpu(delegate(tmp_path, prepare))


def test_a_hanging_delegate_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(accelerator, "TRIAL_SECONDS", 1)
    assert "no answer in 1 s" in reason_for_the_cpu(delegate(tmp_path, "return pause()"))


def test_what_is_no_delegate_is_named(tmp_path):
    assert "neither cpu, gpu nor the path of a delegate" in reason_for_the_cpu("npu")
    (tmp_path / "notes.so").write_text("not a library")
    assert "notes.so: file too short" in reason_for_the_cpu(str(tmp_path / "notes.so"))


@pytest.mark.parametrize("name", SHIPPED_NAMES)
@pytest.mark.parametrize("answer", [np.eye(7)[0], np.full(7, np.nan)])
def test_an_accelerator_that_miscomputes_is_refused(name, answer, monkeypatch):
    model = read_bundle(locate(name)).model
    monkeypatch.setattr(accelerator, "_trial", lambda *_: answer)
    with pytest.raises(TercetError, match="differ from the CPU's"):
        accelerator.accelerate(model, accelerator.Runner(model), "gpu")


def test_an_accelerator_that_fails_later_hands_over_to_the_cpu(tmp_path, monkeypatch):
    remarks = []
    classifier = load_classifier("default", delegate(tmp_path, "return 0"), remarks.append)
    windows = np.random.default_rng(0).integers(2, 20, (40, classifier.size), np.uint8)
    expected = classifier.score(windows)[0]

    def lose_the_device():
        raise RuntimeError("device lost")

    monkeypatch.setattr(classifier._runner._interpreter, "invoke", lose_the_device)
    assert np.array_equal(classifier.score(windows)[0], expected)
    assert classifier.accelerator == "cpu"
    assert len(remarks) == 1 and "device lost" in remarks[0]
