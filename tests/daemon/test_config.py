import glob
import random
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tercet.daemon import config as module
from tercet.daemon.config import BaselineConfig, KernelConfig, LogConfig, Suppression, load_config
from tercet.detectors.bundle import SHIPPED_NAMES
from tercet.errors import TercetError
from tercet.outputs.targets import Target
from tercet.programs import Program

FULL = """\
state_dir: /var/lib/tercet
sources:
  - {format: audit, path: /var/log/audit/audit.log}
  - format: kernel
    units: [system.slice, mosquitto]   # caf\u00e9
model: default
accelerator: cpu
baseline: {learn_for: 36h}
outputs:
  - {syslog: /dev/log}
  - {syslog: tls://logs.example.net:6514, verify: no}
  - {file: /var/log/tercet/alerts.jsonl}
heartbeat: 600
suppress:
  - {program: "*/backup.sh", starts: gzip, detector: baseline, until: 2027-03-31T18:00Z, reason: no}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "t.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(tmp_path / "t.yaml")

    return load


def test_every_key(load):
    config = load(FULL)
    assert config.sources == (
        LogConfig("audit", "/var/log/audit/audit.log"),
        KernelConfig(("system.slice", "mosquitto.service")),
    )
    assert (config.model, config.accelerator, config.heartbeat) == ("default", "cpu", 600)
    assert config.baseline == BaselineConfig(36 * 3600)
    assert config.outputs[1:] == (
        Target("tls://logs.example.net:6514", verify=False),
        Target(file="/var/log/tercet/alerts.jsonl"),
    )
    until = datetime(2027, 3, 31, 18, tzinfo=UTC).timestamp()
    assert config.suppress == (Suppression("*/backup.sh", "gzip", "baseline", until, "no"),)


def test_defaults(load):
    config = load("sources:\nsuppress:\n")
    assert (config.sources, config.suppress, config.outputs) == ((), (), (Target("/dev/log"),))
    assert (config.baseline.learn_for, config.heartbeat, config.state_dir) == (86400, 3600, Path("/var/lib/tercet"))
    assert load("sources: {format: kernel}").sources == (KernelConfig(("system.slice", "user.slice")),)
    assert load("baseline: None").baseline is None
    assert [load(f"model: {name}").model for name in SHIPPED_NAMES] == list(SHIPPED_NAMES)


def test_the_service_keeps_its_status_in_memory(load, tmp_path, monkeypatch):
    assert load("model: none").runtime_dir == Path("/run/tercet")
    assert load("state_dir: /data").runtime_dir == Path("/data")
    assert load("runtime_dir: /run/mine").runtime_dir == Path("/run/mine")
    monkeypatch.setattr(module, "DEFAULT_CONFIG", tmp_path / "t.yaml")
    assert load("state_dir: /data").runtime_dir == Path("/run/tercet")


def test_relative_paths_start_at_the_config(tmp_path, monkeypatch):
    folder = tmp_path / "site [1]"
    folder.mkdir()
    (folder / "a.log").touch()
    (folder / "t.yaml").write_text(
        "state_dir: state\nmodel: ./rnn\naccelerator: npu.so\nbaseline: {path: b}\nmetrics_file: m.prom\n"
        "sources: [{format: strace, path: '*.log'}, {format: audit, path: '-'}]\n"
        "outputs: [{file: out}, {syslog: sock}, {syslog: 'tls://h', ca_file: ca.pem}]"
    )
    monkeypatch.chdir(tmp_path)
    config = load_config("site [1]/t.yaml")
    file, socket, tls = config.outputs
    paths = [config.state_dir, config.model, config.accelerator, config.baseline.path, config.metrics_file]
    assert {Path(path).parent for path in (*paths, file.file, socket.syslog, tls.ca_file)} == {folder}
    assert glob.glob(config.sources[0].path) == [str(folder / "a.log")]
    assert config.sources[1].path == "-"


@pytest.mark.parametrize(
    "saved",
    [
        FULL.encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.replace("\n", "\r\n"),
        FULL.replace("\n", " \t\n\n"),
        FULL.replace(": ", ":\t"),
        FULL.replace("\n    ", "\n\t  ").replace("\n  ", "\n\t"),
        FULL.replace("  ", "\xa0\xa0"),
        f"---\n{FULL}...\n",
    ],
)
def test_files_as_people_save_them(load, saved):
    assert load(saved) == load(FULL)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("7d", 604800), ("1h30m", 5400), ("1.5 H", 5400), ("2 days", 172800), ("0.5", 0.5)],
)
def test_durations(load, text, seconds):
    assert load(f"heartbeat: {text}").heartbeat == seconds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ouputs: []", "unknown key 'ouputs' in the config; did you mean outputs?"),
        ("state_dir: b", "state_dir is given twice; the first is on line 1"),
        ("baseline: {learn-for: 1h}", "did you mean learn_for?"),
        ("baseline: {learn_for:1h}", "put a space after the colon"),
        ("baseline: {learn_for: 1h, path: b}", "either learn_for or path"),
        ("baseline: 24h", "{learn_for: 24h}"),
        ("baseline: none\nmodel: none", "nothing could raise an alert"),
        ("model:", "model has no value"),
        ("model: \u201cnone\u201d", "curly quotes"),
        ("model: [a]", "a single value"),
        *((f"heartbeat: {text}", "a duration above zero") for text in ("0", "-1h", "1:30", "1,5h", "3 moons", ".inf")),
        ("sources: [{format: audt, path: a}]", "did you mean audit?"),
        ("sources: [{format: adfa, path: a}]", "--replay"),
        ("sources: [{path: a}]", "a source needs the key format"),
        ("sources: [{format: audit}]", "a source needs the key path"),
        ("sources: [{format: audit, path: a}, {format: strace, path: ./a}]", "listed twice"),
        ("sources: [{format: kernel}, {format: kernel}]", "listed twice"),
        ("sources: [{format: kernel, path: a}]", "path does not apply"),
        ("sources: [{format: kernel, units: []}]", "no unit or cgroup"),
        ("sources: [{format: kernel, units: [a.timer]}]", "no processes of its own"),
        ("outputs: []", "alerts would go nowhere"),
        ("outputs: [/dev/log]", "`key: value` pairs"),
        ("outputs: [{syslog: 'host:514'}]", "udp://"),
        ("suppress: [{program: a, until: 01/02/2027}]", "a date such as"),
        ("suppress: [{program: */a}]", "in quotes"),
        ("model: a: b", "not valid YAML"),
        ("\tmodel: none", "not tabs"),
        ("# caf\udce9", "save the file as UTF-8"),
    ],
)
def test_errors_name_the_line(load, tmp_path, text, message):
    with pytest.raises(TercetError) as raised:
        load(f"state_dir: a\n{text}\n".encode(errors="surrogateescape"))
    assert str(raised.value).startswith(f"{tmp_path}/t.yaml, line 2: ")
    assert message in str(raised.value)


def test_files_that_are_no_config(load, tmp_path):
    for content, message in ("# nothing", "is empty"), ("[" * 600, "too deeply"), ("#" * 2**21, "larger than"):
        with pytest.raises(TercetError, match=message):
            load(content)
    with pytest.raises(TercetError, match=r"cannot read the config .*absent: No such file"):
        load_config(tmp_path / "absent")


def test_any_damage_is_a_clear_error(load):
    chance = random.Random(0)
    for _ in range(300):
        text = list(FULL)
        for _ in range(3):
            text[chance.randrange(len(text))] = chance.choice(["", *"[]{}:,-*&!?|\"'\n\t\0~%"])
        with suppress(TercetError):
            assert load("".join(text)).outputs


def test_suppressions(load):
    (rule,) = load("suppress: {program: /opt/*.py, starts: sh, detector: baseline, until: 2027-03-31}").suppress
    script, evening = Program("/usr/bin/python3", "/opt/app/main.py"), datetime(2027, 3, 31, 23, 59).timestamp()
    assert rule.matches(script, Program("/usr/bin/dash", invoked="/bin/sh"), "baseline", evening)
    assert not rule.matches(script, "/bin/sh", "baseline", evening + 61)
    assert not rule.matches(script, "/bin/sh", "classifier", evening)
    assert not rule.matches(script, "/bin/bash", "baseline", evening)
    assert not rule.matches("/srv/main.py", "/bin/sh", "baseline", evening)
    assert not Suppression("*", starts="*").matches(script, None, "baseline", evening)
    assert Suppression("*").matches(None, None, "classifier", evening)


def test_loading_stays_light(load):
    check = (
        "import sys, tercet.daemon.config as c; c.load_config(sys.argv[1]); print({'numpy', 'ssl'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", check, load(FULL).path], text=True) == "set()\n"
