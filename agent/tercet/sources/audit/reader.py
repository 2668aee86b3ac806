"""One call for each SYSCALL record, in file order. A sequence is a process: the records have no thread id."""

import os
import re
from dataclasses import dataclass, field

import numpy as np

from tercet.arrays import Ints, changes
from tercet.batch import PID_BITS, PID_MASK, Close, Gap, Open, Seen
from tercet.errors import TercetError
from tercet.sources.audit import grammar
from tercet.sources.audit.grammar import AVC, DAEMON, EXECVE, JUNK, NOT_A_RECORD, PATH, PROCTITLE, SYSCALL
from tercet.sources.audit.processes import Companions, Naming, Processes
from tercet.sources.audit.serials import Serials
from tercet.sources.text.columns import first_true
from tercet.sources.text.lines import Lines
from tercet.sources.text.reader import LogReader, after, before
from tercet.sources.text.shapes import Matches
from tercet.syscalls.calls import TOKEN_OF
from tercet.syscalls.vocabulary import token_flags, tokens_named

RULE_KEY = "tercet"  # on the rules that `tercet audit-rules` prints, which record every call of a program
MAX_HOSTS = 4096
_COMPANION_LINES = 64  # how far from its SYSCALL record another record of the event is looked for
_CLONE, _EXECVE, _EXIT_GROUP = tokens_named("clone execve exit_group")
_IS_MILESTONE = token_flags("clone execve exit_group")
_SUCCESS = re.compile(rb' success="?yes"? exit=(\d{1,8}) ')
_OUR_KEY = re.compile(rb' key="?%s\b' % RULE_KEY.encode())
_FIRST_PATH = re.compile(rb" item=0 ")


@dataclass(slots=True)
class _Event:
    """One whose other records are awaited."""

    line: int
    origin: int
    serial: int
    naming: Naming
    companions: Companions = field(default_factory=Companions)


@dataclass
class AuditReader(LogReader):
    hosts: dict[str, int] = field(default_factory=dict)
    serials: dict[int, Serials] = field(default_factory=dict)
    processes: Processes = field(default_factory=Processes)
    searched: bool = False  # ausearch's output: it leaves events out on purpose

    def __post_init__(self) -> None:
        super().__post_init__()
        self._events: list[_Event] = []
        self._before: list[tuple[int, int, bytes]] = []  # kind, serial and text of the last lines of the chunk before

    def begin(self, path: str) -> None:
        super().begin(path)
        for host, origin in self.hosts.items():
            self._marks.append(Open(before(self.splitter.count), origin, "process", path, host, selective=True))

    def _waiting_since(self) -> int | None:
        holes = [serials.holes[0].line for serials in self.serials.values() if serials.holes]
        return min(holes + [event.line for event in self._events[:1]], default=None)

    def _stop_waiting(self) -> None:
        for event in self._events:
            event.naming.settle(event.companions)
        self._events = []
        self._expire_holes(None)

    def _end(self) -> None:
        self._marks += [Close(before(self.splitter.count), origin) for origin in self.hosts.values()]

    def _read(self, lines: Lines) -> None:
        matches = grammar.HEAD.match(lines.text, lines.starts, lines.ends)
        kind = matches.each(grammar.kind, JUNK)
        if self._skip_to_joined_calls(lines, matches, kind):
            matches = grammar.HEAD.match(lines.text, lines.starts, lines.ends)
            kind = matches.each(grammar.kind, JUNK)
        origin, serial = self._origins_of(matches, kind, lines.first), matches.number("serial")
        unread = self._read_calls(lines, matches, np.flatnonzero(kind == SYSCALL), origin, serial)
        self._read_companions(lines, matches, kind, origin, serial)
        self._find_losses(lines, matches, kind, origin, serial)
        for row in np.flatnonzero((kind == JUNK) & (lines.ends > lines.starts)).tolist():
            if loss := grammar.LOSS.search(lines[row], 0, 256):
                lost = int(loss[1] or 0)
                self._marks += [
                    Gap(before(lines.first + row), each, "kernel log", lost) for each in self.hosts.values()
                ]
            elif not grammar.KERNEL_LINE.match(lines[row]):
                unread.append(row)
        if unread:
            self._cannot_read(lines.first + min(unread), len(unread))

    def _skip_to_joined_calls(self, lines: Lines, matches: Matches, kind: Ints) -> bool:
        """Some tools join an event's records. The kernel writes names in hex if they hold a blank, so this is safe."""
        moved = False
        for row in np.flatnonzero(kind == AVC).tolist():
            head = grammar.HEAD.pattern.match(line := lines[row])
            if head and head["seconds"]:
                stamp = head[0][head[0].rfind(b"msg=audit(") :]
                at = line.find(b" " + head[0][: head.start("typed")] + b"type=SYSCALL " + stamp, head.end())
                if at >= 0:
                    lines.starts[row] += at + 1
                    moved = True
        return moved

    def _origins_of(self, matches: Matches, kind: Ints, first_line: int) -> Ints:
        def origin_of(name: bytes) -> int:
            host = os.fsdecode(name)
            if host not in self.hosts:
                if len(self.hosts) >= MAX_HOSTS:
                    raise TercetError(f"it names more than {MAX_HOSTS} hosts; split it")
                self.hosts[host] = self.origins.new()
                self._marks.append(
                    Open(before(first_line), self.hosts[host], "process", self.path, host, selective=True)
                )
            return self.hosts[host]

        records = np.flatnonzero(kind < NOT_A_RECORD)
        origin = np.zeros(len(kind), np.int64)
        if matches.any("node") or matches.any("host"):
            (node, node_length), (host, host_length) = (matches.only(records).span(g) for g in ("node", "host"))
            named = node_length > 0
            spans = np.where(named, node, host), np.where(named, node_length, host_length)
            origin[records] = matches.text.classify(*spans, origin_of)
        elif len(records):
            origin[records] = origin_of(b"")
        return origin

    def _read_calls(self, lines: Lines, matches: Matches, rows: Ints, origin: Ints, serial: Ints) -> list[int]:
        """Returns the rows that were cut off or damaged before the pid."""
        text, starts, ends = lines.text, matches.only(rows).end(), lines.ends[rows]
        ppid_at = text.find(b" ppid=", starts, ends)
        ppid, ppid_digits = text.number_from(ppid_at.clip(0))
        pid_at = ppid_at + ppid_digits + len(" pid=")
        elsewhere = np.flatnonzero((ppid_at < 0) | ~text.holds(pid_at - len(" pid="), b" pid="))
        pid_at[elsewhere] = text.find(b" pid=", starts[elsewhere], ends[elsewhere])
        pid, pid_digits = text.number_from(pid_at.clip(0))
        whole = (pid_digits > 0) & text.holds(pid_at + pid_digits, b" ")
        damaged: list[int] = rows[~whole].tolist()
        rows, pid, ppid, pid_at, ends = rows[whole], pid[whole], ppid[whole], pid_at[whole], ends[whole]
        if not len(rows):
            return damaged
        matches = matches.only(rows)
        task, call, time = origin[rows] << PID_BITS | pid, grammar.calls(matches, ends), grammar.times(matches)
        self._hold(rows + lines.first, task, call, time)

        exe_at = text.find(b" exe=", pid_at + 64, ends).clip(0)  # the ids before it take more than 64 bytes
        exe_print = text.fingerprints(exe_at, np.minimum(first_true(text.rows(exe_at, 128) <= ord(" ")), ends - exe_at))
        token = TOKEN_OF.take(call)
        order = np.argsort(task, kind="stable")
        news = changes(task[order]) | changes(exe_print[order]) | changes(ppid[order])
        news[1:] |= token[order[:-1]] == _EXIT_GROUP
        telling = _IS_MILESTONE.take(token)
        telling[order[news]] = True
        interpreted = matches.each(lambda sample: sample["local"] is not None)
        columns = (rows, task, ppid, token, time, serial[rows], interpreted)
        for values in zip(*(column[telling].tolist() for column in columns), strict=True):
            self._follow_process(lines, *values)
        return damaged

    def _follow_process(
        self, lines: Lines, row: int, task: int, ppid: int, token: int, time: int, serial: int, interpreted: bool
    ) -> None:
        record, line = lines[row], lines.first + row
        exe = grammar.field(record, b"exe", interpreted).removesuffix(" (deleted)")
        if exe == "(null)" or (record.endswith(os.fsencode(exe)) and not interpreted):  # the second: a cut line
            exe = ""
        success = _SUCCESS.search(record, 0, 512) if token in (_CLONE, _EXECVE) else None
        execs = token == _EXECVE and success is not None and bool(exe)
        marks_before = len(self._marks)
        if naming := self.processes.record(self._marks, line, task, ppid, exe, time, execs):
            self._events.append(_Event(line, task >> PID_BITS, serial, naming))
        if len(self._marks) > marks_before and _OUR_KEY.search(record):
            self._marks.append(Seen(after(line) if execs else before(line), task, None, complete=True))
        if token == _EXIT_GROUP:
            self.processes.exited(self._marks, line, task)
        elif token == _CLONE and success:
            self.processes.forked(self._marks, line, task, int(success[1]) & PID_MASK, time)

    def _read_companions(self, lines: Lines, matches: Matches, kind: Ints, origin: Ints, serial: Ints) -> None:
        """They follow the SYSCALL record, except in ausearch -i's output, where they come just before it."""
        interpreted = matches.any("local")
        waiting = []
        for event in self._events:
            row = event.line - lines.first
            near = slice(max(row + 1, 0), max(row + 1 + _COMPANION_LINES, 0))
            if interpreted:
                near = slice(max(row - _COMPANION_LINES, 0), max(row, 0))
                for each_kind, each_serial, text in self._before if row < _COMPANION_LINES else ():
                    if each_serial == event.serial:
                        _add_companion(event.companions, each_kind, text, interpreted)
            done = interpreted or near.stop <= len(lines)
            for at in (
                np.flatnonzero((serial[near] == event.serial) & (origin[near] == event.origin)) + near.start
            ).tolist():
                each_kind = kind.item(at)
                if each_kind in (EXECVE, PATH, PROCTITLE):
                    _add_companion(event.companions, each_kind, lines[at], interpreted)
                if not interpreted and each_kind in (SYSCALL, PROCTITLE):
                    done = True
                    break
            if done:
                event.naming.settle(event.companions)
            else:
                waiting.append(event)
        self._events = waiting
        if interpreted:
            last = range(max(len(lines) - _COMPANION_LINES, 0), len(lines))
            self._before = [*self._before, *((kind.item(r), serial.item(r), lines[r]) for r in last)][
                -_COMPANION_LINES:
            ]

    def _find_losses(self, lines: Lines, matches: Matches, kind: Ints, origin: Ints, serial: Ints) -> None:
        self.searched |= matches.any("separator")
        if self.searched:
            return
        rows = np.flatnonzero((serial > 0) & (kind != DAEMON))  # auditd numbers its own records apart
        if len(self.hosts) > 1:
            rows = rows[np.argsort(origin[rows], kind="stable")]
        for of_host in np.split(rows, np.flatnonzero(changes(origin[rows])))[1:]:
            host = origin.item(of_host[0])
            self._note_losses(
                host, self.serials.setdefault(host, Serials()).read(serial[of_host], of_host + lines.first)
            )
        self._expire_holes(self.splitter.count)

    def _expire_holes(self, line: int | None) -> None:
        for origin, serials in self.serials.items():
            self._note_losses(origin, serials.expire(line))

    def _note_losses(self, origin: int, losses: list[tuple[int, int]]) -> None:
        self._marks += [Gap(before(line), origin, "audit serial gap", lost) for line, lost in losses]


def _add_companion(companions: Companions, kind: int, record: bytes, interpreted: bool) -> None:
    if kind == EXECVE:
        companions.argv = companions.argv or grammar.arguments(record, interpreted)
    elif kind == PROCTITLE:
        title = grammar.field(record, b"proctitle", interpreted)
        companions.title = title.split() if interpreted else title.split("\0")
    elif kind == PATH and _FIRST_PATH.search(record):
        companions.invoked = grammar.field(record, b"name", interpreted)
        companions.build = grammar.field(record, b"inode", True)
