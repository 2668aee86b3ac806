"""One call for each SYSCALL record, in file order. A sequence is a process: the records have no thread id."""

import os
import re
from dataclasses import dataclass, field
from itertools import islice, pairwise

import numpy as np

from tercet.arrays import Bytes, Flags, Ints, changes, map_distinct
from tercet.batch import PID_BITS, PID_MASK, Close, Fork, Gap, Open, Seen
from tercet.errors import TercetError
from tercet.sources.audit import grammar, stamps
from tercet.sources.audit.callers import read_callers
from tercet.sources.audit.companions import Companions, Naming, Records
from tercet.sources.audit.copies import Copies
from tercet.sources.audit.grammar import AVC, DAEMON, JUNK, NOT_A_RECORD, OTHER, SYSCALL
from tercet.sources.audit.processes import Processes
from tercet.sources.audit.serials import Serials
from tercet.sources.text.lines import Lines
from tercet.sources.text.reader import LogReader, after, before
from tercet.sources.text.shapes import Matches
from tercet.syscalls.calls import TOKEN_OF
from tercet.syscalls.vocabulary import token_flags, tokens_named

RULE_KEY = "tercet"  # on the rules that `tercet audit-rules` prints, which record every call of a program
MAX_HOSTS = 4096
_CLONE, _EXECVE, _EXIT_GROUP = _MILESTONES = tokens_named("clone execve exit_group")
_IS_MILESTONE = token_flags("clone execve exit_group")
_SUCCESS = re.compile(rb'[^ ]* (?:per=\S+ )?success="?yes"? exit=(\d{1,8}) ')
_OUR_KEY = re.compile(rb' key="?%s(?![\w\-])' % RULE_KEY.encode())


@dataclass
class AuditReader(LogReader):
    hosts: dict[str, int] = field(default_factory=dict)
    first_lines: dict[int, int] = field(default_factory=dict)  # by origin
    serials: dict[int, Serials] = field(default_factory=dict)
    processes: Processes = field(default_factory=Processes)
    companions: Companions = field(default_factory=Companions)
    copies: Copies = field(default_factory=Copies)
    searched: bool = False  # ausearch's output: it leaves events out on purpose

    def begin(self, path: str) -> None:
        super().begin(path)
        for host, origin in self.hosts.items():
            self._marks.append(Open(before(self.splitter.count), origin, "process", path, host, selective=True))

    def _waiting_since(self) -> int | None:
        holes = [serials.holes[0].line for serials in self.serials.values() if serials.holes]
        return min(holes + [naming.line for naming in self.companions.waiting[:1]], default=None)

    def _stop_waiting(self) -> None:
        self.companions.stop_waiting()
        self._expire_holes(None)

    def _end(self) -> None:
        self._marks += [Close(before(self.splitter.count), origin) for origin in self.hosts.values()]

    def _read(self, lines: Lines) -> None:
        matches = grammar.HEAD.match(lines.text, lines.starts, lines.ends)
        kind = matches.each(grammar.kind, JUNK)
        if _skip_to_joined_calls(lines, kind):
            matches = grammar.HEAD.match(lines.text, lines.starts, lines.ends)
            kind = matches.each(grammar.kind, JUNK)
        records = Records(lines, kind, self._origins_of(matches, kind, lines.first), matches.number("serial"))
        gaps_until = min(self._find_search(matches), self._drop_copies(records, matches))  # a row
        namings: list[Naming] = []
        unread = self._read_calls(records, matches, namings)
        self.companions.read(records, namings)
        self._find_losses(records, gaps_until)
        for row in np.flatnonzero((kind == JUNK) & (lines.ends > lines.starts)).tolist():
            if loss := grammar.LOSS.search(lines[row], 0, 256):
                if row < gaps_until:
                    self._note_kernel_loss(lines.first + row, int(loss[1] or 0))
            elif not grammar.CHATTER.match(lines[row], 0, 512):
                unread.append(row)
        if unread:
            self._cannot_read(lines.first + min(unread), len(unread))

    def _origins_of(self, matches: Matches, kind: Ints, first_line: int) -> Ints:
        """Hosts are numbered in the order they appear."""
        rows = np.flatnonzero(kind < NOT_A_RECORD)
        origin = np.zeros(len(kind), np.int64)
        if not len(rows):
            return origin
        if not (matches.any("node") or matches.any("host")):
            origin[rows] = self._origin_of(b"", first_line + rows.item(0))
            return origin
        (node, node_length), (host, host_length) = (matches.only(rows).span(group) for group in ("node", "host"))
        starts, lengths = np.where(node_length > 0, node, host), np.where(node_length > 0, node_length, host_length)
        # Read backwards, the line that stands for each name is its first.
        rows, starts, lengths = rows[::-1], starts[::-1], lengths[::-1]

        def number(firsts: list[int]) -> list[int]:
            names = [(matches.text.raw[starts[at] : starts[at] + lengths[at]], rows.item(at)) for at in firsts]
            return [self._origin_of(name, first_line + row) for name, row in names[::-1]][::-1]

        origin[rows] = map_distinct(matches.text.fingerprints(starts, lengths), number)
        return origin

    def _origin_of(self, name: bytes, line: int) -> int:
        host = os.fsdecode(name)
        if host not in self.hosts:
            if len(self.hosts) >= MAX_HOSTS:
                raise TercetError(f"it names more than {MAX_HOSTS} hosts; split it")
            self.hosts[host] = self.origins.new()
            self.first_lines[self.hosts[host]] = line
            self._marks.append(Open(before(line), self.hosts[host], "process", self.path, host, selective=True))
        return self.hosts[host]

    def _find_search(self, matches: Matches) -> int:
        """The row from which on this is ausearch's output."""
        if self.searched:
            return 0
        self.searched = matches.any("separator")
        return int(matches.has("separator").argmax()) if self.searched else len(matches.starts)

    def _drop_copies(self, records: Records, matches: Matches) -> int:
        """Returns the row from which on there are two copies, so that what one lacks is not lost."""
        since = 0 if self.copies.found else len(records.kind)
        if matches.any("host"):
            rows = np.flatnonzero((records.kind == SYSCALL) & matches.has("host"))
            copies = rows[self.copies.among(matches.only(rows), records.lines.ends[rows], records.origin[rows])]
            records.kind[copies] = OTHER
            since = int(copies.min(initial=since))
        return since

    def _read_calls(self, records: Records, matches: Matches, namings: list[Naming]) -> list[int]:
        """Returns the rows that were cut off or damaged before the pid."""
        lines, rows = records.lines, np.flatnonzero(records.kind == SYSCALL)
        matches = matches.only(rows)
        callers = read_callers(matches, lines.ends.take(rows))
        pid, ppid, exe, names = callers.pid, callers.ppid, callers.exe, callers.names
        damaged: list[int] = rows[pid < 0].tolist()
        if damaged:
            whole = np.flatnonzero(pid >= 0)
            matches, rows, pid, ppid, exe = matches.only(whole), rows[whole], pid[whole], ppid[whole], exe[whole]
        if not len(rows):
            return damaged
        task = records.origin.take(rows) << PID_BITS | pid
        call, time = grammar.calls(matches, lines.ends.take(rows)), stamps.times(matches)
        self._hold(rows + lines.first, task, call, time)

        token = TOKEN_OF.take(call)
        telling = _may_tell(task, token, ppid, exe)
        columns = (np.arange(len(rows)), rows, task, ppid, token, time, exe, matches.end())
        while len(left := np.flatnonzero(telling)):
            telling[left] = False
            for at, row, key, parent, name, now, index, start in zip(*(c[left].tolist() for c in columns), strict=True):
                path, plain = names[index]
                if name not in _MILESTONES and self.processes.knows(key, parent, path):
                    continue
                marks_before = len(self._marks)
                if naming := self._follow_process(records, row, key, parent, name, now, path, plain, start):
                    namings.append(naming)
                last = self._marks[-1] if name == _CLONE and len(self._marks) > marks_before else None
                if isinstance(last, Fork) and last.task != key:  # a pid was reused, so its next record tells too
                    following = np.flatnonzero(task[at:] == last.task)[:1] + at
                    if len(following) and following[0] not in left:
                        telling[following] = telling[left[left > at]] = True
                        break
        return damaged

    def _follow_process(
        self, records: Records, row: int, task: int, ppid: int, token: int, time: int, exe: str, plain: bool, start: int
    ) -> Naming | None:
        """`start` is where the record's fields begin, and `plain` whether ausearch -i wrote them."""
        raw, end, line = records.lines.text.raw, records.lines.ends.item(row), records.lines.first + row
        success = _SUCCESS.match(raw, start, end) if token in (_CLONE, _EXECVE) else None
        execs = token == _EXECVE and success is not None and bool(exe)
        marks_before = len(self._marks)
        unnamed = self.processes.record(self._marks, line, task, ppid, exe, time, execs)
        if len(self._marks) > marks_before and _OUR_KEY.match(raw, raw.rfind(b" key=", start, end), end):
            self._marks.append(Seen(after(line) if execs else before(line), task, None, complete=True))
        if token == _EXIT_GROUP:
            self.processes.exited(self._marks, line, task)
        elif token == _CLONE and success:
            self.processes.forked(self._marks, line, task, int(success[1]) & PID_MASK, time)
        return Naming(unnamed, exe, line, task >> PID_BITS, records.serial.item(row), plain) if unnamed else None

    def _find_losses(self, records: Records, until: int) -> None:
        rows = np.flatnonzero((records.serial > 0) & (records.kind != DAEMON))  # auditd numbers its own records apart
        rows = rows[: np.searchsorted(rows, until)]
        if len(self.hosts) > 1:
            rows = np.sort(records.origin.take(rows) << 24 | rows) & 0xFFFFFF
        heads = np.flatnonzero(changes(records.origin.take(rows))).tolist()
        for low, high in pairwise([*heads, len(rows)]):
            of_host = rows[low:high]
            origin = records.origin.item(of_host[0])
            serials = self.serials.setdefault(origin, Serials())
            self._note_losses(origin, serials.read(records.serial.take(of_host), of_host + records.lines.first))
        self._expire_holes(None if until < len(records.kind) else self.splitter.count)

    def _note_kernel_loss(self, line: int, lost: int) -> None:
        """The kernel says that it dropped records. With several hosts, their serial numbers tell which of them did."""
        known = [origin for origin in islice(self.hosts.values(), 2) if self.first_lines[origin] < line]
        if len(known) == 1:
            self._marks.append(Gap(before(line), known[0], "kernel log", lost))

    def _expire_holes(self, line: int | None) -> None:
        for origin, serials in self.serials.items():
            self._note_losses(origin, serials.expire(line))

    def _note_losses(self, origin: int, losses: list[tuple[int, int]]) -> None:
        self._marks += [Gap(before(line), origin, "audit serial gap", lost) for line, lost in losses]


def _skip_to_joined_calls(lines: Lines, kind: Ints) -> bool:
    """Some tools join an event's records. The kernel writes names in hex if they hold a blank, so this is safe."""
    moved = False
    for row in np.flatnonzero(kind == AVC).tolist():
        head = grammar.HEAD.pattern.match(line) if b" type=SYSCALL " in (line := lines[row]) else None
        if head and head["seconds"]:
            stamp = head[0][head[0].rfind(b"msg=audit(") :]
            at = line.find(b" " + head[0][: head.start("typed")] + b"type=SYSCALL " + stamp, head.end())
            if at >= 0:
                lines.starts[row] += at + 1
                moved = True
    return moved


def _may_tell(task: Ints, token: Bytes, ppid: Ints, exe: Ints) -> Flags:
    """Records that start or end something, or differ from their process's record before them."""
    order = np.argsort(task, kind="stable")
    news = changes(task.take(order)) | changes(exe.take(order)) | changes(ppid.take(order))
    telling: Flags = _IS_MILESTONE.take(token)
    news[1:] |= token.take(order[:-1]) == _EXIT_GROUP
    telling[order[news]] = True
    return telling
