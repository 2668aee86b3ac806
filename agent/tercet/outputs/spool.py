"""The messages that one output has yet to confirm: a folder of small files, each written once and deleted whole."""

import json
import os
import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tercet.outputs.base import Message

VERSION = 1
DISK_LIMIT = 8 << 20
MEMORY_LIMIT = 1 << 20
_PARCEL_MESSAGES = 32
_BLOCK = 4096
_KEPT_DAMAGED = 16
_NAME = re.compile(r"(\d{12})-(\d+)-(alerts|notices)")


@dataclass(slots=True, eq=False)
class Parcel:
    number: int
    count: int
    alerts: bool
    size: int
    held: bytes | None = None  # the content, while it is not on disk
    fleeting: bool = False  # never goes to disk, and the next such parcel replaces it
    delivered: int = 0
    offered: bool = False  # sent, and waiting for the receipt

    @property
    def name(self) -> str:
        return f"{self.number:012d}-{self.count}-{'alerts' if self.alerts else 'notices'}"


def _header(body: bytes) -> bytes:
    return b"tercet-spool %d %08x" % (VERSION, zlib.crc32(body))


class Spool:
    """Not thread-safe. It never raises for a disk fault: `report(cause, count)` is told, and memory takes over."""

    def __init__(self, folder: Path, report: Callable[[str, int], None], limit: int = DISK_LIMIT) -> None:
        self.folder = folder
        self.parcels: list[Parcel] = []
        self.dropped = 0
        self._report = report
        self._limit = limit
        self._failing = False
        with suppress(OSError):
            for path in sorted(folder.iterdir()):
                if name := _NAME.fullmatch(path.name):
                    self.parcels.append(Parcel(int(name[1]), int(name[2]), name[3] == "alerts", path.stat().st_size))
        self._next = self.parcels[-1].number + 1 if self.parcels else 0

    @property
    def waiting(self) -> int:
        return sum(parcel.count - parcel.delivered for parcel in self.parcels)

    def add(self, messages: Sequence[Message], fleeting: bool = False) -> bool:
        """Returns whether all that should be on disk is, earlier parcels included."""
        if fleeting:
            self.parcels = [parcel for parcel in self.parcels if parcel.offered or not parcel.fleeting]
        for start in range(0, len(messages), _PARCEL_MESSAGES):
            part = messages[start : start + _PARCEL_MESSAGES]
            body = json.dumps(part, separators=(",", ":")).encode()
            content = _header(body) + b"\n" + body
            alerts = any(message.alert for message in part)
            self.parcels.append(Parcel(self._next, len(part), alerts, len(content), content, fleeting))
            self._next += 1
        self._trim(self.parcels, self._limit, "the spool is full")
        stored = self._store()
        self._trim([parcel for parcel in self.parcels if parcel.held], MEMORY_LIMIT, "the spool cannot be written")
        return stored

    def read(self, parcel: Parcel) -> list[Message]:
        """The parcel's messages, or none after a damaged file has been set aside."""
        path = self.folder / parcel.name
        try:
            header, _, body = (parcel.held or path.read_bytes()).partition(b"\n")
            if header == _header(body):
                return [Message(*fields) for fields in json.loads(body)]
        except OSError:
            pass
        self.parcels.remove(parcel)
        self.dropped += parcel.count
        self._report(f"a spool file is damaged or of another version, and was set aside in {self.folder}", parcel.count)
        with suppress(OSError):
            earlier = sorted(self.folder.glob("damaged-*"))
            path.rename(self.folder / f"damaged-{path.stat().st_ctime_ns}-{parcel.name}")
            for old in earlier[:-_KEPT_DAMAGED]:
                old.unlink()
        return []

    def remove(self, parcel: Parcel) -> None:
        """The removal is not synced: after a power cut the parcel is at worst sent again."""
        if parcel in self.parcels:
            self.parcels.remove(parcel)
            if not parcel.held:
                with suppress(OSError):
                    (self.folder / parcel.name).unlink()

    def _store(self) -> bool:
        unstored = [parcel for parcel in self.parcels if parcel.held and not parcel.fleeting]
        if not unstored:
            return True
        draft = self.folder / "draft"
        try:
            for folder in (self.folder.parent, self.folder):
                if not folder.is_dir():
                    folder.mkdir(0o700, parents=True)
                    _sync_folder(folder.parent)
            for parcel in unstored:
                with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    file.write(parcel.held or b"")
                    file.flush()
                    os.fsync(file.fileno())
                draft.rename(self.folder / parcel.name)
                parcel.held = None
            _sync_folder(self.folder)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            if not self._failing:
                self._report(f"cannot write the spool {self.folder} ({error.strerror}), so records wait in memory", 0)
            self._failing = True
        else:
            self._failing = False
        return not self._failing

    def _trim(self, parcels: list[Parcel], limit: int, cause: str) -> None:
        """Notices go first. Alerts go from the middle, so that how it began and how it stands both get through."""
        parcels = parcels[:]
        excess = sum(_on_disk(parcel) for parcel in parcels) - limit
        while excess > 0:
            victim = next((parcel for parcel in parcels if not parcel.alerts), parcels[len(parcels) // 2])
            parcels.remove(victim)
            self.remove(victim)
            excess -= _on_disk(victim)
            self.dropped += victim.count - victim.delivered
            self._report(cause, victim.count - victim.delivered)


def _on_disk(parcel: Parcel) -> int:
    return -(-parcel.size // _BLOCK) * _BLOCK


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
