"""`scan`, `learn`, `baseline` and `demo`, as users call them."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.outputs.conftest import rsyslog  # noqa: F401
from tests.story import SERVICE, Story, eventful
from tests.support import ROOT, TERCET, program, shared, tercet

SCRIPT = """
import os, subprocess, sys, time
for turn in range(int(sys.argv[1])):
    with open("readings", "a") as readings:
        readings.write("21.5")
    time.sleep(0.001)
    if turn == 50 and sys.argv[2:] == ["shell"]:
        subprocess.run(["/bin/sh", "-c", "/bin/true; /bin/true"])
    if turn == 50 and sys.argv[2:] == ["sweep"]:
        for _ in range(100):
            open("readings").read()
"""


@pytest.fixture
def files(tmp_path):
    story = Story()
    story.service()
    (tmp_path / "healthy.log").write_bytes(story.take())
    (tmp_path / "odd.log").write_bytes(eventful(1, incidents=3))
    assert tercet("learn", "healthy.log", "-o", "baseline", cwd=tmp_path).returncode == 0
    return tmp_path


def test_a_real_program_is_quiet_until_it_misbehaves(tmp_path):
    def record(name, *arguments):
        command = [program("strace"), "-f", "-ttt", "-o", name, sys.executable, "-S", "sensor.py", *arguments]
        subprocess.run(command, cwd=tmp_path, check=True)
        return name

    (tmp_path / "sensor.py").write_text(SCRIPT)
    tercet("learn", record("learn.log", "100"), "-o", "baseline", cwd=tmp_path, check=True)
    scans = [
        tercet("scan", "--json", "--baseline", "baseline", record("run.log", *arguments), cwd=tmp_path)
        for arguments in (["400"], ["100", "shell"], ["100", "sweep"])
    ]
    assert [(scan.returncode, len(scan.stdout.splitlines())) for scan in scans] == [(0, 0), (1, 1), (1, 1)]
    assert json.loads(scans[1].stdout)["message"] == "sensor.py started /bin/sh, which it never did while learning"


def test_an_error_in_one_input_outranks_alerts_and_the_others_are_scanned(files):
    scan = tercet("scan", "missing.log", "odd.log", "--baseline", "baseline", cwd=files)
    assert scan.returncode == 2
    assert scan.stdout.count("ALERT") == 3
    assert "missing.log" in scan.stderr and "3 alerts" in scan.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("scan missing.log", "missing.log"),
        ("scan baseline", "unknown format"),
        ("scan odd.log --baseline missing", "baseline missing: No such file"),
        ("scan odd.log --model missing", "missing"),
        ("scan odd.log --model damaged", "damaged"),
        ("scan odd.log --model none", "nothing to judge with"),
        ("scan odd.log --syslog missing/socket", "missing/socket"),
        ("learn healthy.log -o odd.log", "exists and is not a baseline"),
        ("learn healthy.log -o missing/baseline", "folder does not exist"),
        ("baseline list odd.log", "not made by `tercet learn`"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(files, arguments, cause):
    shutil.copytree(ROOT / "tflite_models/rnn", files / "damaged")
    (files / "damaged/model.tflite").write_bytes(b"TFL3")
    failed = tercet(*arguments.split(), cwd=files)
    [line] = failed.stderr.splitlines()
    assert (failed.returncode, failed.stdout) == (2, "")
    assert cause in line


def test_a_failed_learn_keeps_the_old_baseline(files):
    before = (files / "baseline").read_bytes()
    assert tercet("learn", "odd.log", "missing.log", "-o", "baseline", cwd=files).returncode == 2
    assert (files / "baseline").read_bytes() == before


def test_a_scan_that_could_judge_nothing_says_why(files):
    story = Story()
    story.service("/opt/stranger")
    scan = tercet("scan", "-", "--model", "none", "--baseline", "baseline", input=story.take().decode(), cwd=files)
    assert scan.returncode == 2
    assert "nothing could be judged: the baseline has not learned" in scan.stderr
    record = (
        "type=SYSCALL msg=audit(1800000000.{0:03}:{0}): arch=c000003e syscall=257 success=yes exit=3 a0=0 items=1"
        ' ppid=1 pid=7 auid=0 uid=0 comm="cat" exe="/usr/bin/cat" key="secrets"\n'
    )
    scan = tercet("scan", "-", input="".join(map(record.format, range(900))))
    assert scan.returncode == 2
    assert "only selected calls of /usr/bin/cat" in scan.stderr and "tercet audit-rules" in scan.stderr


@pytest.mark.parametrize("scheme", ["socket", "udp"])
def test_syslog_gets_the_json_that_is_printed(files, rsyslog, scheme):  # noqa: F811
    scan = tercet("scan", "odd.log", "--baseline", "baseline", "--json", "--syslog", rsyslog.targets[scheme], cwd=files)
    assert scan.returncode == 1
    assert rsyslog.received(3) == [json.loads(line) for line in scan.stdout.splitlines()]


def test_adfa_ld_as_downloaded_gives_one_alert_for_each_flagged_trace(rsyslog):  # noqa: F811
    scan = tercet("scan", shared("data/adfa-ld/ADFA-LD.zip"), "--json", "--syslog", rsyslog.targets["socket"])
    paths = [json.loads(line)["log"]["file"]["path"] for line in scan.stdout.splitlines()]
    assert scan.returncode == 1 and "Syscall+List.txt" in scan.stderr
    assert len(set(paths)) == len(paths) == len(rsyslog.received(len(paths)))
    assert sum("Attack_Data" in path for path in paths) > 0.75 * len(paths) > 100


def test_a_closed_pipe_ends_it_quietly(files):
    command = [*TERCET, "scan", "odd.log", "--baseline", "baseline"]
    with subprocess.Popen(command, cwd=files, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as scan:
        scan.stdout.close()
        assert scan.stderr.read() == b""
    assert scan.returncode == -13


def test_baselines_are_listed_and_merged(files):
    listing = tercet("baseline", "list", "baseline", "--calls", cwd=files).stdout
    assert (
        f"{SERVICE}: enforced" in listing and "starts /usr/bin/gzip" in listing and "accept recvfrom open: " in listing
    )
    tercet("learn", "odd.log", "-o", "other", cwd=files, check=True)
    tercet("baseline", "merge", "baseline", "other", "-o", "baseline", cwd=files, check=True)
    assert tercet("scan", "odd.log", "--baseline", "baseline", cwd=files).returncode == 0


def test_the_demo_is_quiet_and_then_catches_the_shell():
    _, quiet, caught, _ = tercet("demo", check=True).stdout.split("\n\n")
    assert "ALERT" not in quiet and "0 alert(s)" in quiet
    assert caught.count("ALERT") == 1 and "gateway.py started /bin/sh" in caught


def test_a_profile_is_not_used_or_learned_across_strace_and_audit(tmp_path):
    strace, audit = shared("logs/dense/strace-f-ttt.log.gz"), shared("logs/dense/audit-raw.log.gz")
    tercet("learn", strace, "-o", tmp_path / "baseline", check=True)
    scan = tercet("scan", audit, strace, "--baseline", tmp_path / "baseline")
    both = tercet("learn", strace, audit, "-o", tmp_path / "both")
    for refused in scan, both:
        assert refused.returncode == 2 and "cannot be used per process" in refused.stderr
    assert "from 2 files" in scan.stderr
