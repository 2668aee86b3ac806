"""sd_notify."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    """Does nothing outside a service of Type=notify."""

    def __init__(self) -> None:
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._watchdog = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 * is_ours
        self._fed = 0.0

    def send(self, *assignments: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, self._address)

    def reloading(self) -> None:
        self.send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def progressed(self) -> None:
        """Feed the watchdog. Only the loop calls this, so a loop that hangs gets the service restarted."""
        if self._watchdog and time.monotonic() - self._fed >= self._watchdog / 4:
            self._fed = time.monotonic()
            self.send("WATCHDOG=1")
