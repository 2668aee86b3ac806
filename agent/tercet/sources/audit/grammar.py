"""What a line of an audit log says, apart from any other line."""

import os
import re
import time
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import numpy as np

from tercet.arrays import Ints, map_distinct
from tercet.batch import NO_TIME, SECOND
from tercet.errors import TercetError
from tercet.sources.text.columns import first_true, hash_prefixes
from tercet.sources.text.shapes import Grammar, Matches
from tercet.syscalls.calls import architecture, call_id, name_of, resolve

_STAMP = rb"""
    (?:msg=)?audit\((?: (?P<seconds>\d{1,11}) | (?P<local>[\d/.\-]{8,10}\ [\d:]{8}) )
    \.(?P<millis>\d{1,9}):(?P<serial>\d{1,10})\)
"""
# A record's type is taken from its head alone, and in syslog only under an audit or kernel tag: what another program
# logs, or what stands inside a record, is never a record.
HEAD = Grammar(
    rb"""
    (?P<separator>----) | time-> | \# | --\  |
    \ *(?:<\d{1,3}>(?:\d\ )?)?
    (?: (?P<date>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d | [A-Z][a-z]{2}\ [\ \d]?\d\ \d\d:\d\d:\d\d)
        (?:\.(?P<decimals>\d{1,9}))? (?P<zone>Z|[+-]\d\d:?\d\d)?\ (?P<host>[\w.\-]+)\  )?
    (?: (?(date) (?![^\s:]*(?:audi|kernel))[^\s:=]+:\  | (?!) )
      | (?: (?:[^:=\n"']|:[^\s=]){0,80}? (?:audi|kernel)[\w.\-/]* (?:\[\d+\])?
            (?:\ *(?:\(\ *\d+\))?:\ +|\ \S+\ \S+\ -\ ) )?
        (?: \[[\w\ .:,+\-]{1,40}\] (?:\[[\ \w]{1,10}\])? \  )? (?:audit:\ )?
        (?: (?:node|host)=(?P<node>[^=\n]{1,255}?)\  )?
        (?P<typed>type=)?
        (?: (?P<syscall>SYSCALL|1300)
          | (?!SYSCALL\ |1300\ )(?P<type>(?(typed)\d{4}|(?!))|[A-Z][A-Z_\d]+(?:\[\d+\])?) )[ ]
        (?(typed)"""
    + _STAMP
    + rb""")
        (?(syscall) \ ?:?\ *arch="?(?P<arch>[\w\-()]{1,40})"?\ syscall= )
    )
    """,
    {"type": None, "syscall": None, "arch": None},
)

SYSCALL, OTHER, DAEMON, AVC, EXECVE, PATH, PROCTITLE, NOT_A_RECORD, JUNK = range(9)
_KINDS = {
    b"AVC": AVC,
    b"EXECVE": EXECVE,
    b"PATH": PATH,
    b"PROCTITLE": PROCTITLE,
    b"1400": AVC,
    b"1309": EXECVE,
    b"1302": PATH,
    b"1327": PROCTITLE,
}
_ARCHES = {
    b"40000003": "i386",
    b"c000003e": "x86_64",
    b"40000028": "arm",
    b"28": "arm",
    b"c00000b7": "aarch64",
    b"c00000f3": "riscv64",
    b"14": "ppc",
    b"80000015": "ppc64",
    b"c0000015": "ppc64",
    b"80000016": "s390x",
}
_CALL = re.compile(rb'"?(?:(?:unknown.syscall\()?(-?\d{1,10})\)?|(\w{1,40})(?:\(([\w\-]+)\))?)"?')
_MULTIPLEXERS = ("socketcall", "ipc")
_FIRST_ARGUMENT = re.compile(rb" a0=(?:0x)?([0-9a-f]{1,16}) ")
_ARGUMENT = re.compile(rb' a(\d+)(?:\[0\])?=("[^"]*"|[^\s\x1d]*)')
_PLAIN_ARGUMENT = re.compile(rb" a(\d+)(?:\[0\])?=(.*?)(?= a\d+[=_\[]| ?$)")
_HEX = re.compile(rb"(?:[0-9A-F]{2})+")
_ARGUMENTS_READ = 24
LOSS = re.compile(rb"kauditd_printk_skb: (\d{1,9}) callbacks suppressed|audit_lost=\d+|audit: backlog limit exceeded")
KERNEL_LINE = re.compile(
    rb"\s*$|(?!.*(?:SYSCALL|type=1300) )(?:.{0,80}? (?:kernel|audi[\w\-]+)(?:\[\d+\])?: |(?:<\d+>)?\[[ \d.]+\] )"
)


def recognises(line: bytes) -> bool:
    head = HEAD.pattern.match(line)
    return head is not None and bool(head["typed"] or head["syscall"])


def kind(sample: re.Match[bytes]) -> int:
    if sample["syscall"]:
        return SYSCALL
    if not sample["type"]:
        return NOT_A_RECORD
    return DAEMON if sample["type"].startswith(b"DAEMON_") else _KINDS.get(sample["type"], OTHER)


def calls(matches: Matches, ends: Ints) -> Ints:
    """The call id of each SYSCALL record."""
    text, starts = matches.text, matches.end()
    words = text.rows(starts, 32)
    lengths = np.minimum(first_true(words <= ord(" ")), ends - starts)
    multiplexed: list[int] = []

    def decide(rows: list[int]) -> list[int]:
        found = [
            _call(matches.samples[matches.shape[r]]["arch"], text.raw[starts[r] : starts[r] + lengths[r]]) for r in rows
        ]
        multiplexed.extend(call for call in found if call in (call_id(name) for name in _MULTIPLEXERS))
        return found

    call = map_distinct(hash_prefixes(words, lengths) + (matches.shape.astype(np.uint64) << np.uint64(50)), decide)
    if multiplexed:
        rows = np.flatnonzero(np.isin(call, multiplexed))
        first = text.find(b" a0=", starts[rows], ends[rows])
        rows, first = rows[first >= 0], first[first >= 0]
        spans = first_true(text.rows(first, 32) <= ord(" "))

        def unfold(places: list[int]) -> list[int]:
            return [
                _subcall(name_of(call[rows[at]]), text.raw[first[at] - 4 : first[at] + spans[at] + 1]) for at in places
            ]

        call[rows] = map_distinct(
            text.fingerprints(first, spans) + (call[rows].astype(np.uint64) << np.uint64(50)), unfold
        )
    return call


@lru_cache(maxsize=2048)
def _call(arch_field: bytes, word: bytes) -> int:
    found = _CALL.fullmatch(word)
    if found is None:
        return call_id("unknown")
    if found[2]:
        return call_id(found[2].decode(), (found[3] or b"").decode())
    try:
        return resolve(_ARCHES.get(arch_field) or architecture(arch_field.decode()), int(found[1]))
    except TercetError:
        return call_id(f"syscall_{int(found[1])}")


def _subcall(name: str, field: bytes) -> int:
    first = _FIRST_ARGUMENT.match(field)
    return resolve("i386", 102 if name == "socketcall" else 117, int(first[1], 16) & 0xFFFF if first else 0)


def times(matches: Matches) -> Ints:
    """The record's own stamp or, as in the journal, where it has none, the time in the line's header."""
    stamped = matches.number("seconds") * SECOND
    if matches.any("local"):
        stamped += matches.text.classify(*matches.span("local"), _local_time) * SECOND
    found = np.where(stamped > 0, stamped + matches.microseconds("millis"), NO_TIME)
    if any(sample["date"] and not sample["typed"] for sample in matches.samples):
        seconds = matches.text.classify(*matches.span("date"), _header_time)
        zone = matches.text.classify(*matches.span("zone"), lambda zone: _zone_offset(zone) if zone else 1)
        local = map_distinct(seconds, lambda rows: [time.localtime(seconds[row]).tm_gmtoff for row in rows])
        logged = (seconds - np.where(zone == 1, local, zone)) * SECOND + matches.microseconds("decimals")
        found = np.where((found == NO_TIME) & (seconds > 0), logged, found)
    return found


def _local_time(stamp: bytes) -> int:
    """ausearch -i writes the date as the locale does."""
    for day in ("%m/%d/%y", "%m/%d/%Y", "%d/%m/%y", "%d/%m/%Y", "%d.%m.%Y", "%d.%m.%y", "%Y-%m-%d", "%Y/%m/%d"):
        with suppress(ValueError, OverflowError):
            return int(datetime.strptime(stamp.decode(), f"{day} %H:%M:%S").timestamp())
    return 0


def _header_time(date: bytes) -> int:
    """Seconds as if the date were UTC. One without a year is the latest such date that is not in the future."""
    with suppress(ValueError):
        if date[:1].isdigit():
            return int(datetime.fromisoformat(f"{date.decode()}Z").timestamp())
    for year in range(time.gmtime().tm_year + 1, time.gmtime().tm_year - 5, -1):
        with suppress(ValueError):
            seconds = datetime.strptime(f"{year} {date.decode()} Z", "%Y %b %d %H:%M:%S %z").timestamp()
            if seconds < time.time() + 2 * 86400:
                return int(seconds)
    return 0


def _zone_offset(zone: bytes) -> int:
    return 0 if zone == b"Z" else (int(zone[1:3]) * 3600 + int(zone[-2:]) * 60) * (-1 if zone[:1] == b"-" else 1)


def decoded(value: bytes, interpreted: bool) -> str:
    """A string field: quoted is literal, and bare is hex unless ausearch has decoded it."""
    if value.startswith(b'"'):
        value = value.strip(b'"')
    elif not interpreted and _HEX.fullmatch(value):
        value = bytes.fromhex(value.decode())
    return os.fsdecode(value)


def field(line: bytes, name: bytes, interpreted: bool) -> str:
    """The last field of this name: in ausearch's output, a program's own name could imitate an earlier one."""
    at = line.rfind(b" " + name + b"=")
    if at < 0:
        return ""
    value = line[at + len(name) + 2 :]
    ending = re.search(rb" [a-z_]+=| ?$" if interpreted and name != b"proctitle" else rb"[\x1d ]|$", value)
    return decoded(value if interpreted and name == b"proctitle" else value[: ending and ending.start()], interpreted)


def arguments(line: bytes, interpreted: bool) -> list[str]:
    """The first arguments in an EXECVE record, if it is the one that holds them."""
    found = (_PLAIN_ARGUMENT if interpreted else _ARGUMENT).findall(line[:16384])[:_ARGUMENTS_READ]
    return [decoded(value, interpreted) for _, value in found] if found and found[0][0] == b"0" else []
