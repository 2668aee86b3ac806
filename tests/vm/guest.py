"""A QEMU guest with no network, in software emulation."""

import json
import shlex
import socket
import subprocess
import time

from tests.support import program


class Guest:
    def __init__(self, kernel, disk):
        self._kernel, self._disk = kernel, disk
        self.console = disk.with_name("console.log")

    def power_on(self):
        self._port, theirs = socket.socketpair()
        self._answers = self._port.makefile()
        with theirs:
            self._qemu = subprocess.Popen(
                [
                    *(program("qemu-system-x86_64"), "-accel", "tcg", "-cpu", "Nehalem", "-m", "1024"),
                    *("-nodefaults", "-display", "none", "-nic", "none", "-kernel", self._kernel),
                    *("-append", "root=/dev/nvme0n1 rw console=ttyS0 quiet mitigations=off audit=1"),
                    *("-drive", f"file={self._disk},format=raw,if=none,id=disk,cache=unsafe"),
                    *("-device", "nvme,drive=disk,serial=1", "-serial", f"file:{self.console}"),
                    *("-chardev", f"socket,id=control,fd={theirs.fileno()}", "-serial", "chardev:control"),
                ],
                pass_fds=[theirs.fileno()],
            )
        self._await_boot()

    def power_off(self):
        """Pull the plug: what the guest has not synced is lost."""
        self._qemu.kill()
        self._qemu.wait()
        self._answers.close()
        self._port.close()

    def reboot(self):
        self.run("systemd-run --slice=test --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
        self._await_boot()

    def attempt(self, command):
        self._port.sendall(json.dumps(command).encode() + b"\n")
        return subprocess.CompletedProcess(command, *self._answer())

    def run(self, command):
        result = self.attempt(command)
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return result.stdout

    def write(self, path, text):
        self.run(f"printf %s {shlex.quote(text)} > {path}")

    def wait_for(self, condition, timeout=240):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, self.run("journalctl -u tercet -n 30 --no-pager")
            time.sleep(1)
        return value

    def _await_boot(self):
        assert self._answer() == "ready"
        self.attempt("systemctl is-system-running --wait")

    def _answer(self):
        self._port.settimeout(600)
        line = self._answers.readline()
        assert line, f"the guest stopped:\n{self.console.read_text()[-2000:]}"
        return json.loads(line.lstrip("\0"))
