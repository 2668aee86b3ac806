"""What the strace and audit readers share: lines in, batches out, and a short delay to put marks in their place."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from tercet.arrays import Calls, Ints
from tercet.batch import Batch, Mark, Origins
from tercet.sources.text.lines import Lines, Splitter, Unread


def before(line: int) -> int:
    """Where a mark stands until it is released. Lines count double, so that a mark stays with the line it is about."""
    return 2 * line


def after(line: int) -> int:
    return 2 * line + 1


@dataclass
class LogReader(ABC):
    """A reader's fields are all its state: after `flush` they can be stored, and reading resumed from them.

    Some facts come a few lines late, such as which parent a new task has. So calls are held while a subclass is
    waiting for one, and marks are placed by line number until they are released.
    """

    origins: Origins
    path: str = ""
    unread: Unread = field(default_factory=Unread)
    splitter: Splitter = field(default_factory=Splitter)
    file_start: int = 0  # lines that came from earlier files

    def __post_init__(self) -> None:
        self._held: list[tuple[Ints, Ints, Calls, Ints]] = []
        self._marks: list[Mark] = []

    def begin(self, path: str) -> None:
        """What follows comes from the start of this file."""
        self._read_last_line()
        self.path, self.file_start = path, self.splitter.count

    def feed(self, data: bytes) -> Iterator[Batch]:
        for lines in self.splitter.feed(data):
            self._read(lines)
            yield self._release(self._waiting_since())

    def flush(self) -> Batch:
        """Everything held, without waiting for later lines."""
        self._stop_waiting()
        return self._release(None)

    def close(self) -> Batch:
        self._read_last_line()
        self._stop_waiting()
        self._end()
        return self._release(None)

    @property
    def holding(self) -> bool:
        return bool(self._held or self._marks)

    @abstractmethod
    def _read(self, lines: Lines) -> None: ...

    @abstractmethod
    def _waiting_since(self) -> int | None:
        """The earliest line at which a mark may yet be placed."""

    @abstractmethod
    def _stop_waiting(self) -> None: ...

    @abstractmethod
    def _end(self) -> None: ...

    def _read_last_line(self) -> None:
        for lines in self.splitter.finish():
            self._read(lines)

    def _cannot_read(self, line: int, count: int = 1) -> None:
        self.unread.add(self.path, line - self.file_start + 1, count)

    def _release(self, first_held: int | None) -> Batch:
        limit = self.splitter.count + 1 if first_held is None else first_held
        self._marks.sort(key=attrgetter("at"))
        marks = self._marks[: bisect_left(self._marks, before(limit), key=attrgetter("at"))]
        del self._marks[: len(marks)]
        ready = []
        while self._held and self._held[0][0][0] < limit:
            line, task, call, time = self._held.pop(0)
            count = np.searchsorted(line, limit)
            ready.append((line[:count], task[:count], call[:count], time[:count]))
            if count < len(line):
                self._held.insert(0, (line[count:], task[count:], call[count:], time[count:]))
        if not ready:
            for mark in marks:
                mark.at = 0
            return Batch(marks=marks)
        line, task, call, time = ready[0] if len(ready) == 1 else map(np.concatenate, zip(*ready, strict=True))
        for mark, at in zip(marks, np.searchsorted(line, [(mark.at + 1) // 2 for mark in marks]).tolist(), strict=True):
            mark.at = at
        return Batch(task, call, time, marks)

    def _hold(self, line: Ints, task: Ints, call: Ints, time: Ints) -> None:
        if len(line):
            self._held.append((line, task, call.astype(np.uint16), time))
