import json
import signal
import subprocess
import sys
from collections import defaultdict

import pytest

from tests.outputs.collectors import wait_for
from tests.sources.kernel.live import flood, require_capture, run
from tests.support import TERCET, program, tercet


def sequences(events):
    """Each task's tokens, in the order in which the tasks began."""
    tasks = defaultdict(list)
    for event in map(json.loads, events.splitlines()):
        tasks[event["task"]].append(event["token"])
    return list(tasks.values())


@pytest.mark.parametrize(
    "command",
    [  # Neither handles SIGCHLD, whose place among the calls is a race.
        ("sh", "-c", "read line < /etc/passwd; exec ls -l /etc"),
        (sys.executable, "-S", "-c", "import os, socket; os.spawnlp(os.P_WAIT, 'id', 'id')"),
    ],
)
def test_the_same_tokens_as_under_strace(tmp_path, command):
    require_capture()
    subprocess.run([program("strace"), "-f", "-o", tmp_path / "strace", *command], check=True, capture_output=True)
    assert "0 were lost" in tercet("record", "-o", tmp_path / "capture", "--", *command).stderr
    traced, captured = (sequences(tercet("events", tmp_path / name).stdout) for name in ("strace", "capture"))
    assert captured == traced
    assert sum(map(len, traced)) > 100


def test_a_cgroup_is_recorded_until_ctrl_c(cgroup, tmp_path):
    command = [*TERCET, "record", "-o", tmp_path / "capture", "--cgroup", cgroup]
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **default) as recorder:
        wait_for((tmp_path / "capture").exists)
        run(cgroup, *flood(2000))
        recorder.send_signal(signal.SIGINT)
        summary = recorder.stderr.read()
    (tokens,) = sequences(tercet("events", tmp_path / "capture").stdout)
    assert (recorder.returncode, tokens.count("write")) == (0, 1000)
    assert f"Recorded {len(tokens):,} calls" in summary


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["no-such-program"], "no such program"), (["--unit", "a", "true"], "either a command, or units")],
)
def test_a_mistake_spares_the_last_capture(tmp_path, arguments, message):
    (tmp_path / "capture").write_text("earlier")
    result = tercet("record", "-o", tmp_path / "capture", *arguments)
    assert (result.returncode, message in result.stderr, (tmp_path / "capture").read_text()) == (2, True, "earlier")
