"""The bytes written to one log file's name, through every kind of rotation."""

import gzip
import lzma
import os
import re
import time
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from tercet.sources.inputs import CHUNK, READ_ERRORS

ROTATED = re.compile(r"(.+?)[.-](\d[\d_-]*)(\.gz|\.xz)?", re.DOTALL)
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}
_ANCHOR = 1024
_HIGHEST_NUMBER = 9999  # a larger suffix is a date


@dataclass
class Place:
    """How far a file was read. It is known again by the bytes before that point, since inodes are copied and reused."""

    inode: int = 0
    offset: int = 0
    anchor: int = 0  # their checksum
    modified: int = field(default_factory=time.time_ns)

    def is_in(self, stream: BinaryIO) -> bool:
        """If so, the stream is left at the place."""
        if not self.offset:
            return os.fstat(stream.fileno()).st_ino == self.inode
        stream.seek(max(self.offset - _ANCHOR, 0))
        return zlib.crc32(stream.read(min(self.offset, _ANCHOR))) == self.anchor


class Tail:
    """`on_new_file` is called before the place moves to each file, with a reason if some bytes may be missing."""

    def __init__(self, path: str, place: Place, on_new_file: Callable[[str], None]) -> None:
        self.path, self.place = path, place
        self._on_new_file = on_new_file
        self._stream: BinaryIO | None = None
        self._later: deque[BinaryIO] = deque()  # open, so that they cannot be rotated away
        self._recent = b""

    @property
    def behind(self) -> int:
        """Bytes not yet read."""
        sizes = [os.fstat(stream.fileno()).st_size for stream in (self._stream, *self._later) if stream]
        return max(sum(sizes) - self.place.offset, 0)

    @property
    def is_rotated(self) -> bool:
        """Later files are waiting."""
        return bool(self._later)

    def read(self) -> bytes:
        """The next bytes, if any. Raises one of READ_ERRORS if there is no file, or it cannot be read."""
        if self._stream and not self._later and not self.place.is_in(self._stream):
            self.close()  # it was truncated, perhaps after being copied
        if self._stream is None and not self._find():
            return b""
        if data := self._take():
            return data
        if not self._later and os.stat(self.path).st_ino != self.place.inode:
            self._find()
        # A writer goes on in a renamed file until it is told, so that is left only once a later one has bytes.
        while any(os.fstat(stream.fileno()).st_size for stream in self._later):
            if data := self._take():
                return data
            if self._later:
                self._next_file("")
            if data := self._take():
                return data
        self._close_later()
        return b""

    def sync(self) -> None:
        """Put what was read on disk, so that after a power cut the file is not shorter than its stored place."""
        if self._stream:
            with suppress(OSError):
                os.fdatasync(self._stream.fileno())

    def close(self) -> None:
        self._close_later()
        if self._stream:
            self._stream.close()
        self._stream = None

    def _take(self) -> bytes:
        assert self._stream
        place = self.place
        try:
            data = self._stream.read(CHUNK)
        except READ_ERRORS as error:
            if not self._later:
                raise
            self._next_file(f"a rotated file is damaged ({error})")
            return self._take()
        if data:
            self._recent = (self._recent + data[-_ANCHOR:])[-_ANCHOR:]
            place.offset, place.anchor = place.offset + len(data), zlib.crc32(self._recent)
            place.modified = os.fstat(self._stream.fileno()).st_mtime_ns
        return data

    def _next_file(self, missing: str) -> None:
        if self._stream:
            self._stream.close()
        self._stream, self._recent = self._later.popleft(), b""
        self._stream.seek(0)
        self._on_new_file(missing)
        status = os.fstat(self._stream.fileno())
        self.place.inode, self.place.offset, self.place.modified = status.st_ino, 0, status.st_mtime_ns

    def _find(self) -> bool:
        """Open the file that holds the place, and all that follow it. False if a rotation is under way."""
        generations = _generations(self.path, self.place.inode)
        try:
            for path, _ in generations:
                self._later.append(_open(path, is_rotated=path != self.path))
        except OSError:
            self._close_later()
            if generations == _generations(self.path, self.place.inode):
                raise
        if generations != _generations(self.path, self.place.inode):
            self._close_later()
            return False
        holder = next((stream for stream in reversed(self._later) if self._holds_place(stream)), None)
        if holder:
            while (stream := self._later.popleft()) is not holder:
                stream.close()
            self._adopt(holder)
            return True
        while self._later and self._is_earlier(self._later[0], generations[-len(self._later)][0]):
            self._later.popleft().close()
        if self._stream is None:
            if not self._later:
                os.stat(self.path)
                return False
            self._next_file("it was truncated or removed" if self.place.offset else "")
        return True

    def _adopt(self, holder: BinaryIO) -> None:
        if self._stream:
            self._stream.close()
        self._stream, self.place.inode = holder, os.fstat(holder.fileno()).st_ino
        holder.seek(max(self.place.offset - _ANCHOR, 0))
        self._recent = holder.read(min(self.place.offset, _ANCHOR))

    def _holds_place(self, stream: BinaryIO) -> bool:
        if self._stream:  # our open file is the truth, and a copy of it may lack its end
            return os.fstat(stream.fileno()).st_ino == self.place.inode
        with suppress(*READ_ERRORS):
            return self.place.is_in(stream)
        return False

    def _is_earlier(self, stream: BinaryIO, path: str) -> bool:
        if path == self.path:
            return False
        with suppress(*READ_ERRORS):
            if self.place.offset and self.place.is_in(stream):
                return True
        return os.fstat(stream.fileno()).st_mtime_ns <= self.place.modified

    def _close_later(self) -> None:
        while self._later:
            self._later.pop().close()


def _open(path: str, is_rotated: bool) -> BinaryIO:
    opener = _OPENERS.get(os.path.splitext(path)[1]) if is_rotated else None
    stream: BinaryIO = opener(path) if opener else open(path, "rb", buffering=0)  # noqa: SIM115
    return stream


def _generations(path: str, inode: int) -> list[tuple[str, int]]:
    """A log's rotated files from the oldest on, then the log itself; each with its inode."""
    folder, name = os.path.split(path)
    found: dict[tuple[int, int, str], tuple[str, int]] = {}
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name, reverse=True):  # a plain file after its packed copy
            rotated = ROTATED.fullmatch(entry.name)
            if entry.name == name:
                found[3, 0, ""] = path, entry.inode()
            elif rotated and rotated[1] == name:
                is_number = rotated[2].isdigit() and int(rotated[2]) <= _HIGHEST_NUMBER
                found[(0, -int(rotated[2]), "") if is_number else (1, 0, rotated[2])] = entry.path, entry.inode()
            elif entry.inode() == inode and entry.is_file():
                found[2, 0, ""] = entry.path, inode
    return [found[key] for key in sorted(found)]
