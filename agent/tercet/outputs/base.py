"""What every output does, whatever carries it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tercet.alerts.ecs import Record, encode
from tercet.errors import TercetError

IDLE_SECONDS = 2.0  # a connection unused for this long is not trusted again: the far end may have restarted
_CLOSE_SECONDS = 3.0
_CRITICAL, _ERROR, _WARNING, _NOTICE, _INFO = 2, 3, 4, 5, 6


class Message(NamedTuple):
    """An encoded record, with what a syslog header needs."""

    level: int  # syslog severity
    alert: bool
    timestamp: str
    text: str

    @classmethod
    def of(cls, record: Record) -> "Message":
        alert, severity = record["event"]["kind"] == "alert", record["event"].get("severity", 0)
        if alert:
            level = _CRITICAL if severity >= 90 else _ERROR if severity >= 70 else _WARNING
        else:
            level = _WARNING if severity >= 40 else _NOTICE if severity else _INFO
        return cls(level, alert, record.get("@timestamp", ""), encode(record))


class Output(ABC):
    """A blocking connection. Every failure is a TercetError that names the output."""

    confirms_at_once = False  # a later failure does not undo a message that `put` has taken

    def __init__(self, name: str) -> None:
        self.name = name
        with self._reporting():
            self._connect()
        self._last_used: float | None = time.monotonic()

    def send(self, record: Record) -> None:
        self.put(Message.of(record))

    def put(self, message: Message) -> None:
        with self._reporting():
            if self._last_used is not None and time.monotonic() - self._last_used > IDLE_SECONDS:
                self._hang_up()
            if self._last_used is None:
                self._connect()
            self._last_used = time.monotonic()
            self._write(message)

    def confirm(self, timeout: float) -> bool:
        """Whether the far end has read every message so far. False means not yet; an error means it never will."""
        with self._reporting():
            self._hang_up()
            return self._await_receipt(timeout)

    def close(self) -> None:
        """Raises if a message may not have arrived."""
        try:
            if not self.confirm(_CLOSE_SECONDS) and self.in_transit():
                raise TercetError(f"cannot send to {self.name}: the collector does not answer")
        finally:
            self.abandon()

    def in_transit(self) -> bool:
        """Whether some bytes have yet to reach the far end's host."""
        return False

    @abstractmethod
    def abandon(self) -> None:
        """Let go of everything, without waiting."""

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _write(self, message: Message) -> None: ...

    def _finish(self) -> None:
        self.abandon()

    def _await_receipt(self, timeout: float) -> bool:
        return True

    def _hang_up(self) -> None:
        if self._last_used is not None:
            self._last_used = None
            self._finish()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TercetError(f"cannot send to {self.name}: {error.strerror or error}") from None
