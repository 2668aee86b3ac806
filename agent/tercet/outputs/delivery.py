"""The daemon's outputs: records are spooled, and a dead or slow collector holds up nothing but itself."""

import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

from tercet.alerts.ecs import Record
from tercet.outputs.base import Message
from tercet.outputs.courier import Courier, OutputStats
from tercet.outputs.spool import DISK_LIMIT
from tercet.outputs.targets import Target


class Delivery:
    """Every record reaches every target at least once, in order. One Delivery at a time may use a folder."""

    def __init__(self, targets: Iterable[Target], spool_dir: str | PathLike[str], limit: int = DISK_LIMIT) -> None:
        folders = {Path(spool_dir, f"{t.scheme}-{zlib.crc32(t.name.encode()):08x}"): t for t in targets}
        self._problems = _hand_over(Path(spool_dir), list(folders))
        self._couriers = [Courier(target, folder, limit) for folder, target in folders.items()]

    def submit(self, records: Iterable[Record], durable: bool = True) -> bool:
        """Returns whether everything durable so far is on disk or delivered; an empty call tries the disk again.

        A record that is not durable, such as a heartbeat, costs no write; if it still waits, the next replaces it.
        """
        messages = [Message.of(record) for record in records]
        stored = [courier.add(messages, fleeting=not durable and bool(messages)) for courier in self._couriers]
        return all(stored)

    def stats(self) -> list[OutputStats]:
        return [courier.stats() for courier in self._couriers]

    def take_problems(self) -> list[str]:
        """Overflow, damage and disk faults since the last call, one line for each output and cause."""
        problems, self._problems = self._problems, []
        return problems + [problem for courier in self._couriers for problem in courier.take_problems()]

    def drain(self, timeout: float) -> bool:
        """Whether every output confirmed everything in time. What is left stays in the spool."""
        deadline = time.monotonic() + timeout
        for courier in self._couriers:
            courier.hurry()
        emptied = [courier.wait_until_empty(deadline) for courier in self._couriers]
        return all(emptied)

    def close(self) -> None:
        for courier in self._couriers:
            courier.close()


def _hand_over(root: Path, wanted: list[Path]) -> list[str]:
    """When a collector's address is corrected, what waited for the old one goes to the new one."""
    problems = []
    with suppress(OSError):
        new = [folder for folder in wanted if not folder.exists()]
        for folder in sorted(root.glob("*-" + "[0-9a-f]" * 8)):
            if folder in wanted:
                continue
            if not any(folder.iterdir()):
                folder.rmdir()
            elif new:
                folder.rename(new.pop(0))
            else:
                problems.append(f"{folder} holds records for an output that is no longer configured")
    return problems
