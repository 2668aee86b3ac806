import os
import re
import socket
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import pytest

from tercet.errors import TercetError
from tercet.outputs import base
from tercet.outputs.targets import Target, open_output
from tests.outputs.collectors import free_port, lines_of, numbers, record, wait_for
from tests.support import ROOT


def secured(rsyslog, **changes):
    files = {"ca_file": "ca.pem", "cert_file": "client.pem", "key_file": "client.key"}
    return Target(rsyslog.targets["tls"], **{key: str(rsyslog.folder / name) for key, name in files.items()} | changes)


def send(target, records):
    output = open_output(target)
    for item in records:
        output.send(item)
    output.close()


@pytest.mark.parametrize("scheme", ["socket", "udp", "tcp", "tls"])
def test_a_burst_reaches_rsyslog_whole(rsyslog, scheme):
    burst = [record(number) for number in range(500)]
    send(secured(rsyslog) if scheme == "tls" else Target(rsyslog.targets[scheme]), burst)
    assert sorted(rsyslog.received(500), key=lambda item: item["event"]["id"]) == burst
    header = wait_for((rsyslog.folder / "headers").read_text).splitlines()[0]
    assert header == f"auth.err tercet {os.getpid()} {'-' if scheme == 'socket' else 'alert'}"


def test_the_rsyslog_example_gives_one_readable_line_for_an_alert(rsyslog):
    send(Target(rsyslog.targets["tcp"]), [record(1, "event", 0), record(2)])
    path = rsyslog.folder / "tercet-alerts.log"
    (line,) = wait_for(lambda: path.exists() and path.read_text()).splitlines()
    assert line.endswith('0000000000000002 severity=73 café.py started "/bin/sh" <0>forged 2')


@pytest.mark.parametrize("scheme", ["socket", "tcp", "tls"])
def test_a_long_scan_outlives_a_restart_of_the_collector(rsyslog, scheme, monkeypatch):
    monkeypatch.setattr(base, "IDLE_SECONDS", 0)
    output = open_output(secured(rsyslog) if scheme == "tls" else Target(rsyslog.targets[scheme]))
    output.send(record(1))
    rsyslog.received(1)
    rsyslog.stop()
    rsyslog.start()
    output.send(record(2))
    output.close()
    assert numbers(rsyslog.received(2)) == [1, 2]


def test_tls_verifies_by_default(rsyslog):
    with pytest.raises(TercetError, match="certificate is not trusted"):
        send(secured(rsyslog, ca_file=None), [record(1)])
    with pytest.raises(TercetError, match="mismatch"):
        send(Target(rsyslog.targets["tls"].replace("127.0.0.1", "localhost"), ca_file=secured(rsyslog).ca_file), [])
    send(secured(rsyslog, ca_file=None, verify=False), [record(2)])
    assert numbers(rsyslog.received(1)) == [2]


def test_a_collectors_own_certificate_can_be_pinned(rsyslog):
    send(secured(rsyslog, ca_file=str(rsyslog.folder / "server.pem")), [record(1)])
    assert rsyslog.received(1) == [record(1)]
    with pytest.raises(TercetError, match="not trusted"):
        send(secured(rsyslog, ca_file=str(rsyslog.folder / "client.pem")), [record(2)])


def test_a_refused_client_is_an_error_not_a_silent_loss(rsyslog):
    with pytest.raises(TercetError, match="cannot send to tls://"):
        send(secured(rsyslog, cert_file=None, key_file=None), [record(1)])


def test_unusable_certificate_files_are_named(tmp_path):
    (tmp_path / "text.pem").write_text("hello")
    with pytest.raises(TercetError, match=r"cannot read .*none\.pem: No such file"):
        open_output(Target("tls://127.0.0.1:1", ca_file=str(tmp_path / "none.pem")))
    with pytest.raises(TercetError, match=r"cannot use .*text\.pem"):
        open_output(Target("tls://127.0.0.1:1", cert_file=str(tmp_path / "text.pem"), verify=False))


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_closed_port_is_an_error(scheme):
    with pytest.raises(TercetError, match="Connection refused"):
        send(Target(f"{scheme}://127.0.0.1:{free_port()}"), [record(1)])


def test_a_local_stream_socket_gets_lines(tmp_path):
    with socket.create_server(str(tmp_path / "log"), family=socket.AF_UNIX) as server:
        send(Target(str(tmp_path / "log")), [record(1, severity=95), record(2, "event", 0)])
        with server.accept()[0] as connection, connection.makefile() as stream:
            assert [line.split("[")[0] for line in stream] == ["<34>tercet", "<38>tercet"]


def test_the_largest_record_fits_two_kilobytes(monkeypatch):
    from tercet.outputs.syslog import network_line

    monkeypatch.setattr(socket, "gethostname", lambda: "a host " + "h" * 57)
    line = network_line(base.Message(4, False, "2027-01-02T09:14:03.211000Z", "x" * 1700))
    assert len(line) <= 2048
    assert re.match(rb"<36>1 2027\S+ a_host_h+ tercet \d+ notice - x", line)


def test_a_file_follows_rotation_and_mends_a_torn_line(tmp_path):
    path = tmp_path / "alerts.jsonl"
    path.write_text('{"torn')
    output = open_output(Target(file=str(path)))
    output.send(record(1))
    path.rename(tmp_path / "old")
    output.send(record(2))
    assert numbers(lines_of(path)) == [2]
    os.truncate(path, 0)
    output.send(record(3))
    output.close()
    assert (tmp_path / "old").read_text().splitlines()[0] == '{"torn'
    assert numbers(lines_of(path)) == [3]
    assert not path.stat().st_mode & 0o007


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "either a syslog target or a file"),
        ({"syslog": "/run/a", "file": "b"}, "either a syslog target or a file"),
        ({"syslog": "http://logs:80"}, "udp://, tcp:// or tls://"),
        ({"syslog": "logs:514"}, "udp://, tcp:// or tls://"),
        ({"syslog": "tcp://logs:70000"}, "bad host or port"),
        ({"syslog": "tcp://a..b"}, "bad host or port"),
        ({"syslog": "udp://:514"}, "not of the form"),
        ({"syslog": "tcp://logs:514/path"}, "not of the form"),
        ({"syslog": "tcp://logs", "ca_file": "ca.pem"}, "only to tls://"),
        ({"syslog": "tls://logs", "key_file": "k.pem"}, "needs cert_file"),
        ({"file": "a\0b"}, "control character"),
    ],
)
def test_bad_targets(fields, cause):
    with pytest.raises(TercetError, match=cause):
        Target(**fields)


def test_addresses():
    assert Target("TLS://Logs.example").address() == ("logs.example", 6514)
    assert Target("udp://[::1]:1514/").address() == ("::1", 1514)


def test_openssl_is_loaded_only_for_tls():
    code = "import sys, tercet.outputs.delivery, tercet.outputs.syslog; sys.exit('ssl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("kind", "severity", "level"), [("alert", 69, 8), ("alert", 70, 12), ("event", 40, 5), ("event", 39, 0)]
)
def test_wazuh_rules_rank_records(kind, severity, level):
    """Wazuh is not run: this applies the rules' own conditions, in its order."""
    event = {"event.kind": kind, "event.severity": str(severity)}
    decoder = ElementTree.parse(ROOT / "systemd/wazuh-decoder.xml").getroot()
    rules = ElementTree.parse(ROOT / "systemd/wazuh-rules.xml").getroot()
    matched = next(rule for rule in rules if rule.findtext("decoded_as") == decoder.get("name"))
    for rule in rules:
        if matched.get("id") in rule.findtext("if_sid", "") and all(
            bool(re.search(field.text, event[field.get("name")])) != bool(field.get("negate"))
            for field in rule.iter("field")
        ):
            matched = rule
    assert int(matched.get("level")) == level


@pytest.mark.parametrize("written", [1, 200])
def test_half_a_record_left_by_a_kill_is_taken_back(tmp_path, written):
    path = tmp_path / "alerts.jsonl"
    for number in 1, 2:
        with closing(open_output(Target(file=str(path)))) as output:
            output.send(record(number))
        whole = path.read_bytes()
        path.write_bytes(whole + whole[:written] * (number == 1))
    assert numbers(lines_of(path)) == [1, 2]
