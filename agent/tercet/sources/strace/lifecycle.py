"""Forks, execs and exits: marks from the few lines that start or end something."""

from dataclasses import dataclass, field

import numpy as np

from tercet.arrays import Ints
from tercet.batch import MAX_TASKS, PID_MASK, Exec, Exit, Fork, Mark
from tercet.programs import Program
from tercet.sources.strace import grammar
from tercet.sources.strace.grammar import ENDED, EXEC, EXIT, FORK, JUNK, RESULT, RESUME, SUPERSEDED, Columns
from tercet.sources.text.lines import Lines
from tercet.sources.text.reader import after, before

RESULT_WAIT = 8192  # lines for which calls are held back until a fork or an execve shows its result
_ENDINGS = (EXIT, ENDED)


@dataclass(slots=True)
class Pending:
    """A fork or, with a program, an execve that has not returned yet."""

    line: int
    time: int
    program: Program | None = None
    thread: bool = False
    caller: int = 0  # another thread made this execve


@dataclass(slots=True)
class Lifecycle:
    pending: dict[int, Pending] = field(default_factory=dict)  # oldest first
    exited: set[int] = field(default_factory=set)  # tasks whose exit call was read, but not yet their `+++` line
    released: int = 0  # no mark can go before this line any more

    def is_held(self, line: int, now: int, wait: int = RESULT_WAIT) -> bool:
        return line >= self.released and now - line <= wait

    def read(self, lines: Lines, columns: Columns, time: Ints, marks: list[Mark]) -> None:
        rows = np.flatnonzero(columns.kind >= FORK)
        raw, pending = lines.text.raw, self.pending
        wanted = (columns.kind, columns.task, time, columns.body, lines.ends)
        values = zip((rows + lines.first).tolist(), *(column.take(rows).tolist() for column in wanted), strict=True)
        for line, kind, task, now, start, end in values:
            if kind == ENDED and task in self.exited:
                self.exited.remove(task)
                pending.pop(task, None)
                continue
            if kind in _ENDINGS:
                self._end(line, kind, task, marks)
                continue
            if kind == JUNK:
                continue
            text = raw[start:end]
            if kind <= EXEC:
                pending.pop(task, None)
                if len(pending) >= MAX_TASKS:
                    del pending[next(iter(pending))]
                pending[task] = Pending(line, now, grammar.program(text) if kind == EXEC else None)
            elif kind == SUPERSEDED:
                named = grammar.SUPERSEDER.search(text)
                if not (named and self._adopt(task, task & ~PID_MASK | int(named[1]))) and len(pending) < MAX_TASKS:
                    pending[task] = Pending(line, now, grammar.UNKNOWN_PROGRAM)  # with -ff, the call is in another file
                continue
            elif kind == RESULT and task not in pending and not self._adopt_unannounced(task, text):
                columns.kind[line - lines.first] = RESUME  # of a call from before the log began
            if call := pending.get(task):
                self._go_on(line, task, call, text, marks)

    def _go_on(self, line: int, task: int, call: Pending, text: bytes, marks: list[Mark]) -> None:
        if call.program is None and not call.thread:
            call.thread = grammar.makes_thread(text)  # older versions show the flags only with the result
        result = grammar.result(text)
        if result is None:
            return
        del self.pending[task]
        at = after(call.line) if self.is_held(call.line, line) and not call.caller else before(line)
        if call.program is None and result > 0:
            child = task & ~PID_MASK | result
            self.exited.discard(child)
            marks.append(Fork(at, child, task, call.thread, call.time))
        elif call.program and result == 0:
            self.exited.discard(task)
            marks.append(Exec(at, task, call.program, call.time, "", call.caller))

    def _end(self, line: int, kind: int, task: int, marks: list[Mark]) -> None:
        self.pending.pop(task, None)
        if task & PID_MASK:
            marks.append(Exit(after(line), task))
        if kind == EXIT:
            if len(self.exited) >= MAX_TASKS:  # -qq writes no `+++` lines
                self.exited.clear()
            self.exited.add(task)

    def _adopt(self, task: int, caller: int) -> bool:
        """A thread that calls execve takes over the id of its leader."""
        call = self.pending.get(caller)
        if call is None or call.program is None or caller == task:
            return False
        call.caller = caller
        self.pending[task] = self.pending.pop(caller)
        return True

    def _adopt_unannounced(self, task: int, text: bytes) -> bool:
        return text.startswith(b"<... execve") and any(self._adopt(task, each) for each in list(self.pending)[:-9:-1])
