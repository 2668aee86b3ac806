"""The daemon on live capture, with a baseline that was learned under strace."""

import signal
import subprocess
import sys

import pytest

from tests.daemon.conftest import daemon  # noqa: F401
from tests.sources.kernel.live import run
from tests.support import program, tercet

METER = """import os, socket, sys
null = os.open("/dev/null", os.O_RDWR)
for _ in range(int(sys.argv[1])):
    os.read(null, 1), os.lseek(null, 0, 0), os.write(null, b"."), os.fstat(null)
for _ in range(int(sys.argv[2])):
    os.listdir(os.path.dirname(__file__)), socket.socket(socket.AF_UNIX).close()
"""


@pytest.fixture
def watched(daemon, cgroup):  # noqa: F811
    (daemon.folder / "meter.py").write_text(METER)
    meter = sys.executable, "-S", daemon.folder / "meter.py"
    subprocess.run([program("strace"), "-fttt", "-o", daemon.log, *meter, "4000", "0"], check=True)
    tercet("learn", daemon.log, "-o", daemon.folder / "healthy.baseline", check=True)
    daemon.configure(sources=[{"format": "kernel", "cgroups": [str(cgroup)]}], model="default")
    daemon.start()
    return daemon, lambda rounds, odd=0: run(cgroup, *meter, str(rounds), str(odd))


def test_the_baseline_is_quiet_until_the_program_changes(watched):
    running, meter = watched
    meter(6000)
    odd = meter(6000, 300)
    running.stop()
    assert {alert["process"]["pid"] for alert in running.alerts()} == {odd}


def test_a_loss_is_told_and_raises_no_alert(watched):
    running, meter = watched
    running.process.send_signal(signal.SIGSTOP)
    meter(150_000)
    running.process.send_signal(signal.SIGCONT)
    lost = running.told("events-lost")["tercet"]["lost"]
    assert running.command("status").returncode == 1
    running.stop()
    assert running.alerts() == []
    assert lost == running.status()["lost_by_cause"]["ring_full"] > 100_000
    assert 600_000 < running.status()["events"] + lost < 602_000
