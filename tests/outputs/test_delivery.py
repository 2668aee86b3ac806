import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from tercet.outputs.delivery import Delivery
from tercet.outputs.targets import Target
from tests.outputs.collectors import free_port, lines_of, numbers, record, wait_for
from tests.support import ROOT


@pytest.fixture
def spool(tmp_path):
    return tmp_path / "spool"


@pytest.fixture
def dead():
    return Target(f"tcp://127.0.0.1:{free_port()}")


def redirected(spool, path):
    """What the spool holds, as delivered to a file that replaces the dead collector."""
    with closing(Delivery([Target(file=str(path))], spool)) as delivery:
        assert delivery.drain(20)
        return numbers(lines_of(path)), delivery.take_problems()


@contextmanager
def full_disk(room):
    previous = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, previous[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous)


def test_a_dead_collector_holds_up_no_other_output(tmp_path, spool, dead):
    path = tmp_path / "out"
    with closing(Delivery([dead, Target(file=str(path))], spool)) as delivery:
        assert delivery.submit(map(record, range(100)))
        wait_for(lambda: delivery.stats()[0].last_error and delivery.stats()[1].sent == 100)
        assert not delivery.drain(0.1)
        assert delivery.stats()[0][1:] == (0, 100, 0, f"cannot send to {dead.name}: Connection refused")
    assert numbers(lines_of(path)) == list(range(100))
    assert all(not item.stat().st_mode & 0o077 for item in [spool, *spool.rglob("*")])


@pytest.mark.parametrize("scheme", ["socket", "udp", "tcp"])
def test_records_wait_for_a_collector_that_restarts(rsyslog, spool, scheme):
    with closing(Delivery([Target(rsyslog.targets[scheme])], spool)) as delivery:
        delivery.submit([record(0)])
        assert delivery.drain(20)
        rsyslog.received(1)
        rsyslog.stop()
        delivery.submit([record(1)])
        wait_for(lambda: delivery.stats()[0].last_error)
        delivery.submit([record(2)])
        rsyslog.start()
        assert delivery.drain(20)
        assert delivery.stats()[0][1:] == (3, 0, 0, "")
    assert numbers(rsyslog.received(3)) == [0, 1, 2]


def test_what_a_hung_collector_never_read_is_sent_again(rsyslog, spool):
    with closing(Delivery([Target(rsyslog.targets["tcp"])], spool)) as delivery:
        rsyslog.process.send_signal(signal.SIGSTOP)
        delivery.submit(map(record, range(5)))
        assert not delivery.drain(1)
        rsyslog.process.kill()
        rsyslog.process.wait()
        rsyslog.start()
        assert delivery.drain(20)
    assert numbers(rsyslog.received(5)) == list(range(5))


def test_overflow_keeps_the_first_and_last_alerts_and_is_reported(tmp_path, spool, dead):
    with closing(Delivery([dead], spool, limit=10 * 4096)) as delivery:
        delivery.submit([record(999, "event")])
        for number in range(30):
            delivery.submit([record(number)])
        assert delivery.stats()[0][2:4] == (10, 21)
        assert delivery.take_problems() == [f"output {dead.name}: the spool is full; 21 records were dropped"]
        assert delivery.take_problems() == []
    assert redirected(spool, tmp_path / "out") == ([0, 1, 2, 3, 4, 25, 26, 27, 28, 29], [])


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b.replace(b"xx", b"xy", 1), lambda b: bytes(len(b))])
def test_a_damaged_file_is_set_aside(tmp_path, spool, dead, damage):
    with closing(Delivery([dead], spool)) as delivery:
        for number in range(3):
            delivery.submit([record(number)])
    victim = sorted(spool.glob("*/*"))[1]
    victim.write_bytes(damaged := damage(victim.read_bytes()))
    delivered, (problem,) = redirected(spool, tmp_path / "out")
    assert delivered == [0, 2]
    assert "damaged" in problem
    assert [path.read_bytes() for path in spool.glob("*/*")] == [damaged]


def test_a_full_disk_loses_nothing_and_leaves_no_half_line(tmp_path, spool):
    path = tmp_path / "out"
    with closing(Delivery([Target(file=str(path))], spool)) as delivery:
        with full_disk(2500):
            stored = delivery.submit(map(record, range(5)))
            wait_for(lambda: delivery.stats()[0].last_error)
        assert not stored
        assert "wait in memory" in delivery.take_problems()[0]
        assert delivery.submit([])
        assert delivery.drain(20)
    assert numbers(lines_of(path)) == list(range(5))


def test_heartbeats_touch_no_disk_and_do_not_pile_up(spool, dead):
    with closing(Delivery([dead], spool)) as delivery:
        for number in range(5):
            delivery.submit([record(number, "metric")], durable=False)
        assert delivery.stats()[0].waiting == 1
    assert not spool.exists()


def test_an_idle_courier_never_wakes(tmp_path, spool):
    before = {thread.id for thread in psutil.Process().threads()}
    with closing(Delivery([Target(file=str(tmp_path / "out"))], spool)) as delivery:
        (courier,) = {thread.id for thread in psutil.Process().threads()} - before
        delivery.submit([record(1)])
        assert delivery.drain(20)
        time.sleep(0.3)
        switches = psutil.Process(courier).num_ctx_switches()
        time.sleep(1.2)
        assert psutil.Process(courier).num_ctx_switches() == switches


SUBMITTER = """
import itertools, sys
from tercet.outputs.delivery import Delivery
from tercet.outputs.targets import Target
from tests.outputs.collectors import record
delivery = Delivery([Target(file=sys.argv[1])], sys.argv[2])
for number in itertools.count(int(sys.argv[3])):
    delivery.submit([record(number)])
    sys.stdout.write(f"{number}\\n")
    sys.stdout.flush()
"""


def test_a_kill_at_any_moment_loses_nothing_that_was_submitted(tmp_path, spool):
    chance, submitted = random.Random(5), set()
    for life in range(12):
        command = [sys.executable, "-c", SUBMITTER, tmp_path / "out", spool, str(life * 100_000)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as child:
            submitted.add(int(child.stdout.readline()))
            time.sleep(chance.uniform(0, 0.05))
            child.kill()
            submitted.update(map(int, child.stdout))
    delivered, problems = redirected(spool, tmp_path / "out")
    assert submitted <= set(delivered)
    assert problems == []
