"""A SYSCALL record names the executable. The script and the invoked path are in other records of its event."""

from dataclasses import dataclass, field

from tercet.arrays import Ints
from tercet.batch import Exec, Seen
from tercet.programs import arguments_needed, identify, is_same_interpreter
from tercet.sources.audit import grammar
from tercet.sources.audit.grammar import EXECVE, NOT_A_RECORD, PATH, PROCTITLE, SYSCALL
from tercet.sources.text.lines import Lines

NEAR = 64  # lines from its SYSCALL record within which another record of the event is looked for
_KEPT_BYTES = 16384


@dataclass(slots=True)
class Records:
    """The heads of some lines."""

    lines: Lines
    kind: Ints
    origin: Ints
    serial: Ints


@dataclass(slots=True)
class Naming:
    """A mark that is waiting for its event's other records."""

    mark: Exec | Seen
    exe: str
    line: int
    origin: int
    serial: int
    interpreted: bool
    found: dict[int, bytes] = field(default_factory=dict)  # by kind

    def add(self, kind: int, record: bytes) -> None:
        first_of_kind = b" item=0 " if kind == PATH else b" argc=" if kind == EXECVE else b""
        if first_of_kind in record:
            self.found.setdefault(kind, record)

    def settle(self) -> None:
        if isinstance(self.mark, Seen):
            # The kernel keeps a task's first title, which may be that of a program it ran before.
            title = grammar.title(self.found.get(PROCTITLE, b""), self.interpreted)
            if title and is_same_interpreter(title[0], self.exe):
                self.mark.program = identify("", title, self.exe)
            return
        invoked, build = grammar.invoked(self.found.get(PATH, b""), self.interpreted)
        count = arguments_needed(invoked, self.exe)
        argv = grammar.arguments(self.found.get(EXECVE, b""), self.interpreted, count) if count else []
        self.mark.program = identify(invoked, argv, self.exe, build)


@dataclass(slots=True)
class Companions:
    """The other records follow the SYSCALL record, among those of other events; ausearch puts them just before it."""

    waiting: list[Naming] = field(default_factory=list)
    last_lines: list[tuple[int, int, int, bytes]] = field(default_factory=list)  # of an event with no SYSCALL so far

    def read(self, records: Records, new: list[Naming]) -> None:
        for naming in new:
            if naming.serial:  # the journal has none
                self._look_back(records, naming)
        self.waiting = [naming for naming in self.waiting + new if not self._look_ahead(records, naming)]
        last = len(records.kind) - 1
        self.last_lines = self._lines_before(records, last + 1, records.origin.item(last), records.serial.item(last))

    def stop_waiting(self) -> None:
        while self.waiting:
            self.waiting.pop().settle()

    def _lines_before(self, records: Records, row: int, origin: int, serial: int) -> list[tuple[int, int, int, bytes]]:
        """The lines of one event that stand together before `row`, nearest first."""
        found: list[tuple[int, int, int, bytes]] = []
        for at in range(row - 1, max(row - 1 - NEAR, -1), -1):
            kind = records.kind.item(at)
            if records.serial.item(at) != serial or records.origin.item(at) != origin or kind == SYSCALL:
                return found
            found.append((kind, origin, serial, records.lines[at][:_KEPT_BYTES]))
        return (found + [line for line in self.last_lines if line[1:3] == (origin, serial)])[:NEAR]

    def _look_back(self, records: Records, naming: Naming) -> None:
        row = naming.line - records.lines.first
        for kind, _, _, record in self._lines_before(records, row, naming.origin, naming.serial):
            if kind in (EXECVE, PATH, PROCTITLE):
                naming.add(kind, record)

    def _look_ahead(self, records: Records, naming: Naming) -> bool:
        """Whether the mark is now settled."""
        row, count = naming.line - records.lines.first, len(records.kind)
        done = PROCTITLE in naming.found
        kinds, serials, origins = records.kind.data, records.serial.data, records.origin.data
        for at in range(max(row + 1, 0), 0 if done else min(row + 1 + NEAR, count)):
            if serials[at] == naming.serial and (kind := kinds[at]) < NOT_A_RECORD and origins[at] == naming.origin:
                if kind in (EXECVE, PATH, PROCTITLE):
                    naming.add(kind, records.lines[at][:_KEPT_BYTES])
                if done := kind in (SYSCALL, PROCTITLE):
                    break
        if done := done or row + NEAR < count:
            naming.settle()
        return done
