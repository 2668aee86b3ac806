"""One call for each line that starts one. Calls come from columns; Python reads only the lines that tell more."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import itemgetter

import numpy as np

from tercet.arrays import changes
from tercet.batch import MAX_TASKS, PID_BITS, PID_MASK, Batch, Close, Open, Seen
from tercet.sources.inputs import split_number
from tercet.sources.strace import grammar
from tercet.sources.strace.clock import Clock
from tercet.sources.strace.grammar import CALL, CONTINUED, ENDED, JUNK, RESULT, RESUME, Columns
from tercet.sources.strace.lifecycle import Lifecycle
from tercet.sources.strace.mixed import Attribution
from tercet.sources.strace.scripts import CutScripts
from tercet.sources.text.lines import Lines
from tercet.sources.text.reader import LogReader, before
from tercet.syscalls.calls import call_id

_PID_WAIT = 32768  # lines for which calls are held back until the first task on standard error shows its pid
_IS_SEQUEL = np.isin(np.arange(JUNK + 1), (RESUME, RESULT, ENDED))


def is_task_file(path: str, data: bytes, among_others: bool) -> bool:
    """Whether this is plainly what -ff writes for one task: lines with no pid, and no output among them."""
    first = grammar.PREFIX.pattern.match(data)
    if first is None or first["pid"] or (split_number(path)[1] or 0) <= 1:
        return False
    mixed = not among_others and (b"[pid " in data or b"\n)" in data)
    return not mixed and data.endswith(b"\n") and not data.endswith((b"\n\n", b"\r\n"))


@dataclass
class StraceReader(LogReader):
    origin: int = 0
    attribution: Attribution = field(default_factory=Attribution)
    lifecycle: Lifecycle = field(default_factory=Lifecycle)
    clock: Clock = field(default_factory=Clock)
    unfinished: set[int] = field(default_factory=set)  # tasks whose last call is yet to be resumed

    def __post_init__(self) -> None:
        super().__post_init__()
        self._scripts = CutScripts()
        self._joined: list[tuple[int, str]] = []  # the first line of each file that is being read

    def begin(self, path: str) -> None:
        super().begin(path)
        self.origin = self.origin or self.origins.new()
        self._marks.append(Open(before(self.splitter.count), self.origin, "thread", path))
        pid = split_number(path)[1]
        if pid and pid > 1:
            self.attribution = Attribution({pid: pid}, self.attribution.stand_ins)

    def feed_task_files(self, files: Sequence[tuple[str, bytes]]) -> Iterator[Batch]:
        """Many whole files for which `is_task_file` holds, read as the one log that -f would have written."""
        self.begin(files[0][0])
        line = self.splitter.count
        parts: list[bytes] = []
        for path, data in files:
            self._marks.append(Open(before(line), self.origin, "thread", path))
            self._joined.append((line, path))
            parts += (pid := b"%d " % (split_number(path)[1] or 0)), data[:-1].replace(b"\n", b"\n" + pid), b"\n"
            line += data.count(b"\n")
        yield from self.feed(b"".join(parts))
        self._joined.clear()

    def _cannot_read(self, line: int, count: int = 1) -> None:
        if self._joined:
            self.file_start, self.path = self._joined[bisect_right(self._joined, line, key=itemgetter(0)) - 1]
        super()._cannot_read(line, count)

    def _waiting_since(self) -> int | None:
        lifecycle, first_line, now = self.lifecycle, self.attribution.first_line, self.splitter.count
        since = [call.line for call in lifecycle.pending.values() if lifecycle.is_held(call.line, now)]
        since += [mark.at // 2 for mark in self._scripts.waiting.values()]
        if 0 in self.attribution.live and lifecycle.is_held(first_line, now, _PID_WAIT):
            since.append(first_line)
        return min(since, default=None)

    def _stop_waiting(self) -> None:
        self.lifecycle.released = self.splitter.count
        self._scripts.waiting.clear()

    def _end(self) -> None:
        self._marks.append(Close(before(self.splitter.count), self.origin))

    def _read(self, lines: Lines) -> None:
        columns = grammar.parse(lines)
        findings = self.attribution.settle(lines, columns)
        if findings.unread:
            self._cannot_read(lines.first + findings.unread[0], len(findings.unread))
        for first_line, line, task, pid in findings.named:
            at = before(first_line if self.lifecycle.is_held(first_line, line, _PID_WAIT) else line)
            self._marks.append(Seen(at, self.origin << PID_BITS | task, None, pid=pid))
        columns.task |= self.origin << PID_BITS
        time = self.clock.read(columns.matches, columns.kind < CONTINUED)
        earlier = len(self._marks)
        self.lifecycle.read(lines, columns, time, self._marks)
        self._scripts.read(lines, columns, self._marks[earlier:])
        counted = grammar.IS_CALL.take(columns.kind)
        counted[self._resumed_without_start(lines, columns)] = True
        rows = np.flatnonzero(counted)
        self._hold(rows + lines.first, columns.task.take(rows), columns.call.take(rows), time.take(rows))

    def _resumed_without_start(self, lines: Lines, columns: Columns) -> list[int]:
        """Pair each resumed line with its task's line before it, among those that break off, resume or end."""
        kind = columns.kind
        rows = np.flatnonzero(columns.unfinished | (kind != CALL))
        rows = rows[np.where(columns.unfinished.take(rows), kind.take(rows) != JUNK, _IS_SEQUEL.take(kind.take(rows)))]
        if not len(rows):
            return []
        rows = np.sort((columns.task.take(rows) & PID_MASK) << 32 | rows) & 0xFFFFFFFF
        task, opens = columns.task.take(rows), columns.unfinished.take(rows)
        firsts = np.flatnonzero(changes(task))
        tasks, left_open = task.take(firsts).tolist(), opens.take(np.append(firsts[1:], len(rows)) - 1)
        was_open = np.concatenate((opens[-1:], opens[:-1]))
        was_open[firsts] = [each in self.unfinished for each in tasks]
        if len(self.unfinished) > 4 * MAX_TASKS:
            self.unfinished.clear()
        self.unfinished.difference_update(tasks)
        self.unfinished.update(compress(tasks, left_open.tolist()))
        orphans: list[int] = rows[(kind.take(rows) == RESUME) & ~was_open].tolist()
        for row in orphans:
            columns.call[row] = call_id(grammar.name(lines.text.raw[columns.body[row] : lines.ends[row]]))
        return orphans
