"""What a line of an audit log says, apart from any other line."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice

import numpy as np

from tercet.arrays import Ints, Words, map_distinct
from tercet.errors import TercetError
from tercet.sources.text.columns import Text, first_true
from tercet.sources.text.shapes import Grammar, Matches
from tercet.syscalls.calls import TOKEN_OF, architecture, call_id, numbering, resolve
from tercet.syscalls.vocabulary import TOKENS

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
    (?: (?(date) (?![^\s:]*(?:audit|audisp|kernel))[^\s:=]+:\  | (?!) )
      | (?: (?:[^:=\n"']|:[^\s=]){0,80}? (?:audit|audisp|kernel)[\w.\-/]* (?:\[\d+\])?
            (?:\ *(?:\(\ *\d+\))?:\ *|\ \S+\ \S+\ -\ ) )?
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
_UNKNOWN_TO_AUSEARCH = re.compile(rb"unknown-elf-type\((\w+)\)")
_MULTIPLEXERS = {"socketcall": 102, "ipc": 117}  # on i386; their calls are numbered alike everywhere
_FIRST_ARGUMENT = re.compile(rb"(?:0x)?([0-9a-f]{1,16})")
# ausearch -i writes names bare. A comm has at most 15 bytes, so only so far can a false `exe=` stand in it.
_PLAIN_EXE = re.compile(rb" comm=(?:\\[0-7]{3}|.){0,15} exe=(.*?)(?: subj=\S+)?(?: key=\S*)? ?$", re.DOTALL)
_EXE = re.compile(rb' exe=("[^" ]*"|[^" \x1d]+(?=[ \x1d]))')
_PATH = re.compile(rb" name=([^ \x1d]*)(?: inode=(\d+))?")
_PLAIN_PATH = re.compile(rb" name=(.*?)(?: inode=(\d+)| nametype=| ?$)")
_ARGUMENT = re.compile(rb' a\d+(?:\[0\])?=("[^"]*"|[^\s\x1d]*)')
_PLAIN_ARGUMENT = re.compile(rb" a\d+(?:\[0\])?=(.*?)(?= a\d+[=_\[]| ?$)")
_HEX = re.compile(rb"(?:[0-9A-F]{2})+")
LOSS = re.compile(rb"kauditd_printk_skb: (\d{1,9}) callbacks suppressed|audit_lost=\d+|audit: backlog limit exceeded")
CHATTER = re.compile(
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
    lengths = np.minimum(first_true(text.rows(starts, 32) <= ord(" ")), ends - starts)
    multiplexed: set[int] = set()

    def decide(rows: list[int]) -> list[int]:
        spans = zip(matches.shape[rows].tolist(), starts[rows].tolist(), lengths[rows].tolist(), strict=True)
        found = [_call(matches.samples[shape]["arch"], text.raw[at : at + length]) for shape, at, length in spans]
        multiplexed.update(call for call in found if TOKENS[TOKEN_OF[call]] in _MULTIPLEXERS)
        return found

    call = map_distinct(_salted(text.fingerprints(starts, lengths), matches.shape), decide)
    if multiplexed:
        rows = np.flatnonzero(np.isin(call, list(multiplexed)))
        call[rows] = _unfolded(text, call[rows], text.find(b" a0=", starts[rows], ends[rows]).clip(0))
    return call


def _salted(prints: Words, numbers: Ints) -> Words:
    return prints + numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _unfolded(text: Text, call: Ints, first_argument: Ints) -> Ints:
    """socketcall and ipc give the real call in their first argument."""
    lengths = first_true(text.rows(first_argument, 32) <= ord(" "))

    def unfold(row: int) -> int:
        number = _FIRST_ARGUMENT.fullmatch(text.raw, first_argument[row], first_argument[row] + lengths[row])
        multiplexer = _MULTIPLEXERS[TOKENS[TOKEN_OF[call[row]]]]
        return resolve("i386", multiplexer, int(number[1], 16) & 0xFFFF if number else 0)

    return map_distinct(_salted(text.fingerprints(first_argument, lengths), call), lambda rows: list(map(unfold, rows)))


@lru_cache(maxsize=2048)
def _call(arch_field: bytes, word: bytes) -> int:
    found = _CALL.fullmatch(word)
    if found is None:
        return call_id("unknown")
    unknown = _UNKNOWN_TO_AUSEARCH.fullmatch(arch_field)
    arch = _architecture(unknown[1] if unknown else arch_field)
    if found[1]:
        return resolve(arch, int(found[1])) if arch else call_id(f"syscall_{int(found[1])}")
    name = found[2].decode()
    if unknown and arch:  # ausearch then names the call from the table of x86_64, where it usually runs
        numbers = {each: number for number, each in numbering("x86_64").items()} | {"pread": 17, "pwrite": 18}
        return resolve(arch, numbers[name]) if name in numbers else call_id("unknown")
    return call_id(name, (found[3] or b"").decode())


def _architecture(field: bytes) -> str | None:
    with suppress(TercetError):
        return _ARCHES.get(field) or architecture(field.decode())
    return None


@lru_cache(maxsize=256)
def decoded(value: bytes, interpreted: bool) -> str:
    """A string field: quoted is literal, and bare is hex unless ausearch has decoded it."""
    if value.startswith(b'"'):
        value = value.strip(b'"')
    elif not interpreted and _HEX.fullmatch(value):
        value = bytes.fromhex(value.decode())
    return os.fsdecode(value)


def title(line: bytes, interpreted: bool) -> list[str]:
    """The arguments in a PROCTITLE record."""
    if interpreted:
        return os.fsdecode(line.partition(b" proctitle=")[2]).split()
    return decoded(line.partition(b" proctitle=")[2].rstrip(b" \x1d"), interpreted).split("\0")


def executable(line: bytes, interpreted: bool) -> str:
    """That of a SYSCALL record, or nothing if the line was cut there."""
    found = (_PLAIN_EXE if interpreted else _EXE).search(line, 0, 16384)
    path = decoded(found[1], interpreted).removesuffix(" (deleted)") if found else ""
    return "" if path == "(null)" else path


def invoked(line: bytes, interpreted: bool) -> tuple[str, str]:
    """The name and the inode in a PATH record."""
    found = (_PLAIN_PATH if interpreted else _PATH).search(line)
    return (decoded(found[1], interpreted), (found[2] or b"").decode()) if found and found[1] != b"(null)" else ("", "")


def arguments(line: bytes, interpreted: bool, count: int) -> list[str]:
    """The first arguments in the first EXECVE record of an event."""
    found = islice((_PLAIN_ARGUMENT if interpreted else _ARGUMENT).finditer(line), count)
    return [decoded(argument[1], interpreted) for argument in found]
