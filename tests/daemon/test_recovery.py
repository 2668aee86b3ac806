"""No alert is lost to a kill, a full disk, a collector that restarts, or damaged state. TERCET_KILLS=N for more."""

import gzip
import os
import resource
import shutil
import sys
import time
from pathlib import Path
from random import Random

import psutil
import pytest

from tests.daemon.running import ids
from tests.outputs.collectors import wait_for
from tests.outputs.conftest import rsyslog  # noqa: F401
from tests.story import SERVICE, Story, alerts_in, eventful

# The same daemon, but one that polls fast and takes a checkpoint at every turn, so that kills land inside them.
HASTY = [
    sys.executable,
    "-c",
    "import tercet.cli, tercet.daemon.following as following, tercet.daemon.loop as loop\n"
    "following.INTERVAL = loop.TICK = loop.SHORTEST_CHECKPOINT_WAIT = 0.01\n"
    "loop.DAILY_WRITES = 1e18; tercet.cli.main()",
]
STORED = Path(__file__).parent / "version-1.checkpoint"


@pytest.mark.parametrize("seed", range(int(os.environ.get("TERCET_KILLS", 3))))
def test_after_kills_at_any_moment_every_alert_has_come_with_its_id(daemon, seed):
    random, text = Random(seed), eventful(seed, incidents=40)
    (daemon.folder / "whole").write_bytes(text)
    lines, rotations = text.splitlines(keepends=True), 0
    while lines:
        daemon.start(command=HASTY)
        for _ in range(random.randrange(1, 12)):
            scrap = b"".join(lines[: (count := random.randrange(1, 700))])
            del lines[:count]
            daemon.append(scrap[: len(scrap) // 2])
            time.sleep(random.random() * 0.03)
            daemon.append(scrap[len(scrap) // 2 :])
            if random.random() < 0.2:
                rotations += 1
                daemon.log.rename(daemon.folder / f"calls.log-{20270000 + rotations}")
                daemon.log.touch()
        daemon.kill()
    daemon.start()
    expected = ids(daemon.scanned(daemon.folder / "whole"))
    wait_for(lambda: daemon.status()["alerts"] >= len(expected))
    daemon.stop()
    assert sorted(set(ids(daemon.alerts()))) == expected
    assert len(expected) == 40
    assert daemon.status()["events"] == text.count(b"\n") - text.count(b"+++ exited")
    assert daemon.records("state-damaged") == daemon.records("events-lost") == []


def test_with_a_full_disk_it_detects_reports_and_does_not_pass_unsent_alerts(daemon, rsyslog):  # noqa: F811
    def set_room(size):
        psutil.Process(daemon.process.pid).rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    daemon.configure(outputs=[{"syslog": rsyslog.targets["tcp"]}])
    daemon.start(command=HASTY)
    set_room(0)
    daemon.append(eventful(0, incidents=2))
    wait_for(lambda: len(alerts_in(rsyslog.received())) == 2)
    wait_for(lambda: any("cannot keep state" in problem for problem in daemon.status()["problems"]))
    rsyslog.stop()
    daemon.append(eventful(1, incidents=3, story=Story(1_800_009_000.0, 5000)))
    wait_for(lambda: daemon.status()["alerts"] == 5)
    daemon.kill()
    daemon.start()
    rsyslog.start()
    wait_for(lambda: set(ids(alerts_in(rsyslog.received()))) == set(ids(daemon.scanned(daemon.log))))


def test_alerts_wait_for_a_collector_that_restarts(daemon, rsyslog):  # noqa: F811
    daemon.configure(outputs=[{"syslog": rsyslog.targets["tcp"]}])
    daemon.start()
    rsyslog.received(1)
    rsyslog.stop()
    daemon.append(eventful(2))
    wait_for(lambda: daemon.status()["alerts"] == 12 and daemon.status()["problems"])
    rsyslog.start()
    wait_for(lambda: len(set(ids(alerts_in(rsyslog.received())))) == 12)


@pytest.mark.parametrize("names", [["checkpoint"], ["checkpoint", "checkpoint.previous"]])
def test_damaged_state_is_set_aside_and_reported(daemon, names):
    daemon.start()
    daemon.stop()
    for name in names:
        (daemon.state / name).write_bytes((daemon.state / name).read_bytes()[:-9] + b"damage")
    daemon.start()
    told = daemon.told("state-damaged")["message"]
    assert ("learning starts again" if len(names) == 2 else "going on from the checkpoint before") in told
    assert [path.read_bytes()[-6:] for path in daemon.state.glob("*.damaged-*")] == [b"damage"] * len(names)
    assert daemon.state.stat().st_mode & 0o077 == (daemon.state / "checkpoint").stat().st_mode & 0o077 == 0


def test_state_from_a_later_release_is_left_alone(daemon):
    daemon.state.mkdir()
    later = gzip.compress(gzip.decompress(STORED.read_bytes()).replace(b'"version":1', b'"version":2', 1))
    (daemon.state / "checkpoint").write_bytes(later)
    refused = daemon.command("run")
    assert refused.returncode == 2 and "later release" in refused.stderr
    assert (daemon.state / "checkpoint").read_bytes() == later


def test_a_checkpoint_of_the_first_version_opens_whole(daemon):
    """It was taken from standard input and an audit log, with a service learned and in the middle of an incident."""
    daemon.state.mkdir()
    shutil.copy(STORED, daemon.state / "checkpoint")
    daemon.configure(baseline={"learn_for": "5s"}, sources=[{"format": "strace", "path": "-"}])
    story = Story(1_800_000_100.0, 900)
    story.run("/usr/bin/wget", parent=101)
    daemon.append(story.take())
    with daemon.log.open() as log:
        daemon.start(wait=False, stdin=log)
    assert daemon.process.wait(30) == 0
    [alert] = daemon.alerts()
    assert (alert["process"]["pid"], alert["process"]["executable"]) == (101, SERVICE)
    assert daemon.records("state-damaged") == daemon.records("learning-started") == []
    assert daemon.status()["alerts"] == 2
