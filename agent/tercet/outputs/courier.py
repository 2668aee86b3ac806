"""The thread that carries one spool to one output."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tercet.errors import TercetError
from tercet.outputs.base import IDLE_SECONDS, Message, Output
from tercet.outputs.spool import Parcel, Spool
from tercet.outputs.targets import Target, open_output

_FIRST_RETRY, _LAST_RETRY = 0.1, 30.0
_PARCELS_PER_RECEIPT = 16
_RECEIPT_PATIENCE = 10.0


class OutputStats(NamedTuple):
    name: str
    sent: int
    waiting: int
    dropped: int
    last_error: str  # empty while the output works


class Courier:
    """A parcel leaves the spool only when the output has confirmed it. The lock is never held across the network."""

    def __init__(self, target: Target, folder: Path, limit: int) -> None:
        self._target = target
        self._changed = threading.Condition()
        self._problems: Counter[str] = Counter()
        self._spool = Spool(folder, lambda cause, count: self._problems.update({cause: count}), limit)
        self._sent = 0
        self._error = ""
        self._hurried = self._closed = False
        self._thread = threading.Thread(target=self._run, name="tercet-output", daemon=True)
        self._thread.start()

    def add(self, messages: Sequence[Message], fleeting: bool) -> bool:
        with self._changed:
            stored = self._spool.add(messages, fleeting)
            if messages:
                self._changed.notify_all()
            return stored

    def stats(self) -> OutputStats:
        with self._changed:
            return OutputStats(self._target.name, self._sent, self._spool.waiting, self._spool.dropped, self._error)

    def take_problems(self) -> list[str]:
        with self._changed:
            problems, self._problems = self._problems, Counter()
        return [
            f"output {self._target.name}: {cause}" + (f"; {count} records were dropped" if count else "")
            for cause, count in problems.items()
        ]

    def hurry(self) -> None:
        """Cut the present wait short, be it for more messages or for another try."""
        with self._changed:
            self._hurried = bool(self._spool.parcels)
            self._changed.notify_all()

    def wait_until_empty(self, deadline: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._spool.parcels, deadline - time.monotonic())

    def close(self) -> None:
        with self._changed:
            self._spool.add([])
            self._closed = True
            self._changed.notify_all()
        self._thread.join(0.5)  # one that is stuck on the network touches the spool no more

    def _run(self) -> None:
        pause = _FIRST_RETRY
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._spool.parcels or self._closed)
                if self._closed:
                    return
            try:
                self._deliver()
                pause = _FIRST_RETRY
            except TercetError as error:
                with self._changed:
                    self._error, self._hurried = str(error), False
                    for parcel in self._spool.parcels:
                        parcel.offered = False
                    self._changed.wait_for(lambda: self._closed or self._hurried, pause)
                pause = min(pause * 1.5, _LAST_RETRY)

    def _deliver(self) -> None:
        """One visit: send what waits and what arrives meanwhile, and see it confirmed."""
        output = open_output(self._target)
        offered: list[Parcel] = []
        began = time.monotonic()
        linger = IDLE_SECONDS if self._target.scheme in ("tcp", "tls") and not self._error else 0
        try:
            while not self._closed:
                for _ in range(_PARCELS_PER_RECEIPT):
                    if not (parcel := self._offer(output, began + linger - time.monotonic())):
                        break
                    offered.append(parcel)
                if output.confirm(0.5):
                    self._settle(offered)
                    return
                if time.monotonic() - began > _RECEIPT_PATIENCE:
                    self._error = f"{self._target.name} has not confirmed what was sent to it"
        finally:
            output.abandon()

    def _offer(self, output: Output, patience: float) -> Parcel | None:
        """Send the oldest parcel that has not been sent, waiting a little for one."""
        with self._changed:
            self._changed.wait_for(lambda: self._unsent() or self._hurried or self._closed, patience)
            if self._closed or not (parcel := self._unsent()):
                return None
            parcel.offered = True
            messages = self._spool.read(parcel)
        for message in messages[parcel.delivered :]:
            output.put(message)
            if output.confirms_at_once:
                parcel.delivered += 1
                self._sent += 1
        return parcel

    def _unsent(self) -> Parcel | None:
        return next((parcel for parcel in self._spool.parcels if not parcel.offered), None)

    def _settle(self, offered: list[Parcel]) -> None:
        with self._changed:
            if self._closed:
                return
            for parcel in offered:
                if parcel in self._spool.parcels:
                    self._sent += parcel.count - parcel.delivered
                    self._spool.remove(parcel)
            self._error = ""
            self._hurried &= bool(self._spool.parcels)
            self._changed.notify_all()
