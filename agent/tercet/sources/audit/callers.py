"""Who made the call of each SYSCALL record."""

from dataclasses import dataclass

import numpy as np

from tercet.arrays import Flags, Ints, map_distinct
from tercet.sources.audit import grammar
from tercet.sources.text.columns import MAX_SPAN, Text, first_true
from tercet.sources.text.shapes import Matches

_EXE_WIDTH = 64
_IDS = 80  # the process, user and group ids before the executable take more bytes than this


@dataclass(slots=True)
class Callers:
    pid: Ints  # -1 in a record that was cut off or damaged before it
    ppid: Ints
    exe: Ints  # index in `names`
    names: list[tuple[str, bool]]  # an executable, and whether ausearch -i wrote the record


def read_callers(matches: Matches, ends: Ints) -> Callers:
    """From the parent's pid on, a process's records are mostly the same, so each such ending is read once."""
    text, starts, interpreted = matches.text, matches.end(), matches.has("local")
    ppid_at = text.find(b" ppid=", starts, ends)
    tails = np.where(ppid_at < 0, starts, ppid_at - len(" ppid="))
    rows, which = text.distinct(tails, ends - tails)
    if interpreted.any() and not interpreted.all():
        rows = which = np.arange(len(starts))
    all_ends, tails, ends, ppid_at = ends, tails.take(rows), ends.take(rows), ppid_at.take(rows)
    ppid, ppid_digits = text.number_from(np.maximum(ppid_at, 0))
    pid_at = ppid_at + ppid_digits + len(" pid=")
    elsewhere = np.flatnonzero((ppid_at < 0) | ~text.holds(pid_at - len(" pid="), b" pid="))
    if len(elsewhere):
        pid_at[elsewhere] = text.find(b" pid=", tails[elsewhere], ends[elsewhere])
    pid = _pid(text, pid_at)
    exe, names = _executables(text, tails, ends, interpreted.take(rows))
    callers = Callers(pid.take(which), ppid.take(which), exe.take(which), names)
    if pid.min(initial=0) < 0:  # tools that sort the fields put the pid before its parent
        lost = np.flatnonzero(callers.pid < 0)
        callers.pid[lost] = _pid(text, text.find(b" pid=", starts[lost], all_ends[lost]))
    return callers


def _pid(text: Text, starts: Ints) -> Ints:
    """The number at each start, or -1 unless a blank follows it."""
    pid, digits = text.number_from(np.maximum(starts, 0))
    pid[(digits == 0) | ~text.holds(starts + digits, b" ")] = -1
    return pid


def _executables(text: Text, starts: Ints, ends: Ints, interpreted: Flags) -> tuple[Ints, list[tuple[str, bool]]]:
    at = np.maximum(text.find(b" exe=", starts + _IDS, ends), 0)
    lengths = first_true(text.rows(at, _EXE_WIDTH) <= ord(" ")) + 1
    lengths = np.where(interpreted | (lengths > _EXE_WIDTH), ends - at, lengths) * (at > 0)
    names: dict[tuple[str, bool], int] = {}

    def read(rows: list[int]) -> list[int]:
        spans = zip(starts[rows].tolist(), ends[rows].tolist(), interpreted[rows].tolist(), strict=True)
        found = [(grammar.executable(text.raw[low:high], plain), plain) for low, high, plain in spans]
        return [names.setdefault(name, len(names)) for name in found]

    prints = text.fingerprints(at, lengths) + interpreted
    alone = np.flatnonzero((lengths > MAX_SPAN) | (at == 0))  # a fingerprint does not cover these
    prints[alone] = alone
    return map_distinct(prints, read), list(names)
