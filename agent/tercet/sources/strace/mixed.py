"""Whose line is it? Only `-f -o` writes a pid on every line, and nothing but calls.

On standard error strace labels a line only while it is tracing more than one task, and the program's output lands in
the middle of lines. The meaning of each line is given one by one in `_Pass.read`; columns find the lines that can
change nothing, so that those are skipped.
"""

import re
from dataclasses import dataclass, field

import numpy as np

from tercet.arrays import Ints, changes
from tercet.batch import MAX_TASKS, NAMELESS, PID_MASK
from tercet.sources.strace import grammar
from tercet.sources.strace.grammar import (
    CALL,
    CONTINUED,
    DOUBTFUL,
    ENDED,
    EXEC,
    EXIT,
    FORK,
    IGNORED,
    JUNK,
    RESULT,
    RESUME,
    SUPERSEDED,
    WRITE,
    Columns,
)
from tercet.sources.text.lines import Lines
from tercet.syscalls.calls import call_id

_END_OF_WRITE = re.compile(rb"\) += (\d{1,10})(?: <[\d.]+>)?$")


@dataclass(slots=True)
class Findings:
    unread: list[int] = field(default_factory=list)  # rows
    named: list[tuple[int, int, int, int]] = field(default_factory=list)  # first line, this line, stand-in, pid


@dataclass(slots=True)
class Attribution:
    """Task ids are pids, except for a first task, whose pid shows late if at all: it gets a stand-in."""

    live: dict[int, int] = field(default_factory=dict)  # pid to task id, oldest first; 0 for a pid not yet shown
    stand_ins: int = 0
    first_line: int = 0  # of the unnamed task
    children: set[int] = field(default_factory=set)  # pids that a fork returned, while a task is unnamed
    last_child: int = 0
    forking: set[int] = field(default_factory=set)
    announces: bool = False  # strace tells of each new task
    broken_off: int = 0  # the task of the last call, if its line ended before the call did
    written: int = 0
    output_left: int = 0  # bytes of that write which are still to come

    def settle(self, lines: Lines, columns: Columns) -> Findings:
        """Give each line its task, and its true kind."""
        return _Pass(self, lines, columns).run()

    def sole(self, line: int, kind: int) -> int:
        """The task that a line without a label belongs to."""
        if not self.live:
            if kind == ENDED:
                return 0  # its exit call was read already
            if self.last_child and kind != EXEC:
                self.live[self.last_child] = self.last_child
            else:
                self.live[0] = NAMELESS + self.stand_ins % (PID_MASK - NAMELESS)
                self.stand_ins += 1
                self.first_line, self.last_child, self.children, self.forking = line, 0, set(), set()
        return next(iter(self.live.values()))

    def is_first(self, pid: int, kind: int) -> bool:
        """Whether a pid that is new in a label is the unnamed task's. A child can run before its fork returns."""
        may_be = self.announces or not self.forking or kind in (RESUME, RESULT)
        return may_be and 0 in self.live and pid not in self.children

    def add(self, pid: int) -> None:
        if len(self.live) < MAX_TASKS:
            self.live.setdefault(pid, pid)

    def remove(self, pid: int) -> bool:
        if self.last_child == pid:
            self.last_child = 0
        self.forking.discard(self.live.get(pid, pid))
        return self.live.pop(pid, None) is not None

    def follow_fork(self, task: int, text: bytes) -> None:
        child = grammar.result(text)
        if child is None:
            if len(self.forking) < MAX_TASKS:
                self.forking.add(task)
            return
        self.forking.discard(task)
        if child > 0:
            self.last_child = child
            if 0 in self.live and len(self.children) < MAX_TASKS:
                self.children.add(child)


class _Pass:
    def __init__(self, state: Attribution, lines: Lines, columns: Columns) -> None:
        self.state, self.lines, self.columns = state, lines, columns
        self.findings = Findings()
        self.done = -1  # the last row that was read
        self.skipping = True  # until something happens that the columns did not foresee
        self.has_pid = columns.matches.has("pid") & (columns.task > 0)

    def run(self) -> Findings:
        kind, count = self.columns.kind, len(self.lines)
        order = np.flatnonzero(~self.has_pid & (kind != IGNORED) & (kind != JUNK))
        self.settled = kind >= DOUBTFUL
        if len(order):
            order = self._find_telling(order)
        for telling in [*np.flatnonzero(self.settled).tolist(), count]:
            while (self.state.output_left or not self.skipping) and self.done + 1 < telling:
                self.read(self.done + 1)
            if telling < count:
                self.read(telling)
        self._catch_up(count)
        if len(order):
            latest = np.maximum.accumulate(np.arange(len(order)) * self.settled.take(order))
            self.columns.task[order] = self.columns.task.take(order.take(latest))
        return self.findings

    def _find_telling(self, rows: Ints) -> Ints:
        """Order the rows so that each that can be skipped follows one of the same task, and flag the others."""
        columns, telling = self.columns, self.settled
        kind = columns.kind.take(rows)
        telling[rows[kind >= FORK]] = True
        writes = rows[kind == WRITE]
        if len(writes):
            telling[writes] = grammar.may_hold_output(self.lines.text, columns.body[writes], self.lines.ends[writes])
        group = columns.task.take(rows)
        if group.any():
            packed = np.sort((np.cumsum(changes(group == 0), dtype=np.int64) << 27 | group) << 18 | rows)
            rows, group = packed & (1 << 18) - 1, packed >> 18
        telling[rows[changes(group) | np.roll(telling.take(rows), 1)]] = True
        return rows

    def read(self, row: int) -> None:
        state, columns = self.state, self.columns
        kind, pid = columns.kind.item(row), columns.task.item(row)
        if kind >= DOUBTFUL:
            self._catch_up(row)
        self.done = row
        self.settled[row] = True
        body = self.lines.text.raw[columns.body.item(row) : self.lines.ends.item(row)]
        if state.output_left and (kind == JUNK or not pid or self.has_pid[row]):
            self.skipping &= kind in (IGNORED, DOUBTFUL, JUNK)
            self._read_output(row)
            return
        state.output_left = 0
        if kind == DOUBTFUL:
            believed = columns.unfinished[row] or body.startswith(b"syscall_") or grammar.has_result(body)
            columns.kind[row] = kind = CALL if believed else JUNK
            columns.call[row] = call_id(grammar.name(body)) if believed else 0
        if kind == JUNK:
            self._read_junk(row)
        elif kind != IGNORED:
            columns.task[row] = task = pid if self.has_pid[row] else self._follow(row, pid, kind, body)
            state.broken_off = task if self._breaks_off(row, kind, body) else 0
            if kind == WRITE and not self.has_pid[row] and (output := grammar.output(body)):
                state.written, state.output_left, state.broken_off = output[0], max(output[1], 0), task
                self._end_write(row, body)

    def _follow(self, row: int, pid: int, kind: int, body: bytes) -> int:
        """The task of a line of standard error, and what the line does to the live tasks."""
        state, line = self.state, self.lines.first + row
        if pid and pid not in state.live and kind != ENDED:
            if state.is_first(pid, kind):
                state.live = {pid: state.live.pop(0)} | state.live
                self.findings.named.append((state.first_line, line, state.live[pid], pid))
            state.add(pid)
        task = state.live.get(pid, pid) if pid else state.sole(line, kind)
        if kind in (EXIT, ENDED):
            state.remove(pid or next(iter(state.live), 0))
        elif kind == FORK or (kind == RESULT and task in state.forking):
            state.follow_fork(task, body)
        elif kind == SUPERSEDED and (caller := grammar.SUPERSEDER.search(body)):
            self.skipping &= not state.remove(int(caller[1]))
        self._read_notice(body)
        return task

    def _breaks_off(self, row: int, kind: int, text: bytes) -> bool:
        return kind not in (ENDED, SUPERSEDED) and not self.columns.unfinished[row] and not grammar.has_result(text)

    def _catch_up(self, row: int) -> None:
        """Read the last call before `row` if it was skipped: what comes next may be the rest of it."""
        before = row - 1
        while before > self.done and self.columns.kind[before] == IGNORED:
            before -= 1
        if before > self.done:
            self.read(before)

    def _read_output(self, row: int) -> None:
        text = self.lines[row]
        self.columns.kind[row], self.columns.task[row] = CONTINUED, self.state.broken_off
        self.state.output_left = max(self.state.output_left - len(text) - 1, 0)
        self._end_write(row, text)

    def _end_write(self, row: int, text: bytes) -> None:
        """A terminal or an editor may have changed the output's length, so the call's own end counts as well."""
        end = _END_OF_WRITE.search(text, max(len(text) - 80, 0))
        if self.columns.unfinished[row] or (end and (end.start() == 0 or int(end[1]) == self.state.written)):
            self.state.output_left = self.state.broken_off = 0

    def _read_junk(self, row: int) -> None:
        state, text = self.state, self.lines[row]
        noticed = self._read_notice(text)
        if task := state.broken_off:
            self.columns.kind[row], self.columns.task[row] = CONTINUED, task
            if task in state.forking:
                state.follow_fork(task, text)
            state.broken_off = task if self._breaks_off(row, CONTINUED, text) else 0
        elif not noticed and not grammar.CHATTER.match(text):
            self.findings.unread.append(row)

    def _read_notice(self, text: bytes) -> bool:
        notice = grammar.NOTICE.search(text, max(len(text) - 64, 0))
        if notice is None or not int(notice[1]):
            return False
        if notice[2] == b"attached":
            self.state.announces = True
            self.state.add(int(notice[1]))
        else:
            self.skipping &= not self.state.remove(int(notice[1]))
        return True
