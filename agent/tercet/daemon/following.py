"""A configured log as a source: one file, those that match a pattern, a FIFO, or standard input."""

import fcntl
import glob
import os
import select
import stat
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tercet.batch import Batch, Gap, Open, Origins
from tercet.daemon.config import STANDARD_INPUT
from tercet.daemon.sources import INTERVAL, Source
from tercet.daemon.tail import ROTATED, Place, Tail
from tercet.sources.formats import LOG_READERS
from tercet.sources.inputs import CHUNK, READ_ERRORS
from tercet.sources.text.lines import Unread
from tercet.sources.text.reader import LogReader

MAX_FILES = 256
ROTATED_AWAY = "log rotated away"
_HOLD = 0.4  # seconds for which a reader may keep calls back, waiting for lines that explain them
_MISSING_GRACE = 2.0  # a rotation leaves no file for a moment
_WRITER_GRACE = 10.0
_FORGET_AFTER = 60.0
_SILENT_AFTER = 3600.0
_JUNK_LINES = 20


@dataclass
class File:
    path: str
    reader: LogReader
    place: Place = field(default_factory=Place)
    origins: set[int] = field(default_factory=set)
    is_pipe: bool = False


@dataclass
class Log:
    """What a checkpoint keeps of a source."""

    format: str
    pattern: str
    files: dict[str, File] = field(default_factory=dict)
    unread: Unread = field(default_factory=Unread)
    calls: int = 0
    finished: list[Place] = field(default_factory=list)  # of files that were renamed, and may still match the pattern


class _Pipe:
    """Has the parts of Tail that a source uses."""

    behind, is_rotated = 0, False

    def __init__(self, path: str) -> None:
        self._is_input = path == STANDARD_INPUT
        self._descriptor = os.dup(sys.stdin.fileno()) if self._is_input else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.ended = False
        self._had_writer = time.monotonic()
        self.capacity = CHUNK
        with suppress(OSError):  # it may be no pipe, or the system may allow no more
            self.capacity = fcntl.fcntl(self._descriptor, fcntl.F_GETPIPE_SZ)
            self.capacity = fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, CHUNK)

    def read(self) -> bytes:
        if self._is_input and not select.select([self._descriptor], [], [], 0)[0]:
            return b""
        try:
            data = os.read(self._descriptor, CHUNK)
        except BlockingIOError:
            self._had_writer = time.monotonic()
            return b""
        self.ended = self._is_input and not data
        if data:
            self._had_writer = time.monotonic()
        elif not self._is_input and time.monotonic() - self._had_writer > _WRITER_GRACE:
            raise OSError("nothing is writing to it")
        return data

    def close(self) -> None:
        os.close(self._descriptor)


@dataclass
class _Opened:
    stream: Tail | _Pipe
    released: float = field(default_factory=time.monotonic)  # when its reader last gave calls, or held none
    failing_since: float = 0


class LogSource(Source):
    def __init__(self, log: Log, origins: Origins) -> None:
        super().__init__(log.pattern)
        self.log = log
        self._origins = origins
        self._is_pattern = glob.escape(_unescaped(log.pattern)) != log.pattern
        self._opened: dict[str, _Opened] = {}
        self._gaps: list[Batch] = []
        self._listed = -1.0
        self._heard = self._polled = time.monotonic()
        self._crowded = False
        self._error = ""
        self._turn = 0
        self.rereadable = not any(file.is_pipe for file in log.files.values())

    @property
    def origins(self) -> set[int]:
        return {origin for file in self.log.files.values() for origin in file.origins}

    @property
    def holding(self) -> bool:
        return any(file.reader.holding for file in self.log.files.values())

    @property
    def behind(self) -> int:
        return sum(opened.stream.behind for opened in self._opened.values())

    @property
    def unread(self) -> int:
        return self.log.unread.count

    def poll(self) -> list[Batch]:
        now = time.monotonic()
        if not self.log.files or (self._is_pattern and now - self._listed >= INTERVAL):
            self._list()
            self._listed = now
        batches: list[Batch] = []
        before, files = self.bytes_read, list(self.log.files.values())
        self._turn = (self._turn + 1) % max(len(files), 1)
        for file in files[self._turn :] + files[: self._turn]:
            if self.bytes_read - before < CHUNK:
                batches += self._read(file, now)
        fresh = self.bytes_read - before
        self._heard = now if fresh else self._heard
        self.interval = self._pace(fresh, now - self._polled) if fresh else min(2 * self.interval + 0.01, INTERVAL)
        self._polled = now
        self.log.calls += sum(map(len, batches))
        self.problem = self._problem(now)
        return batches

    def flush(self) -> list[Batch]:
        for opened in self._opened.values():
            if isinstance(opened.stream, Tail):
                opened.stream.sync()
        return [self._noting(file, file.reader.flush()) for file in self.log.files.values()]

    def close(self) -> None:
        for opened in self._opened.values():
            opened.stream.close()
        self._opened.clear()

    def _pace(self, fresh: int, elapsed: float) -> float:
        """A file can wait, but a full pipe stops its writer, so that is read when it is about a quarter full."""
        streams = [opened.stream for opened in self._opened.values()]
        rooms = [stream.capacity for stream in streams if isinstance(stream, _Pipe)]
        if fresh >= min(rooms, default=CHUNK) * 0.9 or any(stream.is_rotated for stream in streams):
            return 0
        return min(elapsed * min(rooms) / 4 / fresh, 2 * self.interval + 0.01, INTERVAL) if rooms else INTERVAL

    def _list(self) -> None:
        files = self.log.files
        paths = sorted(glob.glob(self.log.pattern)) if self._is_pattern else [_unescaped(self.log.pattern)]
        known = {*paths, *files}
        taken = [*self.log.finished, *(file.place for file in files.values())]
        self._crowded = False
        for path in paths:
            rotated = ROTATED.fullmatch(path)
            if path in files or (rotated and rotated[1] in known):
                continue
            if self._is_pattern and (os.path.isdir(path) or _was_read(path, taken)):
                continue
            self._crowded = len(files) >= MAX_FILES
            if not self._crowded:
                files[path] = File(path, LOG_READERS[self.log.format](self._origins, unread=self.log.unread))

    def _read(self, file: File, now: float) -> list[Batch]:
        opened = self._opened.get(file.path)
        try:
            opened = opened or self._open(file)
            data = opened.stream.read()
            opened.failing_since = 0
        except READ_ERRORS as error:
            data, self._error = b"", f"cannot read {file.path}: {getattr(error, 'strerror', None) or error}"
            if opened is None:
                return []
            opened.failing_since = opened.failing_since or now
        self.bytes_read += len(data)
        batches, self._gaps, was_holding = self._gaps, [], file.reader.holding
        # A writer that does not append leaves a hole of zeros when its file is truncated.
        batches += file.reader.feed(data.lstrip(b"\0")) if data else ()
        if any(map(len, batches)) or not was_holding:
            opened.released = now
        elif file.reader.holding and now - opened.released >= _HOLD and len(data) < CHUNK:
            batches.append(file.reader.flush())
        is_old = opened.failing_since and now - opened.failing_since > _FORGET_AFTER
        self.ended = isinstance(opened.stream, _Pipe) and opened.stream.ended
        if self.ended or (self._is_pattern and is_old and not os.path.lexists(file.path)):
            batches.append(file.reader.close())
            self._finish(file)
            self._opened.pop(file.path).stream.close()
            del self.log.files[file.path]
        elif not file.place.inode and not file.is_pipe:
            del self._opened[file.path]  # it may yet appear as a FIFO
            if self._is_pattern and not os.path.lexists(file.path):
                del self.log.files[file.path]
        return [self._noting(file, batch) for batch in batches]

    def _open(self, file: File) -> _Opened:
        file.is_pipe = file.path == STANDARD_INPUT or stat.S_ISFIFO(_mode(file.path))
        if not file.is_pipe:
            return self._opened.setdefault(file.path, _Opened(self._tail(file)))
        self.rereadable = False
        opened = self._opened[file.path] = _Opened(_Pipe(file.path))
        file.reader.begin(file.path)
        self._gaps.append(Batch(marks=[Gap(0, origin, "restart") for origin in file.origins]))
        return opened

    def _tail(self, file: File) -> Tail:
        def on_new_file(missing: str) -> None:
            self._finish(file)
            file.reader.begin(file.path)
            self.rotations += 1
            if missing:
                self._gaps += [
                    file.reader.flush(),
                    Batch(marks=[Gap(0, origin, ROTATED_AWAY) for origin in file.origins]),
                ]
                self.remarks.append(f"calls may be missing from {file.path}: {missing} before it was read to its end")

        return Tail(file.path, file.place, on_new_file)

    def _finish(self, file: File) -> None:
        if self._is_pattern and file.place.offset:
            self.log.finished = [*self.log.finished, replace(file.place)][-MAX_FILES:]

    def _noting(self, file: File, batch: Batch) -> Batch:
        file.origins.update(mark.origin for mark in batch.marks if type(mark) is Open)
        return batch

    def _problem(self, now: float) -> str:
        failing = [opened for opened in self._opened.values() if opened.failing_since]
        if not self._opened and not self.ended:
            return f"no file matches {self.name}" if not self.log.files else self._error
        if failing and len(failing) == len(self._opened) and now - failing[0].failing_since > _MISSING_GRACE:
            return self._error
        if self._crowded:
            return f"more than {MAX_FILES} files match {self.name}, and the rest are not read"
        if not self.log.calls and self.log.unread.count >= _JUNK_LINES:
            return f"no line of {self.name} is in the format {self.log.format}"
        if now - self._heard > _SILENT_AFTER:
            return f"nothing has been written to {self.name} for over an hour"
        return ""


def _was_read(path: str, places: list[Place]) -> bool:
    """Under another name. Its inode alone would not tell, since a new file often gets that of a deleted one."""
    with suppress(OSError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and (same := [place for place in places if place.inode == status.st_ino]):
            with open(path, "rb") as stream:
                return any(place.is_in(stream) for place in same)
    return False


def _mode(path: str) -> int:
    try:
        return os.stat(path).st_mode
    except FileNotFoundError:
        return 0


def _unescaped(pattern: str) -> str:
    """Undoes `glob.escape`."""
    return pattern.replace("[*]", "*").replace("[?]", "?").replace("[[]", "[")
