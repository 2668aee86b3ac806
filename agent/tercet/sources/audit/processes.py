"""Forks, execs and exits, inferred from the pid, parent and executable on each SYSCALL record."""

from collections import OrderedDict
from dataclasses import dataclass, field

from tercet.batch import MAX_TASKS, NO_TIME, PID_MASK, SECOND, Exec, Exit, Fork, Mark, Seen
from tercet.programs import Program, is_interpreter
from tercet.sources.text.reader import after, before

_REMEMBERED = MAX_TASKS - 256  # so that the pipeline never forgets a task that is remembered here
_INIT = 1


@dataclass(slots=True)
class Known:
    ppid: int
    exe: str
    since: int


@dataclass(slots=True)
class Processes:
    known: OrderedDict[int, Known] = field(default_factory=OrderedDict)

    def knows(self, task: int, ppid: int, exe: str) -> bool:
        """Whether a record of an ordinary call tells nothing new."""
        known = self.known.get(task)
        if known is None or known.ppid != ppid or known.exe != exe:
            return False
        self.known.move_to_end(task)
        return True

    def record(
        self, marks: list[Mark], line: int, task: int, ppid: int, exe: str, time: int, execs: bool
    ) -> Exec | Seen | None:
        """Take in a record that may tell something new. `execs` is for a successful execve.

        Returns a mark whose program the event's other records may name better.
        """
        parent_key = task & ~PID_MASK | ppid
        known = self.known.get(task)
        if known and not self._is_same(task, known, ppid, exe, execs):
            marks.append(Exit(before(line), task))
            known = None
        unnamed: Exec | Seen | None = None
        if known is None:
            known = self._remember(marks, line, task, Known(ppid, exe, time))
            parent = self.known.get(parent_key)
            if parent and (execs or parent.exe == exe):
                self.known.move_to_end(parent_key)
                marks.append(Fork(before(line), task, parent_key, False, time))
            else:
                seen = Seen(before(line), task, Program(exe) if exe and not execs else None, parent_key if ppid else 0)
                marks.append(seen)
                unnamed = seen if is_interpreter(exe) else None
        self.known.move_to_end(task)
        known.ppid = ppid
        if execs:
            known.exe = exe
            unnamed = Exec(after(line), task, Program(exe), time)
            marks.append(unnamed)
        return unnamed

    def forked(self, marks: list[Mark], line: int, task: int, child_pid: int, time: int) -> None:
        """A fork's stamp is from before its child existed, so an older process with that pid died unseen."""
        child = task & ~PID_MASK | child_pid
        known = self.known.get(child)
        if known and NO_TIME < known.since < time - SECOND and task in self.known:
            self.known[child] = Known(task & PID_MASK, self.known[task].exe, time)
            marks += Exit(before(line), child), Fork(before(line), child, task, False, time)

    def exited(self, marks: list[Mark], line: int, task: int) -> None:
        self.known.pop(task, None)
        marks.append(Exit(after(line), task))

    def _is_same(self, task: int, known: Known, ppid: int, exe: str, execs: bool) -> bool:
        if exe and exe != known.exe and not execs:
            return False
        orphaned = ppid == _INIT or (not execs and (task & ~PID_MASK | known.ppid) not in self.known)
        return ppid == known.ppid or orphaned

    def _remember(self, marks: list[Mark], line: int, task: int, known: Known) -> Known:
        if len(self.known) >= _REMEMBERED:
            marks.append(Exit(before(line), self.known.popitem(last=False)[0], evicted=True))
        self.known[task] = known
        return known
