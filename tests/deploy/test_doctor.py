import json
import os
import shutil
import subprocess

import pytest

from tercet.cli.demo import RECORDINGS
from tercet.deploy.sources import judge_audit_rules
from tercet.detectors.bundle import locate
from tests.outputs.collectors import free_port, lines_of
from tests.outputs.conftest import rsyslog  # noqa: F401
from tests.sources.kernel.live import own_cgroup
from tests.support import TERCET, program, tercet

STRACE = '812 1700000000.000001 read(3, "", 1) = 0\n' * 8
AUDIT = "type=USER_END msg=audit(1700000000.001:7): pid=1 uid=0 msg='op=PAM:session_close'\n"


@pytest.fixture
def config(tmp_path):
    def write(**changes):
        (tmp_path / "t.strace").write_text(STRACE)
        settings = {
            "state_dir": "state",
            "model": "none",
            "sources": [{"format": "strace", "path": "*.strace"}],
            "outputs": [{"file": "out/alerts.jsonl"}],
        }
        (tmp_path / "t.yaml").write_text(json.dumps(settings | changes, indent=1))
        return tmp_path / "t.yaml"

    return write


def faults(path, *options, before=()):
    command = [*before, *TERCET, "doctor", "-c", path, "--json", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    found = [item for item in map(json.loads, result.stdout.splitlines()) if item["level"] != "ok"]
    assert (result.returncode, result.stderr) == (any(item["level"] == "fail" for item in found), "")
    assert all(item["fix"] for item in found)
    return [f"{item['level']} {item['subject']}: {item['text']}; {item['fix']}" for item in found]


def test_a_good_config_passes_and_nothing_is_written(config, tmp_path):
    result = tercet("doctor", "-c", config(model="default"))
    assert (result.returncode, result.stderr) == (0, "")
    assert {line.split()[0] for line in result.stdout.splitlines()} == {"ok"}
    assert sorted(os.listdir(tmp_path)) == ["t.strace", "t.yaml"]


def test_an_invalid_config_names_its_line(config):
    result = tercet("doctor", "-c", config(hartbeat=5))
    assert (result.returncode, "line 15: unknown key 'hartbeat'" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("changes", "level", "words"),
    [
        ({"model": "absent"}, "fail model", "no such folder"),
        ({"model": "default", "accelerator": "npu.so"}, "warn model", "accelerator: cpu"),
        ({"state_dir": "t.strace/state"}, "fail state_dir", "is not a folder"),
        ({"baseline": {"path": "t.strace"}}, "fail baseline", "not made by `tercet learn`"),
        ({"sources": []}, "fail sources", "nothing is watched"),
        ({"sources": {"format": "audit", "path": "t.strace"}}, "fail source", "in the format strace"),
        ({"sources": {"format": "audit", "path": "audit/audit.log"}}, "fail source", "install auditd"),
        ({"sources": {"format": "audit", "path": "logins"}}, "warn source", "tercet audit-rules"),
        ({"sources": {"format": "strace", "path": "late"}}, "warn source", "as soon as it appears"),
        ({"sources": {"format": "strace", "path": "t.yaml"}}, "warn source", "no recent line"),
        ({"outputs": {"syslog": "no-socket"}}, "fail output", "No such file"),
        ({"outputs": {"file": "."}}, "fail output", "cannot be written"),
        ({"outputs": {"syslog": "tls://127.0.0.1:1", "ca_file": "ca.pem"}}, "fail output", "cannot read"),
        ({"suppress": {"program": "a\x1b[2J", "until": "2020-01-01"}}, "warn config", "has expired"),
    ],
)
def test_each_fault_has_its_fix(config, tmp_path, changes, level, words):
    (tmp_path / "logins").write_text(AUDIT)
    (fault,) = faults(config(**changes))
    assert (fault.startswith(level), words in fault) == (True, True), fault


def test_a_damaged_model(config, tmp_path):
    shutil.copytree(locate("default"), tmp_path / "mine")
    (tmp_path / "mine/model.tflite").write_bytes(b"cut")
    assert "damaged bundle" in faults(config(model="mine"))[0]


def test_a_baseline_must_fit_the_sources(config, tmp_path):
    assert tercet("learn", RECORDINGS / "learn.strace.xz", "-o", tmp_path / "learned").returncode == 0
    assert faults(config(baseline={"path": "learned"})) == []
    (fault,) = faults(config(baseline={"path": "learned"}, sources={"format": "audit", "path": "-"}))
    assert "learned per thread" in fault


def test_a_fifo_is_left_alone(config, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert faults(config(sources={"format": "strace", "path": "pipe"})) == []


def test_permissions(config, tmp_path):
    path = config()
    (tmp_path / "t.strace").chmod(0)
    (tmp_path / "state").mkdir(0o500)
    plain = [program("setpriv"), "--bounding-set=-all"] if os.geteuid() == 0 else []
    state, source = faults(path, before=plain)
    assert ("may not write" in state, "setfacl" in source) == (True, True)


def test_the_kernel_source(config):
    with own_cgroup() as cgroup:
        assert faults(config(sources={"format": "kernel", "cgroups": [str(cgroup)]})) == []
        (typo,) = faults(config(sources={"format": "kernel", "cgroups": [str(cgroup), f"{cgroup}/typo"]}))
        assert typo.startswith(f"warn source kernel: {cgroup}/typo is not running")
        path = config(sources={"format": "kernel", "cgroups": [f"{cgroup}/typo"]})
        assert faults(path)[0].startswith("fail")
        (lacking,) = faults(path, before=[program("setpriv"), "--bounding-set=-all"])
        assert ("lacks CAP_BPF and CAP_PERFMON" in lacking, "format: audit" in lacking) == (True, True)


def test_a_test_alert_reaches_every_output(config, tmp_path, rsyslog):  # noqa: F811
    outputs = [{"syslog": rsyslog.targets[scheme]} for scheme in ("socket", "udp", "tcp")]
    path = config(outputs=[*outputs, {"file": "alerts"}, {"syslog": f"tcp://127.0.0.1:{free_port()}"}])
    assert "refused" in faults(path)[0]
    assert len(faults(path, "--test-alert")) == 1
    (alert,) = lines_of(tmp_path / "alerts")
    assert (alert["event"]["kind"], rsyslog.received(3)) == ("alert", [alert] * 3)


@pytest.mark.parametrize(
    ("status", "rules", "level", "words"),
    [
        ("enabled 1\npid 7", "-a always,exit -F arch=b64 -S all -F exe=/bin/a -F key=tercet", "ok", "/bin/a"),
        ("enabled 0\npid 7", "", "fail", "switched off"),
        ("enabled 1\npid 0", "", "fail", "not running"),
        ("enabled 2\npid 7", "No rules", "fail", "no audit rule"),
        ("enabled 1\npid 7", "-a always,exit -S all -F path=/bin/su -F perm=x", "fail", "no audit rule"),
        ("enabled 1\npid 7", "-a always,exit -F arch=b64 -S execve,execveat", "warn", "only which programs start"),
        ("enabled 1\npid 7", "-a never,task\n-a always,exit -S all -F exe=/bin/a", "fail", "never,task"),
    ],
)
def test_audit_rules(status, rules, level, words):
    finding = judge_audit_rules("source", status, rules)
    assert (finding.level, words in finding.text) == (level, True)
