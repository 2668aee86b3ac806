"""What a line of strace says, apart from any other line."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tercet.arrays import Flags, Ints
from tercet.batch import PID_MASK
from tercet.programs import Program, arguments_needed, identify
from tercet.sources.text.columns import Text, first_true, hash_prefixes, word
from tercet.sources.text.lines import Lines
from tercet.sources.text.shapes import Grammar, Matches
from tercet.syscalls.calls import call_id
from tercet.syscalls.vocabulary import TOKENS, UNKNOWN, token_of

# In the order of strace's printleader(). A pid is padded on its right, and -r's whole seconds on their left.
PREFIX = Grammar(
    rb"""
    (?: \ *\[pid\ +(?P<label>\d{1,8})(?:<(?P<label_comm>[^>\n]*)>)?\]\ +
      | (?!\ +\d{1,4}\ [^\ \d]) \ *(?P<pid>\d{1,8})(?:<(?P<comm>[^>\n]*)>)?\ +
      | \ * )
    (?: \[[a-z]\w*[_:][\w:.,\-]+\]\  )?
    (?: (?: (?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d) | (?P<epoch>\d{9,11}) | (?P<delta>\d{1,6}) )
        (?:\.(?P<decimals>\d{1,9}))?\ + )?
    (?: \(\+\ *\d+(?:\.\d+)?\)\  )?
    (?: \[\ *-?(?:\d{1,7}|\d{10})\]\  )?
    (?: \[(?P<address>[0-f]{8}|[0-f]{16})\]\  )?
    (?P<body>[_-z<+\->|?])
    """,
    {"address": b"0f", "body": b"_z", "comm": b"?z", "label_comm": b"?z"},
)

# What a line is. From FORK on, Python has to look at it. RESULT resumes a fork or an execve; CONTINUED is the rest
# of a line that output broke off; DOUBTFUL looks like a call of an unknown name.
CALL, RESUME, IGNORED, WRITE, FORK, EXEC, EXIT, RESULT, ENDED, SUPERSEDED, CONTINUED, DOUBTFUL, JUNK = range(13)
IS_CALL = np.isin(np.arange(JUNK + 1), (CALL, WRITE, FORK, EXEC, EXIT))
_KIND_OF_TOKEN = {"clone": FORK, "execve": EXEC, "exit": EXIT, "exit_group": EXIT, "unknown": DOUBTFUL}
CUT = "..."  # ends an argument that strace shortened
_SHORT_HEAD, _LONG_HEAD = 16, 32
_LONG_NAME = JUNK + 1  # a second look is needed
_NAME = re.compile(rb"[a-z_0-9]+")
_CALL_HEAD = re.compile(rb"([a-z_][a-z_0-9]*|\?\?\?)\(")
_RESUME_HEAD = re.compile(rb"<\.\.\. ([a-z_0-9?]+)")
_LABEL = re.compile(rb"\[pid +\d+[\]<]")

_STRING = rb'"([^"\\]*(?:\\.[^"\\]*)*)"'
_ESCAPE = re.compile(rb"\\(?:x([0-9a-f]{2})|([0-7]{1,3})|(.))")
_CONTROLS = bytes.maketrans(b"fnrtv", b"\f\n\r\t\v")
_EXECVE = re.compile(rb'execve(?:at\([^"]*|\((?:\w+=)?)' + _STRING + rb"(?:\.\.\.)?, (?:\w+=)?")
_ARGUMENT = re.compile(rb"(?:\[|, )" + _STRING + rb"(\.\.\.)?")
UNKNOWN_PROGRAM = Program("(unknown)")
_LONGEST_PATH = 4 * 4096  # with every byte escaped
_TAIL = 256  # bytes at a line's end in which its result is looked for
# The last place that fits to the very end, as a string or a -Y name before it may hold the likes of `) = 0`.
_RESULT = re.compile(
    rb".*\) += (-?\d{1,18}|\?)(?:<[^>]*>)?(?: /\* (\d{1,8})[^*]*\*/| \w+| \([^()]*\))*(?: <[\w.]+>)?\s*$", re.DOTALL
)
_ANY_RESULT = re.compile(rb'\) += [-\d?](?:[^"]*|\d*[< ].*)$')
_CLONE_FLAGS = re.compile(rb"flags=(?:(0x[0-9a-f]+)|[\w|]*CLONE_THREAD)")
_CLONE_THREAD = 0x10000
_STANDARD_WRITE = re.compile(rb'write\([12](?:<[^"]*>)?, ' + _STRING + rb"(\.\.\.)?, (\d.*)", re.DOTALL)
_AFTER_STRING = Grammar(rb'"(?:\.\.\.)?,\ \d+(?:\)\ +=|\ <[ud])', {})  # as it goes on with no output in between
NOTICE = re.compile(
    rb"Process (\d{1,8}) (attached|detached)(?: with \d+ threads| - interrupt to quit| \(waiting for parent\))?$"
)
SUPERSEDER = re.compile(rb"by execve in pid (\d{1,8})")
CHATTER = re.compile(
    rb"\s*$|\S*strace: |\[ Process PID=|Process \d+ |System call usage summary| \* \d+ bytes in buffer"
    rb"|% time |------ |\s*\d+\.\d\d +\d+\.\d+ +(\d+ +){1,3}\w+$"
)


@dataclass(slots=True)
class Columns:
    matches: Matches
    task: Ints  # the pid on the line, or 0
    body: Ints  # offset of what follows the prefix
    kind: Ints
    call: Ints
    unfinished: Flags  # the line ends with a note that its call goes on


def parse(lines: Lines) -> Columns:
    columns = _parse(lines.text, lines.starts, lines.ends)
    if columns.kind.max() == JUNK:
        # Output with no line break runs into the next label.
        rows = np.flatnonzero(columns.kind == JUNK)
        spans = zip(rows.tolist(), lines.starts[rows].tolist(), lines.ends[rows].tolist(), strict=True)
        labels = {row: found.start() for row, low, high in spans if (found := _LABEL.search(lines.text.raw, low, high))}
        if labels:
            lines.starts[list(labels)] = list(labels.values())
            return _parse(lines.text, lines.starts, lines.ends)
    return columns


def _parse(text: Text, starts: Ints, ends: Ints) -> Columns:
    matches = PREFIX.match(text, starts, ends)
    pid = matches.number("pid")
    if matches.any("label"):
        pid += matches.number("label")
    body = matches.end() - 1
    meaning = _meanings(text, body, _SHORT_HEAD)
    if meaning.max() >> 16 == _LONG_NAME:
        rows = np.flatnonzero(meaning >> 16 == _LONG_NAME)
        meaning[rows] = np.minimum(_meanings(text, body[rows], _LONG_HEAD), JUNK << 16)
    meaning[matches.shape < 0] = JUNK << 16
    last = text.words(ends - 8)
    unfinished = (last >> np.uint64(24) == word(b" ...>")) | (last == word(b"process>"))  # <...:No such process>
    return Columns(matches, pid, body, meaning >> 16, meaning & 0xFFFF, unfinished)


def _meanings(text: Text, bodies: Ints, width: int) -> Ints:
    heads = text.rows(bodies, width)
    lengths = np.minimum(first_true(heads == ord("(")) + 1, width)
    return text.classify(bodies, lengths, _meaning, hash_prefixes(heads, lengths))


@lru_cache(maxsize=2048)
def _meaning(head: bytes) -> int:
    """The kind and the call id, packed, of a body that begins with `head`."""
    if found := _CALL_HEAD.fullmatch(head):
        name = found[1].decode()
        kind = WRITE if name == "write" else _KIND_OF_TOKEN.get(TOKENS[token_of(name)], CALL)
        # A word of a program's output must not use up an id: a doubtful call gets one once it is believed.
        return kind << 16 | (kind != DOUBTFUL and call_id(name))
    if found := _RESUME_HEAD.match(head):
        kind = _KIND_OF_TOKEN.get(TOKENS[token_of(found[1].decode())], CALL)
        return {FORK: RESULT, EXEC: RESULT, EXIT: IGNORED}.get(kind, RESUME) << 16
    if _NAME.fullmatch(head):
        return _LONG_NAME << 16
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
    if call := _CALL_HEAD.match(body):
        # Source code has lines such as `close(fd);` too.
        known = token_of(call[1].decode()) != UNKNOWN or call[1].startswith(b"syscall_")
        return known and (has_result(body) or body.endswith(b" ...>") or bool(prefix["pid"] or prefix["label"]))
    return bool(_RESUME_HEAD.match(body)) or body.startswith((b"--- SIG", b"+++ exited", b"+++ killed"))


def name(body: bytes) -> str:
    """The call that a body starts or resumes."""
    found = _CALL_HEAD.match(body) or _RESUME_HEAD.match(body)
    return found[1].decode() if found else ""


def has_result(text: bytes) -> bool:
    return _ANY_RESULT.search(text, max(len(text) - 16 * _TAIL, 0)) is not None


def result(text: bytes) -> int | None:
    """What a fork or an execve returned, -1 if that is not known, or None if the text does not end the call."""
    before, _, plain = text.rpartition(b" = ")
    if plain.isdigit() and len(plain) < 9 and before.rstrip().endswith(b")"):
        return int(plain)
    found = None if text.endswith(b" <unfinished ...>") else _RESULT.match(text, max(len(text) - _TAIL, 0))
    if found is None:
        return None
    value = -1 if found[1] == b"?" else int(found[2] or found[1])  # a translated pid is the one that labels show
    return value if value <= PID_MASK else -1


def makes_thread(text: bytes) -> bool:
    if b"_THREAD" not in text and b"flags=0x" not in text:
        return False
    found = _CLONE_FLAGS.search(text.partition(b" = ")[0])
    return found is not None and (found[1] is None or bool(int(found[1], 16) & _CLONE_THREAD))


def _unescaped(string: bytes) -> bytes:
    return _ESCAPE.sub(_escaped_byte, string) if b"\\" in string else string


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    hexadecimal, octal, letter = escape.groups()
    return letter.translate(_CONTROLS) if letter else bytes([int(octal, 8) & 255 if octal else int(hexadecimal, 16)])


def first_string(body: bytes) -> str:
    found = re.search(_STRING, body[: 2 * _LONGEST_PATH])
    return os.fsdecode(_unescaped(found[1])) if found else ""


def program(body: bytes) -> Program:
    """The program that an execve line asks for."""
    found = _EXECVE.match(body)
    if found is None:
        return UNKNOWN_PROGRAM
    started, count = _executable(found[1][:_LONGEST_PATH])
    if not count:
        return started
    argv: list[str] = []
    while len(argv) < count and (found := _ARGUMENT.match(body, found.end())):
        argv.append(os.fsdecode(_unescaped(found[1])) + CUT * bool(found[2]))
    return identify(started.executable, argv)


@lru_cache(maxsize=256)
def _executable(path: bytes) -> tuple[Program, int]:
    """The program if it needs no arguments to be known, and how many it needs."""
    name = os.fsdecode(_unescaped(path)) or "(descriptor)"
    return Program(name), arguments_needed(name)


def may_hold_output(text: Text, bodies: Ints, ends: Ints) -> Flags:
    """Which of these write calls go to standard output or error, and are not plainly whole."""
    descriptor, digits = text.number_from(bodies + len("write("))
    doubtful: Flags = (digits == 1) & (descriptor >= 1) & (descriptor <= 2)
    rows = np.flatnonzero(doubtful)
    starts = text.find(b', "', bodies[rows], ends[rows])
    rows, starts = rows[starts >= 0], starts[starts >= 0]
    quotes = starts + first_true(text.rows(starts, 64) == ord('"'))
    whole = (_AFTER_STRING.match(text, quotes, ends[rows]).shape >= 0) & (quotes < ends[rows])
    doubtful[rows[whole & ~text.holds(quotes - 1, b"\\")]] = False
    return doubtful


def output(body: bytes) -> tuple[int, int] | None:
    """If what a write wrote follows its arguments: how many bytes, and how many of them are on later lines."""
    found = _STANDARD_WRITE.match(body)
    if found is None or _AFTER_STRING.pattern.match(body, found.end(1)):
        return None
    first_line, rest = _unescaped(found[1]).split(b"\n")[0].rstrip(b"\r \t"), found[3]
    for digits in range(1, 10):  # the output may begin with digits too
        if rest[:digits].isdigit() and rest.startswith(first_line, digits) and (first_line or len(rest) == digits):
            return int(rest[:digits]), int(rest[:digits]) - (len(rest) - digits + 1)
    return None
