"""What every source gives: columns of calls, and marks for the rare events between them.

A task's key is `origin << PID_BITS | id`. An origin is one host in one input, so equal pids never meet. A mark takes
effect before the call at index `at` (which may equal the batch's length); marks are in order.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tercet.arrays import Calls, Ints
from tercet.programs import Program

PID_BITS = 27
PID_MASK = (1 << PID_BITS) - 1
NAMELESS = 100_000_000  # ids from here up stand in for a pid that the input does not give
MAX_TASKS = 16384  # alive at once; past this, the one quiet for longest is forgotten
NO_TIME = -1
SECOND = 1_000_000
EPOCH_FLOOR = 100_000_000 * SECOND  # a smaller time has no date: it is good for intervals only

Scope = Literal["thread", "process"]


@dataclass(slots=True)
class Open:
    """An origin begins, or goes on in another file."""

    at: int
    origin: int
    scope: Scope
    path: str = ""
    host: str = ""
    selective: bool = False  # the source may record only some kinds of call


@dataclass(slots=True)
class Close:
    """Every task of an origin has ended."""

    at: int
    origin: int


@dataclass(slots=True)
class Gap:
    """Calls are missing here: of one task if `task` is given, else of any task of the origin."""

    at: int
    origin: int
    cause: str
    lost: int = 0
    task: int = 0


@dataclass(slots=True)
class Trace:
    """A task begins that is a file of its own."""

    at: int
    task: int
    path: str


@dataclass(slots=True)
class Fork:
    """`parent` made a new process or thread."""

    at: int
    task: int
    parent: int
    thread: bool = False
    time: int = NO_TIME


@dataclass(slots=True)
class Seen:
    """What is known of a task whose start was not seen. If the task is known already, this corrects it."""

    at: int
    task: int
    program: Program | None
    parent: int = 0
    process: int = 0  # key of the thread group's leader, if that is another task
    unit: str = ""
    complete: bool = False  # a selective source is known to record every call of this program
    pid: int = 0  # the real id of a task whose key is a stand-in


@dataclass(slots=True)
class Exec:
    """An execve succeeded. The mark follows the call."""

    at: int
    task: int
    program: Program
    time: int = NO_TIME
    unit: str = ""
    thread: int = 0  # key of the thread that called it and took over the leader's id, if any


@dataclass(slots=True)
class Exit:
    at: int
    task: int
    evicted: bool = False  # not seen to end: the source had too many tasks to remember this one


Mark = Open | Close | Gap | Trace | Fork | Seen | Exec | Exit


@dataclass(slots=True)
class Batch:
    task: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    call: Calls = field(default_factory=lambda: np.empty(0, np.uint16))  # ids from `tercet.syscalls.calls`
    time: Ints | None = None  # microseconds, or NO_TIME
    marks: list[Mark] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.call)


def join(batches: Sequence[Batch]) -> Batch:
    """One batch from several. It takes over their marks."""
    if len(batches) == 1:
        return batches[0]
    marks: list[Mark] = []
    offset = 0
    for batch in batches:
        for mark in batch.marks:
            mark.at += offset
        marks += batch.marks
        offset += len(batch)
    time = None
    if any(batch.time is not None for batch in batches):
        time = np.concatenate([np.full(len(b), NO_TIME, np.int64) if b.time is None else b.time for b in batches])
    return Batch(np.concatenate([b.task for b in batches]), np.concatenate([b.call for b in batches]), time, marks)


def split(batch: Batch, at: int) -> tuple[Batch, Batch]:
    """The calls before this index with every mark up to it, and the rest. They take over its marks."""
    early = [mark for mark in batch.marks if mark.at <= at]
    late = batch.marks[len(early) :]
    for mark in late:
        mark.at -= at
    times = (None, None) if batch.time is None else (batch.time[:at], batch.time[at:])
    return Batch(batch.task[:at], batch.call[:at], times[0], early), Batch(
        batch.task[at:], batch.call[at:], times[1], late
    )


def _with_few_marks(batch: Batch, marks: int) -> Iterator[Batch]:
    """Each mark costs the pipeline as much memory as a hundred calls."""
    while len(batch.marks) > 2 * marks and batch.marks[marks].at < len(batch):
        part, batch = split(batch, batch.marks[marks].at)
        yield part
    yield batch


def coalesce(batches: Iterable[Batch], calls: int = 49152, marks: int = 2048) -> Iterator[Batch]:
    """Join small batches, so that the fixed cost of each stage is spread over many calls."""
    waiting: list[Batch] = []
    call_count = mark_count = 0
    for batch in (part for whole in batches for part in _with_few_marks(whole, marks)):
        waiting.append(batch)
        call_count += len(batch)
        mark_count += len(batch.marks)
        if call_count >= calls or mark_count >= marks:
            joined, waiting, call_count, mark_count = join(waiting), [], 0, 0
            yield joined
    if waiting:
        yield join(waiting)


@dataclass(slots=True)
class Origins:
    """Hands out origin numbers to the sources that feed one pipeline."""

    last: int = 0

    def new(self) -> int:
        self.last += 1
        return self.last
