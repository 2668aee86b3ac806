"""A real daemon in a folder of its own."""

import json
import subprocess

import yaml

from tercet.daemon.status import read_status
from tercet.detectors.baseline import file
from tests.outputs.collectors import lines_of, wait_for
from tests.story import alerts_in, healthy
from tests.support import TERCET, tercet


class Running:
    def __init__(self, folder):
        self.folder, self.log, self.state = folder, folder / "calls.log", folder / "state"
        self.config, self.process = folder / "tercet.yaml", None
        file.save(healthy(), folder / "healthy.baseline")
        self.log.touch()
        self.configure()

    def configure(self, **changes):
        settings = {
            "state_dir": "state",
            "sources": [{"format": "strace", "path": "calls.log"}],
            "model": "none",
            "baseline": {"path": "healthy.baseline"},
            "outputs": [{"file": "out.jsonl"}],
        }
        self.config.write_text(yaml.safe_dump(settings | changes))

    def start(self, wait=True, command=TERCET, **options):
        self.process = subprocess.Popen([*command, "run", "-c", self.config], **options)
        if wait:
            wait_for(lambda: self.status()["mode"] != "stopped" or self.process.poll() is not None)
            assert self.process.poll() is None

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def command(self, *arguments):
        return tercet(*arguments, "-c", self.config)

    def append(self, text, path=None):
        with (path or self.log).open("ab") as log:
            log.write(text)

    def status(self):
        return read_status(self.state)

    def records(self, action):
        return [record for record in lines_of(self.folder / "out.jsonl") if record["event"]["action"] == action]

    def told(self, action, count=1):
        return wait_for(lambda: self.records(action)[count - 1 :])[0]

    def alerts(self, at_least=0):
        wait_for(lambda: len(alerts_in(lines_of(self.folder / "out.jsonl"))) >= at_least)
        return alerts_in(lines_of(self.folder / "out.jsonl"))

    def scanned(self, path, *options):
        scan = tercet("scan", path, "--json", "--baseline", self.folder / "healthy.baseline", *options)
        return alerts_in(map(json.loads, scan.stdout.splitlines()))


def ids(alerts):
    return sorted(alert["event"]["id"] for alert in alerts)
