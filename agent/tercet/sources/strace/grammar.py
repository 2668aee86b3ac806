"""What a line of strace says, apart from any other line."""

import codecs
import os
import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tercet.arrays import Flags, Ints
from tercet.batch import NO_TIME, SECOND
from tercet.programs import Program, identify
from tercet.sources.text.columns import Text, first_true, hash_prefixes
from tercet.sources.text.shapes import Grammar, Matches
from tercet.syscalls.calls import call_id
from tercet.syscalls.vocabulary import TOKENS, UNKNOWN, token_of

PREFIX = Grammar(
    rb"""
    \ *
    (?: \[pid\ +(?P<label>\d{1,8})(?:<(?P<label_comm>[^>\n]*)>)?\]\ +
      | (?P<pid>\d{1,8})(?:<(?P<comm>[^>\n]*)>)?\ + )?
    (?: (?: (?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d) | (?P<epoch>\d{9,11}) | (?P<delta>\d{1,6}) )
        (?:\.(?P<decimals>\d{1,9}))?\ + )?
    (?: \(\+\ *\d+(?:\.\d+)?\)\  )?
    (?: \[\ *-?\d{1,7}\]\  )?
    (?: \[(?P<address>[0-f]{8}|[0-f]{16})\]\  )?
    (?P<body>[_-z<+\->|?])
    """,
    {"address": b"0f", "body": b"_z", "comm": b"?z", "label_comm": b"?z"},
)

# What a line is. From FORK on, Python has to look at it.
CALL, RESUME, IGNORED, WRITE, FORK, EXEC, EXIT, DOUBTFUL, RESULT, ENDED, SUPERSEDED, JUNK = range(12)
IS_CALL = np.isin(np.arange(JUNK + 1), (CALL, WRITE, FORK, EXEC, EXIT, DOUBTFUL))
_KIND_OF_TOKEN = {"clone": FORK, "execve": EXEC, "exit": EXIT, "exit_group": EXIT, "unknown": DOUBTFUL}
_HEAD_WIDTH = 32
_CALL_HEAD = re.compile(rb"([a-z_][a-z_0-9]*|\?\?\?)\(")
RESUME_HEAD = re.compile(rb"<\.\.\. ([a-z_0-9?]+)")

_STRING = rb'"((?:[^"\\]|\\.)*)"'
_EXECVE = re.compile(rb"execve(?:at\([^,]*, |\()" + _STRING + rb"(?:\.\.\.)?, (?:\[(.*))?")
_ARGUMENT = re.compile(_STRING + rb"(\.\.\.)?(?:, )?")
_RESULT = re.compile(rb"\) += (-?\d+|\?)(?:<[^>]*>)?(?: /\*.*?\*/| [A-Z_0-9]+(?: \([^()]*\))?)*(?: <[\w.]+>)?\s*$")
_STANDARD_WRITE = re.compile(rb"write\([12](?:<.*?>)?, " + _STRING + rb"(\.\.\.)?, (\d+)(.*)", re.DOTALL)
_WRITE_WITHOUT_OUTPUT = re.compile(rb"\) += (?:[-\d]\d*|\?)(?: .*)?| <(?:unfinished|detached) \.\.\.>.*")
NOTICE = re.compile(rb"Process (\d+) (attached|detached)(?: with \d+ threads| - interrupt to quit)?$")
CHATTER = re.compile(
    rb"\s*$|\S*strace: |\[ Process PID=|Process \d+ |System call usage summary| \* \d+ bytes in buffer"
    rb"|% time |------ |\s*\d+\.\d\d +\d+\.\d+ +(\d+ +){1,3}\w+$"
)
_ARGUMENTS_READ = 24


@dataclass(slots=True)
class Columns:
    matches: Matches
    label: Ints  # the pid on the line, or 0
    body: Ints  # offset of what follows the prefix
    kind: Ints
    call: Ints


def parse(text: Text, starts: Ints, ends: Ints) -> Columns:
    matches = PREFIX.match(text, starts, ends)
    label = matches.number("pid") if matches.any("pid") else np.zeros(len(starts), np.int64)
    if matches.any("label"):
        label += matches.number("label")
    body = starts + matches.each(lambda sample: len(sample[0]) - 1)
    heads = text.rows(body, _HEAD_WIDTH)
    lengths = np.minimum(first_true((heads == ord("(")) | (heads == ord(">"))) + 1, ends - body)
    lengths[matches.shape < 0] = 0
    lengths = np.minimum(lengths, _HEAD_WIDTH)
    meaning = text.classify(body, lengths, _meaning, hash_prefixes(heads, lengths))
    return Columns(matches, label, body, meaning >> 16, meaning & 0xFFFF)


def times(matches: Matches) -> tuple[Ints, Flags | None]:
    """Each line's time as written, and which of them are intervals since the line before (-r)."""
    seconds = matches.number("epoch") if matches.any("epoch") else np.zeros(len(matches.starts), np.int64)
    if matches.any("hour"):
        seconds += matches.number("hour") * 3600 + matches.number("minute") * 60 + matches.number("second")
    relative = None
    if matches.any("delta"):
        seconds += matches.number("delta")
        relative = matches.each(lambda sample: sample["delta"] is not None) > 0
    seconds *= SECOND
    seconds += matches.microseconds("decimals") if matches.any("decimals") else 0
    seconds[matches.each(lambda sample: not any(sample.group("epoch", "hour", "delta")), True) > 0] = NO_TIME
    return seconds, relative


@lru_cache(maxsize=2048)
def _meaning(head: bytes) -> int:
    """The kind and the call id, packed, of a body that begins with `head`."""
    if found := _CALL_HEAD.fullmatch(head):
        name = found[1].decode()
        kind = WRITE if name == "write" else _KIND_OF_TOKEN.get(TOKENS[token_of(name)], CALL)
        # A word of a program's output must not use up an id: a doubtful call gets one once it is believed.
        return kind << 16 | (kind != DOUBTFUL and call_id(name))
    if found := RESUME_HEAD.match(head):
        kind = _KIND_OF_TOKEN.get(TOKENS[token_of(found[1].decode())], CALL)
        return {FORK: RESULT, EXEC: RESULT, EXIT: IGNORED}.get(kind, RESUME) << 16
    if head.startswith((b"+++ exited", b"+++ killed")):
        return ENDED << 16
    if head.startswith(b"+++ superseded"):
        return SUPERSEDED << 16
    return (IGNORED if head.startswith((b"--- ", b"+++ ", b">", b"| ")) else JUNK) << 16


def recognises(line: bytes) -> bool:
    prefix = PREFIX.pattern.match(line)
    if prefix is None:
        return False
    body = line[prefix.end() - 1 :]
    call = _CALL_HEAD.match(body)
    if call:
        return token_of(call[1].decode()) != UNKNOWN or result(body) is not None
    return bool(RESUME_HEAD.match(body)) or body.startswith((b"--- SIG", b"+++ exited", b"+++ killed"))


def name(body: bytes) -> str:
    """The call that a body starts or resumes."""
    found = _CALL_HEAD.match(body) or RESUME_HEAD.match(body)
    return found[1].decode() if found else ""


def result(line: bytes) -> int | None:
    """What the call returned, -1 if that is not known, or None if the line does not end the call."""
    found = _RESULT.search(line, max(line.rfind(b")", 0, line.rfind(b" = ") + 1), 0))
    return None if found is None else -1 if found[1] == b"?" else int(found[1][:18])


def _unescaped(string: bytes) -> bytes:
    return (
        codecs.decode(string, "unicode_escape", "replace").encode("latin-1", "replace") if b"\\" in string else string
    )


def program(body: bytes) -> Program:
    """The program that an execve line asks for."""
    found = _EXECVE.match(body)
    if found is None:
        return Program("(unknown)")
    argv: list[str] = []
    at = found.start(2)
    while at >= 0 and len(argv) < _ARGUMENTS_READ and (argument := _ARGUMENT.match(body, at)):
        argv.append(os.fsdecode(_unescaped(argument[1])) + "..." * bool(argument[2]))
        at = argument.end()
    return identify(os.fsdecode(_unescaped(found[1])) or "(descriptor)", argv)


def output_to_come(body: bytes) -> int:
    """How many bytes of a write to standard output or error show up on the lines after this one."""
    found = _STANDARD_WRITE.match(body)
    if found is None:
        return 0
    shown, digits, rest = _unescaped(found[1]), found[3][:18], found[4]
    leading_digits = len(shown) - len(shown.lstrip(b"0123456789"))
    if _WRITE_WITHOUT_OUTPUT.fullmatch(rest) and (not shown or not rest.startswith(shown.split(b"\n")[0][:8] or b"\n")):
        return 0
    count = int(digits[: len(digits) - leading_digits] or 0) if found[2] else len(shown)
    return max(count - (len(digits) - len(str(count)) + len(rest) + 1), 0)
