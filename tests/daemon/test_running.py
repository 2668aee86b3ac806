"""The daemon at work."""

import json
import os
import signal
import socket
import subprocess
import time
import zipfile

from tercet.detectors.classifier import load_classifier
from tercet.sequences import read_sequences
from tercet.syscalls.calls import name_of
from tercet.windows.sliding import cut
from tests.daemon.running import ids
from tests.outputs.collectors import wait_for
from tests.story import SERVICE, SWEEP, Story, eventful
from tests.support import shared


def shell_story(story):
    pid = story.service()
    story.run("/usr/bin/id", parent=story.start("/bin/sh", "-c", "id", parent=pid))
    story.calls(pid, SWEEP)
    return story.take()


def test_a_replay_reports_the_incidents_that_a_scan_does(daemon):
    with zipfile.ZipFile(shared("data/adfa-ld/ADFA-LD.zip")) as archive:
        archive.extractall(daemon.folder / "in", [name for name in archive.namelist() if "Hydra_SSH_1" in name])
    (daemon.folder / "in/service.log").write_bytes(eventful(3))
    daemon.configure(model="default")
    began = time.monotonic()
    assert daemon.command("run", "--replay", daemon.folder / "in", "--rate", 20_000).returncode == 0
    elapsed, status = time.monotonic() - began, daemon.command("status", "--json")
    counts = json.loads(status.stdout)
    assert ids(daemon.alerts(13)) == ids(daemon.scanned(daemon.folder / "in"))
    assert (status.returncode, counts["mode"], counts["alerts"]) == (2, "stopped", len(daemon.alerts()))
    assert elapsed > counts["events"] / 20_000 > 0.5


def test_a_log_that_appears_late_and_is_written_in_scraps_gives_the_same(daemon):
    text = eventful(4)
    daemon.log.unlink()
    daemon.start()
    assert "calls.log" in daemon.told("source-dead")["message"]
    assert (daemon.status()["mode"], daemon.command("status").returncode) == ("blind", 1)
    for low in range(0, len(text), len(text) // 9):
        daemon.append(text[low : low + len(text) // 9])
        time.sleep(0.15)
    assert ids(daemon.alerts(12)) == ids(daemon.scanned(daemon.log))
    daemon.told("source-recovered")
    assert daemon.command("status").returncode == 0
    daemon.stop()
    assert 'tercet_mode{mode="stopped"} 1\n' in (daemon.state / "tercet.prom").read_text()
    assert "\ntercet_alerts_total 12\n" in (daemon.state / "tercet.prom").read_text()


def test_a_window_that_never_fills_is_judged_all_the_same(daemon):
    story = Story()
    story.calls(story.start(SERVICE), "epoll_wait " + "socket connect " * 15)
    daemon.start()
    daemon.append(story.take())
    assert [alert["tercet"]["rule"] for alert in daemon.alerts(1)] == ["habits"]


def test_a_pattern_reads_each_file_once_though_it_is_rotated_within_the_pattern(daemon):
    daemon.configure(sources=[{"format": "strace", "path": "*.log*"}])
    daemon.start()
    story, other = Story(), daemon.folder / "other.log"
    for count, rotated in enumerate(["other.log.1", "old.log", "other.log.2"], 1):
        daemon.append(shell_story(story), other)
        daemon.alerts(count)
        other.rename(daemon.folder / rotated)
    daemon.append(shell_story(story))
    daemon.alerts(4)
    time.sleep(1.5)
    assert len(daemon.alerts()) == 4
    (daemon.folder / "old.log").write_bytes(shell_story(story))  # a new log, in an inode that was read before
    daemon.alerts(5)


def test_a_fifo_outlives_its_writers_and_downtime_is_reported(daemon):
    daemon.log.unlink()
    os.mkfifo(daemon.log)
    daemon.start()
    story = Story()
    for count in 1, 2:
        daemon.append(shell_story(story))
        daemon.alerts(count)
    daemon.stop()
    daemon.start()
    assert daemon.told("blind")["tercet"]["blind_seconds"] >= 0


def test_standard_input_is_read_to_its_end(daemon):
    daemon.configure(sources=[{"format": "strace", "path": "-"}])
    daemon.start(wait=False, stdin=subprocess.PIPE)
    daemon.process.communicate(eventful(5), timeout=30)
    assert (daemon.process.returncode, len(daemon.alerts())) == (0, 12)


def test_learning_goes_on_after_a_restart_and_ends_once(daemon):
    daemon.configure(baseline={"learn_for": "100s"})
    story = Story()
    pid = story.start(SERVICE)
    for stop in daemon.stop, daemon.kill:
        story.serve(pid, 40, pause=1)
        daemon.append(story.take())
        daemon.start()
        wait_for(lambda: daemon.status()["learning_seconds_left"] < 100 + 1_800_000_005 - story.time)
        assert daemon.status()["mode"] == "learning"
        stop()
    story.serve(pid, 40, pause=1)
    story.run("/bin/sh", parent=pid)
    daemon.append(story.take())
    daemon.start()
    assert len(daemon.alerts(1)) == len(daemon.records("learning-finished")) == len(daemon.records("learning-started"))
    assert daemon.status()["mode"] == "enforcing"


def test_an_accepted_alert_does_not_come_again_here_or_where_the_baseline_is_taken(daemon):
    story = Story()
    daemon.start()
    daemon.append(shell_story(story))
    alert_id = daemon.alerts(1)[0]["event"]["id"]
    assert daemon.command("accept", "0" * 16).returncode == daemon.command("accept", "../x").returncode == 2
    assert daemon.command("accept", alert_id).returncode == 0
    daemon.told("accepted")
    daemon.append(shell_story(story))
    story.run("/usr/bin/wget", parent=story.service())
    daemon.append(story.take())
    assert "wget" in daemon.alerts(2)[1]["message"]
    daemon.stop()
    assert daemon.command("baseline", "export", "-o", daemon.folder / "healthy.baseline").returncode == 0
    assert len(daemon.scanned(daemon.log)) == 1


def test_suppressions_are_counted_and_expire(daemon):
    lasting, expired = {"program": "service", "starts": "sh"}, {"program": "service", "until": "2020-01-01"}
    daemon.configure(suppress=[lasting, expired])
    story = Story()
    story.run("/usr/bin/id", parent=story.start("/bin/sh", "-c", "id", parent=story.service()))
    story.run("/usr/bin/wget", parent=story.service())
    daemon.append(story.take())
    daemon.start()
    [alert] = daemon.alerts(1)
    assert "wget" in alert["message"] and daemon.status()["suppressed"] == 1
    daemon.told("suppression-expired")


def test_a_replaced_program_is_one_notice(daemon):
    program, story = daemon.folder / "meter", Story()
    program.write_text("one")
    daemon.configure(baseline={"learn_for": "5s"})
    story.service(str(program))
    daemon.append(story.take())
    daemon.start()
    daemon.told("learning-finished")
    program.write_text("and two")
    for _ in range(3):
        pid = story.service(str(program))
    story.run("/bin/sh", parent=pid)
    daemon.append(story.take())
    assert len(daemon.alerts(1)) == len(daemon.records("program-changed")) == 1


def test_a_bad_reload_leaves_the_old_config_running_and_a_good_one_applies(daemon):
    story = Story()
    daemon.start()
    for count, bad in enumerate([{"modle": "none"}, {"model": "missing"}], 1):
        daemon.configure(**bad)
        daemon.process.send_signal(signal.SIGHUP)
        assert "not reloaded" in daemon.told("degraded", count)["message"]
    pid = story.service()
    daemon.append(story.take())
    daemon.configure(model="rnn", heartbeat="1s")
    daemon.process.send_signal(signal.SIGHUP)
    assert daemon.told("heartbeat")["tercet"]["mode"] == "enforcing"
    assert (daemon.status()["model"], daemon.status()["problems"]) == ("rnn", [])
    story.run("/bin/sh", parent=pid)
    daemon.append(story.take())
    assert daemon.alerts(1)[0]["process"]["pid"] == pid


def test_lost_audit_events_are_a_notice_and_degrade_the_status(daemon):
    record = (
        "type=SYSCALL msg=audit(1800000000.{0:03}:{0}): arch=c000003e syscall=7 success=yes exit=0 a0=0 items=0"
        ' ppid=1 pid=7 auid=0 uid=0 comm="meter" exe="/usr/bin/meter" key="tercet"\n'
    )
    daemon.configure(sources=[{"format": "audit", "path": "calls.log"}])
    daemon.append("".join(record.format(serial) for serial in range(1, 900) if not 400 <= serial < 450).encode())
    daemon.start()
    assert daemon.told("events-lost")["tercet"]["lost"] == daemon.status()["lost"] == 50
    assert daemon.command("status").returncode == 1


def test_systemd_hears_of_readiness_progress_and_the_stop(daemon):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0tercet-test-{os.getpid()}")
        systemd.settimeout(20)
        daemon.start(env=os.environ | {"NOTIFY_SOCKET": f"@tercet-test-{os.getpid()}", "WATCHDOG_USEC": "400000"})
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        daemon.stop()
        wait_for(lambda: systemd.recv(99) == b"STOPPING=1")


def test_a_second_daemon_is_refused_the_state(daemon):
    daemon.start()
    second = daemon.command("run")
    assert second.returncode == 2 and "another tercet is running" in second.stderr


def test_the_classifier_scores_a_short_task_that_falls_idle(daemon):
    from_adfa = read_sequences([shared("data/adfa-ld/ADFA-LD.zip")])
    classifier = load_classifier("default")
    trace = next(
        trace
        for trace in from_adfa
        if len(trace.tokens) < classifier.size
        and classifier.score(cut(trace.tokens, classifier.size, classifier.stride))[0][0] > classifier.threshold
    )
    story = Story()
    story.calls(7, " ".join(name_of(call).partition(":")[0] for call in trace.calls.tolist()))
    daemon.configure(model="default", baseline="none")
    daemon.start()
    daemon.append(story.take())
    assert ids(daemon.alerts(1)) == ids(daemon.scanned(daemon.log))
