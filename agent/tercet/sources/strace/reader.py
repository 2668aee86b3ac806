"""Calls come from columns. Only the lines that start or end something, or fit no pattern, are read one by one."""

import re
from dataclasses import dataclass, field

import numpy as np

from tercet.arrays import Flags, Ints, changes, representatives
from tercet.batch import EPOCH_FLOOR, NO_TIME, PID_BITS, PID_MASK, SECOND, Close, Exec, Exit, Fork, Open, Seen
from tercet.programs import Program
from tercet.sources.inputs import split_number
from tercet.sources.strace import grammar
from tercet.sources.strace.grammar import CALL, DOUBTFUL, ENDED, EXEC, EXIT, FORK, IGNORED, JUNK, RESULT, RESUME, WRITE
from tercet.sources.strace.labels import Labels
from tercet.sources.text.lines import Lines
from tercet.sources.text.reader import LogReader
from tercet.syscalls.calls import call_id

_RESULT_WAIT = 8192  # lines for which calls are held back until a fork or an execve shows its result
_PID_WAIT = 65536  # the same, until the first task on standard error shows its pid
_MAX_OPEN = 65536
_DAY = 86400 * SECOND
_LABEL = re.compile(rb"\[pid +\d+[\]<]")


@dataclass(slots=True)
class Pending:
    """A fork or, with a program, an execve that has not returned yet."""

    line: int
    time: int
    program: Program | None = None
    thread: bool = False
    caller: int = 0


@dataclass
class StraceReader(LogReader):
    origin: int = 0
    labels: Labels = field(default_factory=Labels)
    pending: dict[int, Pending] = field(default_factory=dict)
    unfinished: set[int] = field(default_factory=set)  # tasks whose last call is yet to be resumed
    released: int = 0  # no mark can go before this line any more
    first_line: int = 0  # of the unnamed first task
    last_time: int = NO_TIME
    days: int = 0
    last_caller: int = 0  # the task of the last call, if its line broke off before the result
    output_left: int = 0

    def begin(self, path: str) -> None:
        super().begin(path)
        self.origin = self.origin or self.origins.new()
        self._marks.append(Open(self.splitter.count, self.origin, "thread", path))
        pid = split_number(path)[1]
        if pid and pid > 1:
            self.labels = Labels({pid: pid}, stand_ins=self.labels.stand_ins)
            self.last_time, self.days, self.last_caller = NO_TIME, 0, 0

    def _waiting_since(self) -> int | None:
        since = [call.line for call in self.pending.values() if self._still_held(call.line, self.splitter.count)]
        if 0 in self.labels.live and self._still_held(self.first_line, self.splitter.count, _PID_WAIT):
            since.append(self.first_line)
        return min(since, default=None)

    def _still_held(self, line: int, now: int, wait: int = _RESULT_WAIT) -> bool:
        return line >= self.released and now - line <= wait

    def _stop_waiting(self) -> None:
        self.released = self.splitter.count

    def _end(self) -> None:
        self._marks.append(Close(self.splitter.count, self.origin))

    def _read(self, lines: Lines) -> None:
        columns = grammar.parse(lines.text, lines.starts, lines.ends)
        if moved := self._starts_behind_output(lines, columns):
            lines.starts[list(moved)] = list(moved.values())
            columns = grammar.parse(lines.text, lines.starts, lines.ends)
        self._lines, self._columns = lines, columns
        self._task = columns.label | self.origin << PID_BITS
        self._time = self._on_one_clock(*grammar.times(columns.matches))
        self._opens = lines.text.holds(lines.ends - 4, b"...>")
        self._read_irregular_lines()
        counted = grammar.IS_CALL.take(columns.kind)
        counted[self._resumed_without_start()] = True
        rows = np.flatnonzero(counted)
        self._hold(rows + lines.first, self._task.take(rows), columns.call.take(rows), self._time.take(rows))
        del self._lines, self._columns

    def _starts_behind_output(self, lines: Lines, columns: grammar.Columns) -> dict[int, int]:
        """Output with no line break runs into the next label. Only standard error has such labels."""
        if not columns.matches.any("label") and not self.labels.follows_forks:
            return {}
        rows = np.flatnonzero((columns.kind == JUNK) & (columns.label == 0)).tolist()
        found = ((row, _LABEL.search(lines.text.raw, lines.starts[row], lines.ends[row])) for row in rows)
        return {row: label.start() for row, label in found if label}

    def _on_one_clock(self, time: Ints, relative: Flags | None) -> Ints:
        """Sum intervals, and carry times of day over midnight."""
        if relative is not None and relative.any():
            time[relative] = np.cumsum(time[relative]) + max(self.last_time, 0)
            self.last_time = int(time[relative][-1])
        elif self._columns.matches.any("hour"):
            rows = np.flatnonzero((time != NO_TIME) & (time < EPOCH_FLOOR))
            of_day = time[rows]
            days = self.days + np.cumsum(np.diff(of_day, prepend=self.last_time) < -_DAY // 2)
            time[rows] += days * _DAY
            self.last_time, self.days = int(of_day[-1]), int(days[-1])
        return time

    def _read_irregular_lines(self) -> None:
        lines, columns = self._lines, self._columns
        kind, label = columns.kind, columns.label
        irregular = kind >= FORK
        irregular[0] |= bool(self.last_caller or self.output_left)
        # Without a pid on every line, a change of label matters, and so does the program's own output.
        on_stderr = columns.matches.any("label")
        self._unlabelled = np.flatnonzero((label == 0) & (kind != IGNORED) & (kind != JUNK))
        self._labelled = np.flatnonzero(label) if len(self._unlabelled) else self._unlabelled
        if on_stderr or len(self._unlabelled):
            irregular[self._unlabelled[changes(np.searchsorted(self._labelled, self._unlabelled))]] = True
            writes = np.flatnonzero(kind == WRITE)
            descriptor, digits = lines.text.number_from(columns.body[writes] + len("write("))
            irregular[writes[(digits == 1) & (descriptor >= 1) & (descriptor <= 2)]] = True
        if on_stderr:
            backwards = label[::-1].view(np.uint64)
            irregular[::-1] |= (representatives(backwards) == np.arange(len(label))) & (backwards > 0)
            pid, first = next(iter(self.labels.live.items()), (0, 0))
            if pid and pid != first:
                self._relabel(0, pid, first)
        self._on_stderr, self._sole_until, self._done = on_stderr, 0, -1
        rows = np.flatnonzero(irregular)
        for row in rows.tolist():
            if row > self._done:
                self._read_from(row)
        if self._done < len(lines) - 1:
            self._note_open_call(len(lines))

    def _read_from(self, row: int) -> None:
        """Read one irregular line, and those after it for as long as they may be a write's output."""
        if row > self._done + 1 and self._columns.kind[row] == JUNK:
            self._note_open_call(row)
        while True:
            self._done = row
            self._read_line(row)
            row += 1
            if row == len(self._lines) or not (self.output_left or self._sole_until == row):
                return

    def _note_open_call(self, row: int) -> None:
        """Remember whether the regular line before `row` broke off."""
        before = row - 1
        broke_off = self._columns.kind[before] != IGNORED and not self._opens[before]
        self.last_caller = int(self._task[before]) if broke_off and grammar.result(self._lines[before]) is None else 0

    def _read_line(self, row: int) -> None:
        columns, line = self._columns, self._lines.first + row
        kind, pid = columns.kind.item(row), columns.label.item(row)
        body = self._lines.text.raw[columns.body.item(row) : self._lines.ends.item(row)]
        if self.output_left:
            self.output_left = max(self.output_left - len(self._lines[row]) - 1, 0)
            if self._on_stderr and pid and kind != JUNK:
                self.output_left = 0
            else:
                kind = JUNK
        if kind == DOUBTFUL:
            believed = pid or self._opens[row] or body.startswith(b"syscall_") or grammar.result(body) is not None
            columns.call[row] = call_id(grammar.name(body)) if believed else 0
            kind = CALL if believed else JUNK
        columns.kind[row] = kind
        if kind == JUNK:
            self._read_junk(row, line)
            return
        self.last_caller = 0
        if kind == IGNORED:
            self._sole_until += self._sole_until == row
            return
        if pid and self._on_stderr and kind != ENDED:
            self._note_label(row, pid, kind)
        elif not pid:
            self._give_to_sole_task(row, kind)
        task = self._task.item(row)
        if kind in (EXIT, ENDED):
            self._end_task(row, task)
            return
        if kind == FORK:
            self.pending[task] = Pending(line, self._time.item(row), thread=b"CLONE_THREAD" in body)
        elif kind == EXEC:
            self.pending[task] = Pending(line, self._time.item(row), grammar.program(body))
        elif kind == WRITE and (self._on_stderr or not pid):
            self.output_left = grammar.output_to_come(body)
        elif kind == RESULT and task not in self.pending:
            self._adopt_or_count(row, task, grammar.name(body))
        elif kind == grammar.SUPERSEDED:
            return
        self._read_ending(row, task, body)

    def _read_ending(self, row: int, task: int, text: bytes) -> None:
        """The end of a call's line, or of what continues it: a result, a break, or neither."""
        result = None if self.output_left or self._opens[row] else grammar.result(text)
        self.last_caller = task if result is None and not self._opens[row] else 0
        if result is None:
            self._read_notice(row, text)
        elif call := self.pending.pop(task, None):
            line = self._lines.first + row
            at = call.line + 1 if self._still_held(call.line, line) and not call.caller else line
            if call.program and result == 0:
                self._marks.append(Exec(at, task, call.program, call.time, thread=call.caller))
            elif not call.program and 0 < result <= PID_MASK:
                self.labels.forked(result)
                self._marks.append(Fork(at, self.origin << PID_BITS | result, task, call.thread, call.time))

    def _read_junk(self, row: int, line: int) -> None:
        text = self._lines[row]
        self._sole_until += self._sole_until == row
        if self.last_caller:
            self._task[row] = self.last_caller
            self._read_ending(row, self.last_caller, text)
            return
        self._opens[row] = False
        if not self._read_notice(row, text) and not grammar.CHATTER.match(text):
            self._cannot_read(line)

    def _read_notice(self, row: int, text: bytes) -> bool:
        notice = grammar.NOTICE.search(text, max(len(text) - 64, 0))
        if notice and int(notice[1]) <= PID_MASK:
            if notice[2] == b"attached":
                self.labels.appeared(int(notice[1]), may_be_first=False)
            else:
                self.labels.ended(int(notice[1]))
        return notice is not None

    def _note_label(self, row: int, pid: int, kind: int) -> None:
        # While the first task is inside a fork, only its child can start a call.
        forking = (self.origin << PID_BITS | self.labels.live.get(0, 0)) in self.pending
        if first := self.labels.appeared(pid, may_be_first=kind in (RESUME, RESULT) or not forking):
            line = self._lines.first + row
            at = self.first_line if self._still_held(self.first_line, line, _PID_WAIT) else line
            self._marks.append(Seen(at, self.origin << PID_BITS | first, None, pid=pid))
            self._relabel(row, pid, first)

    def _relabel(self, row: int, pid: int, task_id: int) -> None:
        self._task[row:][self._columns.label[row:] == pid] = self.origin << PID_BITS | task_id

    def _give_to_sole_task(self, row: int, kind: int) -> None:
        """Settle this unlabelled line and all up to the next labelled one."""
        if kind == ENDED and (not self.labels.live or self._sole_until == row):
            self._task[row] = 0  # the end of a task whose exit call was read already
            self._sole_until = row + 1
        elif row >= self._sole_until:
            unnamed = 0 in self.labels.live
            after = np.searchsorted(self._labelled, row)
            self._sole_until = self._labelled.item(after) if after < len(self._labelled) else len(self._lines)
            self._task[row : self._sole_until] = self.origin << PID_BITS | self.labels.sole()
            if not unnamed:
                self.first_line = self._lines.first + row

    def _end_task(self, row: int, task: int) -> None:
        if not task:
            return
        self._marks.append(Exit(self._lines.first + row + 1, task))
        self._opens[row] = False
        self.pending.pop(task, None)
        if self.labels.live:
            self.labels.ended(task & PID_MASK)
            if self._sole_until > row:
                self._sole_until = row + 1
            elif task & PID_MASK != (pid := self._columns.label.item(row)):
                self._relabel(row + 1, pid, pid)

    def _adopt_or_count(self, row: int, task: int, name: str) -> None:
        """A result with no start: an execve by another thread, which took over this id, or a log cut at its head."""
        callers = [caller for caller, call in self.pending.items() if call.program] if "execve" in name else []
        if not callers:
            self._columns.kind[row] = RESUME
            return
        before = self._lines[row - 1] if row else b""
        named = re.search(rb"by execve in pid (\d+)", before)
        caller = self.origin << PID_BITS | int(named[1]) if named else 0
        caller = caller if caller in callers else callers[-1]
        self.pending[task] = self.pending.pop(caller)
        self.pending[task].caller = caller
        self.labels.ended(caller & PID_MASK)

    def _resumed_without_start(self) -> list[int]:
        """Pair each resumed line with its task's line before it, among those that break off, resume or end."""
        kind = self._columns.kind
        rows = np.flatnonzero(self._opens | (kind == RESUME) | (kind == RESULT) | (kind == ENDED))
        if not len(rows):
            return []
        rows = np.sort((self._task[rows] & PID_MASK) << 32 | rows) & 0xFFFFFFFF
        task, opens = self._task[rows], self._opens[rows]
        first = changes(task)
        was_open = np.roll(opens, 1)
        was_open[first] = [each in self.unfinished for each in task[first].tolist()]
        last = np.roll(first, -1)
        if len(self.unfinished) > _MAX_OPEN:
            self.unfinished.clear()
        self.unfinished.difference_update(task[last & ~opens].tolist())
        self.unfinished.update(task[last & opens].tolist())
        orphans: list[int] = rows[(kind[rows] == RESUME) & ~was_open].tolist()
        for row in orphans:
            body = self._lines.text.raw[self._columns.body[row] : self._lines.ends[row]]
            self._columns.call[row] = call_id(grammar.name(body))
        return orphans
