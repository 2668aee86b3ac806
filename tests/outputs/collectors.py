"""A real rsyslogd with the shipped example, on sockets of its own."""

import json
import socket
import subprocess
import time

from tests.support import ROOT, program


def record(number, kind="alert", severity=73, padding=1400):
    return {
        "@timestamp": "2027-01-02T09:14:03.211Z",
        "message": f'café.py started "/bin/sh"\n<0>forged {number}',
        "event": {"kind": kind, "id": f"{number:016x}", "severity": severity},
        "tercet": {"evidence": "x" * padding},
    }


def numbers(records):
    return [int(item["event"]["id"], 16) for item in records]


def lines_of(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def wait_for(condition, timeout=20):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_certificates(folder):
    """A CA, and the certificates `server` (for 127.0.0.1) and `client` that it signed."""
    new = [program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    leaf = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name, options in ("ca", []), ("server", [*leaf, "-addext", "subjectAltName=IP:127.0.0.1"]), ("client", leaf):
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*new, *files, *options], cwd=folder, check=True, capture_output=True)


class Rsyslog:
    def __init__(self, folder):
        self.folder = folder
        make_certificates(folder)
        distinct = set()
        while len(distinct) < 3:
            distinct.add(free_port())
        self._ports = ports = dict(zip(("udp", "tcp", "tls"), distinct, strict=True))
        self.targets = {scheme: f"{scheme}://127.0.0.1:{port}" for scheme, port in ports.items()}
        self.targets["socket"] = str(folder / "log")
        example = (ROOT / "systemd/rsyslog.conf").read_text().replace("/var/log", str(folder))
        # The example's own listeners are used, moved to loopback.
        for old, new in (
            ("\n#module", "\nmodule"),
            ("\n#input(", '\ninput(address="127.0.0.1" '),
            ("\n#      ", "\n "),
            ('"514"', f'"{ports["tcp"]}"'),
            ('"6514"', f'"{ports["tls"]}"'),
            ("/etc/tercet/collector", str(folder / "server")),
            ("/etc/tercet", str(folder)),
        ):
            example = example.replace(old, new)
        (folder / "rsyslog.conf").write_text(f"""
            global(processInternalMessages="on")
            module(load="imuxsock" SysSock.Use="off")
            input(type="imuxsock" socket="{folder}/log")
            module(load="imudp")
            input(type="imudp" address="127.0.0.1" port="{ports["udp"]}")
            template(name="header" type="string" string="%pri-text% %app-name% %procid% %msgid%\\n")
            if $programname == "tercet" then action(type="omfile" file="{folder}/headers" template="header")
            \n{example}""")

    def start(self):
        command = [program("rsyslogd"), "-n", "-f", self.folder / "rsyslog.conf", "-i", self.folder / "pid"]
        self.process = subprocess.Popen(command)
        wait_for(lambda: self._listening("tcp") and self._listening("tls"))

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def received(self, at_least=0):
        wait_for(lambda: len(lines_of(self.folder / "tercet.jsonl")) >= at_least)
        return lines_of(self.folder / "tercet.jsonl")

    def _listening(self, scheme):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._ports[scheme])) == 0
