"""Follows tasks through their marks, and regroups each batch into runs."""

from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tercet.arrays import Calls, Ints
from tercet.batch import (
    MAX_TASKS,
    NAMELESS,
    NO_TIME,
    PID_BITS,
    PID_MASK,
    Batch,
    Close,
    Exec,
    Exit,
    Fork,
    Gap,
    Mark,
    Open,
    Seen,
    Trace,
)
from tercet.programs import Program
from tercet.syscalls.calls import TOKEN_OF
from tercet.syscalls.vocabulary import token_flags
from tercet.windows.grouping import group
from tercet.windows.runs import Runs, Start
from tercet.windows.tasks import (
    BRANCH,
    GOES_ON,
    MAX_LINEAGE,
    NEVER,
    PROGRAM,
    SAME_PHASE,
    SEQUENCE,
    STARTUP,
    STEADY,
    Coverage,
    Image,
    Origin,
    Process,
    Task,
)

EVICTED = "too many live tasks"
_MAX_COVERAGES = 4096
_ROW, _CLOSES = 9, 7
# Nobody audits these for their own sake, so a log that has one of them has every call of that program.
_IS_ROUTINE = token_flags(
    "brk munmap madvise futex poll select epoll_wait nanosleep sched_yield sigaction sigprocmask getpid gettid getuid"
    " geteuid wait clock_gettime gettimeofday set_robust_list stat"
)


@dataclass
class Tracker:
    position: int = 0
    tasks: OrderedDict[int, Task] = field(default_factory=OrderedDict)  # the one quiet for longest first
    origins: dict[int, Origin] = field(default_factory=dict)
    processes: int = 0
    runs: int = 0
    starts: int = 0
    free_slots: list[int] = field(default_factory=list)
    last_time: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # by slot
    lost: Counter[str] = field(default_factory=Counter)  # by cause
    partial: Counter[str] = field(default_factory=Counter)  # calls of programs that closed origins only sampled

    def take(self, batch: Batch) -> Runs:
        order, bounds = group(batch)
        calls = batch.call.take(order)
        self._tokens = TOKEN_OF.take(calls)
        self._order = order
        self._routine = b""  # a flag for each call, once it is needed
        self._starts: list[Start] = []
        # End to end, a row for each run: task, process, key, id, slot, phase, opens, closes, closed at.
        self._rows: list[Any] = [GOES_ON] * (_ROW * (len(bounds) - 1))
        self._empty_rows: list[Any] = []

        firsts = order[bounds[:-1]]
        by_time = np.argsort(firsts, kind="stable")
        firsts = firsts[by_time]
        times = np.full(len(firsts), NO_TIME, np.int64) if batch.time is None else batch.time[firsts]
        marks_before = np.searchsorted([mark.at for mark in batch.marks], firsts, "right")
        columns = (by_time, batch.task[firsts], times, marks_before, bounds[by_time], bounds[by_time + 1])
        done, tasks, rows, first_run = 0, self.tasks, self._rows, self.runs
        for run, key, time, marks, low, high in zip(*(column.tolist() for column in columns), strict=True):
            while done < marks:
                mark = batch.marks[done]
                _HANDLERS[type(mark)](self, mark)
                done += 1
            task = tasks.get(key)
            if task is None:
                task = self._add(key, self._process(key, self._image(key, None)), order.item(low))
            else:
                tasks.move_to_end(key)
            process = task.process
            if task.opens == SEQUENCE:
                process.origin.unbroken[key] = None
                if process.born == NO_TIME:
                    process.born = time
            rows[_ROW * run : _ROW * run + _CLOSES] = task, process, key, task.id, task.slot, task.phase, task.opens
            task.phase, task.opens, task.run = SAME_PHASE, GOES_ON, first_run + run
            if (coverage := process.image.coverage) and coverage.since > self.position:
                self._judge_coverage(coverage, low, high)
        for mark in batch.marks[done:]:
            _HANDLERS[type(mark)](self, mark)
        return self._runs(batch, calls, bounds)

    def sampled_programs(self) -> Counter[str]:
        """Programs of which only selected calls have been seen, with how many."""
        sampled = self.partial.copy()
        for origin in self.origins.values():
            sampled.update(_sampled(origin))
        return sampled

    def _runs(self, batch: Batch, calls: Calls, bounds: Ints) -> Runs:
        rows, empty = self._empty_rows + self._rows, len(self._empty_rows) // _ROW
        tasks, processes, *numbers = (rows[column::_ROW] for column in range(_ROW))
        keys, ids, slots, phases, opens, closes, closed_at = np.array(numbers, np.int64)
        ends = NO_TIME if batch.time is None else batch.time[self._order[bounds[1:] - 1]]
        last_time = self.last_time[slots]
        last_time[empty:] = ends
        going = np.flatnonzero(closes < SEQUENCE)
        self.last_time[slots[going]] = last_time[going]
        lengths = np.concatenate((np.zeros(empty, np.int64), np.diff(bounds)))
        runs = Runs(
            self.position, calls, self._tokens, self._order, batch.time, self._starts,
            tasks, processes, keys, ids, lengths, slots, phases, opens, closes, closed_at, last_time,
        )  # fmt: skip
        self.position += len(batch)
        self.runs += len(tasks)
        self.starts += len(self._starts)
        del self._rows, self._empty_rows, self._order, self._tokens, self._starts, self._routine
        return runs

    def _judge_coverage(self, coverage: Coverage, low: int, high: int) -> None:
        coverage.calls += high - low
        self._routine = self._routine or _IS_ROUTINE.take(self._tokens).tobytes()
        if (first := self._routine.find(1, low, high)) >= 0:
            coverage.since = min(coverage.since, self.position + self._order.item(first))

    def _exit(self, mark: Exit) -> None:
        self._remove(mark.task, mark.at, mark.evicted)

    def _trace(self, mark: Trace) -> None:
        image = self._origin(mark.task >> PID_BITS).trace_image
        self._add(mark.task, self._process(mark.task, image, mark.path), mark.at)

    def _gap(self, mark: Gap) -> None:
        self.lost[mark.cause] += mark.lost
        for key in [mark.task] if mark.task else list(self._origin(mark.origin).unbroken):
            if key in self.tasks:
                self._close(key, self.tasks[key], SEQUENCE, mark.at)

    def _open(self, mark: Open) -> None:
        origin = self._origin(mark.origin)
        origin.scope, origin.path, origin.host, origin.selective = mark.scope, mark.path, mark.host, mark.selective

    def _close_origin(self, mark: Close) -> None:
        for key in sorted(self._origin(mark.origin).tasks):
            self._remove(key, mark.at)
        if len(self.partial) < _MAX_COVERAGES:
            self.partial.update(_sampled(self.origins[mark.origin]))
        del self.origins[mark.origin]

    def _origin(self, number: int) -> Origin:
        return self.origins.get(number) or self.origins.setdefault(number, Origin())

    def _image(self, key: int, program: Program | None, unit: str = "") -> Image:
        origin = self._origin(key >> PID_BITS)
        if not origin.selective:
            return Image(program, None, unit)
        name = program.executable if program else ""
        coverage = origin.coverage.get(name) or Coverage()
        if len(origin.coverage) < _MAX_COVERAGES:
            origin.coverage[name] = coverage
        return Image(program, coverage, unit)

    def _process(self, key: int, image: Image, path: str = "", parent_key: int = 0, born: int = NO_TIME) -> Process:
        self.processes += 1
        origin = self._origin(key >> PID_BITS)
        process = Process(self.processes, origin, image, path or origin.path, _id(key), born, _id(parent_key))
        if parent_key and (parent := self.tasks.get(parent_key)):
            process.parent_pid, process.parent_program = parent.process.pid, parent.process.image.program
            process.lineage = (parent.process.number, *parent.process.lineage[: MAX_LINEAGE - 1])
        return process

    def _add(self, key: int, process: Process, at: int, phase: int = STEADY) -> Task:
        if key in self.tasks:
            self._remove(key, at)
        elif len(self.tasks) >= MAX_TASKS:
            self._remove(next(iter(self.tasks)), at, evicted=True)
        if not self.free_slots:
            self.free_slots += range(len(self.last_time) + 255, len(self.last_time) - 1, -1)
            self.last_time = np.pad(self.last_time, (0, 256))
        task = self.tasks[key] = Task(process, self.free_slots.pop(), _id(key), phase)
        process.origin.tasks.add(key)
        return task

    def _remove(self, key: int, at: int, evicted: bool = False) -> None:
        if task := self.tasks.pop(key, None):
            coverage = task.process.image.coverage
            if evicted and task.opens != SEQUENCE and (coverage is None or coverage.since < NEVER):
                self.lost[EVICTED] += 1
            self._close(key, task, SEQUENCE, at)
            task.process.origin.tasks.discard(key)
            self.free_slots.append(task.slot)

    def _close(self, key: int, task: Task, level: int, at: int) -> None:
        if task.opens < level:
            if task.run >= self.runs:
                closes = _ROW * (task.run - self.runs) + _CLOSES
                self._rows[closes : closes + 2] = level, self.position + at
            elif task.opens == PROGRAM and self._empty_rows and self._empty_rows[-_ROW] is task:
                self._empty_rows[-2] = level
            else:
                row = [task, task.process, key, task.id, task.slot, SAME_PHASE, task.opens, level, self.position + at]
                self._empty_rows += row
            task.opens = level
        if level == SEQUENCE:
            task.process.origin.unbroken.pop(key, None)

    def _fork(self, mark: Fork) -> None:
        parent = self.tasks.get(mark.parent)
        early = self.tasks.get(mark.task)
        if parent and mark.thread:
            process = parent.process
        else:
            image = parent.process.image if parent else self._image(mark.task, None)
            process = self._process(mark.task, image, "", mark.parent, mark.time)
        phase = STEADY if mark.thread else BRANCH
        if early is None or not _arrived_early(early.process, mark):
            self._add(mark.task, process, mark.at, phase)
        elif early.process.image.program is None:
            self._become(mark.task, early, process, mark.at, phase)
        else:
            return
        if parent and not mark.thread:
            self.tasks[mark.task].acts_for = parent.process

    def _exec(self, mark: Exec) -> None:
        if mark.thread and mark.thread != mark.task:
            self._remove(mark.thread, mark.at)
        task = self._task(mark.task, mark.at)
        before = task.process
        owner: Process | None = task.acts_for or before
        if before.image.program is None:
            owner = None
        elif before.image.program.is_go_between:
            owner = before.image.owner
        image = self._image(mark.task, mark.program, mark.unit or before.image.unit)
        image.owner = owner if mark.program.is_go_between else None
        image.started = mark.time
        process = Process(
            before.number, before.origin, image, before.origin.path, before.pid, before.born,
            before.parent_pid, before.parent_program, before.lineage,
        )  # fmt: skip
        self._become(mark.task, task, process, mark.at, STARTUP)
        self._starts.append(Start(self.position + mark.at, mark.time, process, owner))

    def _correct(self, mark: Seen) -> None:
        task, leader = self.tasks.get(mark.task), self.tasks.get(mark.process)
        if task is None or (mark.program and mark.program != task.process.image.program):
            if leader and leader.process.image.program == mark.program:
                process = leader.process
            else:
                image = self._image(mark.task, mark.program, mark.unit)
                process = self._process(mark.process or mark.task, image, "", mark.parent)
            if task is None:
                task = self._add(mark.task, process, mark.at)
            else:
                self._become(mark.task, task, process, mark.at, STEADY)
        elif mark.unit and mark.unit != task.process.image.unit:
            task.process = replace(task.process, image=replace(task.process.image, unit=mark.unit))
        if mark.pid:
            task.id = task.process.pid = mark.pid
        if mark.complete and (coverage := task.process.image.coverage):
            coverage.since = min(coverage.since, self.position + mark.at)

    def _task(self, key: int, at: int) -> Task:
        return self.tasks.get(key) or self._add(key, self._process(key, self._image(key, None)), at)

    def _become(self, key: int, task: Task, process: Process, at: int, phase: int) -> None:
        self._close(key, task, PROGRAM, at)
        task.process, task.phase, task.acts_for = process, phase, None


_HANDLERS: dict[type[Mark], Callable[[Tracker, Any], None]] = {
    Open: Tracker._open, Close: Tracker._close_origin, Gap: Tracker._gap, Trace: Tracker._trace,
    Fork: Tracker._fork, Seen: Tracker._correct, Exec: Tracker._exec, Exit: Tracker._exit,
}  # fmt: skip


def _arrived_early(process: Process, fork: Fork) -> bool:
    """Whether a task that exists already is this fork's child, rather than a dead one whose pid is reused."""
    return not process.parent_pid and not process.lineage and process.born >= fork.time


def _id(key: int) -> int:
    return key & PID_MASK if key & PID_MASK < NAMELESS else 0


def _sampled(origin: Origin) -> dict[str, int]:
    return {name: seen.calls for name, seen in origin.coverage.items() if seen.since == NEVER and seen.calls}
