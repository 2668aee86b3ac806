"""Traces with one process a file, as in ADFA-LD and PLAID: call numbers or names between blanks or commas."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np

from tercet.arrays import Flags, Ints, changes
from tercet.batch import NAMELESS, PID_BITS, PID_MASK, Batch, Close, Exit, Mark, Open, Origins, Trace
from tercet.sources.text.columns import MARGIN, MAX_SPAN, Text
from tercet.sources.text.lines import BYTE_ORDER_MARK, Unread
from tercet.syscalls.calls import ARCHITECTURES, call_id, numbering, resolve
from tercet.syscalls.vocabulary import UNKNOWN, token_of

_BYTES_AT_ONCE = 64 << 10
_TRACES_AT_ONCE = 1024
_SHORT_LINE = 200
_OTHER_LINES = 5
_BLANKS = b' \t\r\n,;"'
_DIGITS_AS_ZERO = bytes(ord("0") if chr(byte) in "0123456789" else byte * (byte in _BLANKS) for byte in range(256))
_NUMBER = re.compile(rb"-?\d{1,10}")
_WORD = re.compile(rb'[^\x00- ,;"]+')
_NOT_A_CALL = -1


def plainly_a_trace(head: bytes) -> bool:
    """A quick test, as a data set may have a hundred thousand files."""
    if head[:1].isdigit():
        shape = head[:160].translate(_DIGITS_AS_ZERO)
        return b"\0" not in shape and b"0000" not in shape
    words = head[:160].split()
    return bool(words) and all(map(_is_call, words[: -1 if len(head) > 160 and len(words) > 1 else None]))


def recognises(head: bytes) -> bool:
    """Small numbers or known names, perhaps with a few lines of something else."""
    lines = [words for line in head[:2048].split(b"\n") if (words := _WORD.findall(line))]
    others = sum(not _is_call(words[0]) for words in lines)
    words = [word for line in lines if _is_call(line[0]) for word in line]
    few_others = others <= min(_OTHER_LINES + len(lines) // 20, len(words) - 1)
    return few_others and sum(map(_is_call, words)) >= 0.85 * len(words) and b"\0" not in head[:2048]


@lru_cache(maxsize=1024)
def _is_call(word: bytes) -> bool:
    return len(word) <= 3 if word.isdigit() else token_of(word.decode("latin-1")) != UNKNOWN


@cache
def _kernel_names() -> set[str]:
    return {name for arch in ARCHITECTURES for name in numbering(arch).values()} - {"syscall"}  # a likely title


@lru_cache(maxsize=2048)
def _call(arch: str, word: bytes) -> int:
    if _NUMBER.fullmatch(word):
        return resolve(arch, int(word))
    name = word.decode("latin-1")
    known = token_of(name) != UNKNOWN or name in _kernel_names() or re.fullmatch(r"syscall_\w{1,18}|unknown", name)
    return call_id(name) if known else _NOT_A_CALL


@dataclass
class TraceReader:
    """Small files are read many at a time, so that numpy's fixed costs are shared."""

    origins: Origins
    arch: str = "i386"
    unread: Unread = field(default_factory=Unread)

    def __post_init__(self) -> None:
        self._origin = self.origins.new()
        self._opening: list[Mark] = [Open(0, self._origin, "thread")]
        self._traces = 0
        self._by_number = np.full(1000, -1)
        self._parts: list[bytes] = []
        self._size = 0
        # The files with bytes in `_parts`, and their offsets there. The first may have begun in an earlier batch.
        self._paths: list[str] = []
        self._offsets: list[int] = []
        self._lines_before = 0
        self._fresh = False

    def begin(self, path: str) -> None:
        self._parts.append(b"\n")
        self._size += 1
        self._paths.append(path)
        self._offsets.append(self._size)
        self._traces += 1
        self._fresh = True

    def feed(self, data: bytes) -> Iterator[Batch]:
        if self._fresh:
            data, self._fresh = data.removeprefix(BYTE_ORDER_MARK), False
        for low in range(0, len(data) + 1, _BYTES_AT_ONCE):
            self._parts.append(part := data[low : low + _BYTES_AT_ONCE])
            self._size += len(part)
            if self._size >= _BYTES_AT_ONCE or len(self._paths) >= _TRACES_AT_ONCE:
                yield self._read(self._take_unfinished_end())

    def close(self) -> Batch:
        batch = self._read(b"")
        batch.marks.append(Close(len(batch), self._origin))
        return batch

    def _take_unfinished_end(self) -> bytes:
        """A short line, or else a word, that the next bytes may go on with."""
        data = b"".join(self._parts)
        low = max(len(data) - MAX_SPAN, 0)
        whole = data.rfind(b"\n", low) + 1 or max(data.rfind(blank, low) + 1 for blank in _BLANKS) or low
        self._parts = [data[:whole]]
        return data[whole:]

    def _read(self, rest: bytes) -> Batch:
        text = Text(*self._parts)
        starts, calls = self._short_numbers(text) or self._words(text)
        offsets = np.array(self._offsets, np.int64) + MARGIN
        if calls.min(initial=0) == _NOT_A_CALL:
            kept = self._without_junk(text, starts, calls, offsets)
            starts, calls = starts[kept], calls[kept]
        firsts = np.searchsorted(starts, offsets)
        numbers = np.arange(self._traces - len(firsts), self._traces, dtype=np.int64)
        tasks = self._origin << PID_BITS | NAMELESS + numbers % (PID_MASK - NAMELESS)
        marks, keys, places = self._opening, tasks.tolist(), firsts.tolist()
        if self._opening and keys:
            marks.append(Trace(0, keys[0], self._paths[0]))
        for at, ended, task, path in zip(places[1:], keys, keys[1:], self._paths[1:], strict=False):
            marks += Exit(at, ended), Trace(at, task, path)
        if keys:
            self._lines_before = self._line_at(text, offsets, len(text.raw)) - 1
        self._opening, self._parts, self._size, self._paths, self._offsets = (
            [],
            [rest],
            len(rest),
            self._paths[-1:],
            [0],
        )
        return Batch(tasks.repeat(np.diff(firsts, append=len(starts))), calls.astype(np.uint16), None, marks)

    def _words(self, text: Text) -> tuple[Ints, Ints]:
        """The place and the call of each word."""
        data = text.data
        blank = (data <= ord(" ")) | (data == ord(",")) | (data == ord(";")) | (data == ord('"'))
        edges = np.flatnonzero(blank[1:] != blank[:-1])
        starts = edges[::2] + 1
        return starts, text.classify(starts, edges[1::2] - edges[::2], lambda word: _call(self.arch, word))

    def _short_numbers(self, text: Text) -> tuple[Ints, Ints] | None:
        """The same, if every word is a number of up to three digits: then its value is an index."""
        digits = text.data - np.uint8(ord("0"))
        is_digit = digits < 10
        pairs = is_digit[1:] & is_digit[:-1]
        if np.any((text.data > ord(" ")) != is_digit) or np.any(pairs[2:] & pairs[:-2]):
            return None
        digits *= is_digit
        values = (digits[:-2] * pairs[:-1]) * np.uint16(100) + (digits[1:-1] * np.uint8(10) + digits[2:])
        lasts = np.flatnonzero(is_digit[2:-1] > is_digit[3:])
        values = values.take(lasts).astype(np.intp)
        calls = self._by_number.take(values)
        if calls.min(initial=0) < 0:
            new = list(set(values[calls < 0].tolist()))
            self._by_number[new] = [resolve(self.arch, number) for number in new]
            calls = self._by_number.take(values)
        return lasts + 2, calls

    def _line_at(self, text: Text, offsets: Ints, at: int) -> int:
        file = int(np.searchsorted(offsets, at, "right")) - 1
        return (0 if file else self._lines_before) + text.raw.count(b"\n", offsets[file], at) + 1

    def _without_junk(self, text: Text, starts: Ints, calls: Ints, offsets: Ints) -> Flags:
        """Drop words that are no call, and short lines that begin with one, such as a title or a pasted prompt."""
        bounds = np.concatenate(([MARGIN], text.positions(ord("\n")), [len(text.raw) - MARGIN]))
        line = np.searchsorted(bounds[1:], starts)
        junk = calls == _NOT_A_CALL
        dropped = line[junk & changes(line) & (np.diff(bounds)[line] <= _SHORT_LINE)]
        at = starts.item(junk.argmax())
        path = self._paths[np.searchsorted(offsets, at, "right") - 1]
        self.unread.add(path, self._line_at(text, offsets, at), len(np.unique(line[junk])))
        kept: Flags = ~junk & ~np.isin(line, dropped)
        return kept
