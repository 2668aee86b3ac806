"""Forks, execs and exits, inferred from the pid, parent and executable on each SYSCALL record."""

from collections import OrderedDict
from dataclasses import dataclass, field

from tercet.batch import MAX_TASKS, NO_TIME, PID_MASK, SECOND, Exec, Exit, Fork, Mark, Seen
from tercet.programs import Program, identify, is_interpreter
from tercet.sources.text.reader import after, before

_REMEMBERED = MAX_TASKS - 256  # so that the pipeline never forgets a task that is remembered here
_INIT = 1


@dataclass(slots=True)
class Known:
    ppid: int
    exe: str
    since: int


@dataclass(slots=True)
class Companions:
    """What the other records of an event add to its SYSCALL record."""

    argv: list[str] = field(default_factory=list)
    invoked: str = ""
    build: str = ""
    title: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Naming:
    """A mark that is waiting for its event's other records, to learn the script."""

    mark: Exec | Seen
    exe: str

    def settle(self, companions: Companions) -> None:
        if isinstance(self.mark, Exec):
            self.mark.program = identify(companions.invoked, companions.argv, self.exe, companions.build)
        else:
            self.mark.program = identify("", companions.title, self.exe)


@dataclass(slots=True)
class Processes:
    known: OrderedDict[int, Known] = field(default_factory=OrderedDict)

    def record(
        self, marks: list[Mark], line: int, task: int, ppid: int, exe: str, time: int, execs: bool
    ) -> Naming | None:
        """Take in a record that may tell something new. `execs` is for a successful execve."""
        parent_key = task & ~PID_MASK | ppid
        known = self.known.get(task)
        if known and not self._is_same(task, known, ppid, exe, execs):
            marks.append(Exit(before(line), task))
            known = None
        naming = None
        if known is None:
            known = self._remember(marks, line, task, Known(ppid, exe, time))
            parent = self.known.get(parent_key)
            if parent and (execs or parent.exe == exe):
                self.known.move_to_end(parent_key)
                marks.append(Fork(before(line), task, parent_key, False, time))
            else:
                seen = Seen(before(line), task, Program(exe) if exe and not execs else None, parent_key if ppid else 0)
                marks.append(seen)
                naming = Naming(seen, exe) if is_interpreter(exe) else None
        self.known.move_to_end(task)
        known.ppid = ppid
        if execs:
            known.exe = exe
            started = Exec(after(line), task, Program(exe), time)
            marks.append(started)
            naming = Naming(started, exe)
        return naming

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
