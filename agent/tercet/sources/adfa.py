"""Traces with one process a file, as in ADFA-LD and PLAID: call numbers or names between blanks or commas."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from tercet.batch import NAMELESS, PID_BITS, PID_MASK, Batch, Close, Exit, Mark, Open, Origins, Trace
from tercet.sources.text.columns import MARGIN, MAX_SPAN, Text
from tercet.sources.text.lines import BYTE_ORDER_MARK, Unread
from tercet.syscalls.calls import call_id, resolve
from tercet.syscalls.vocabulary import UNKNOWN, token_of

_BYTES_AT_ONCE = 96 << 10
_TRACES_AT_ONCE = 1024
_BLANKS = b" \t\r\n,;"
_NUMBER = re.compile(rb"-?\d{1,10}")
_NAME = re.compile(rb"[a-z_][a-z_0-9]{1,39}")
_WORD = re.compile(rb"[^\x00- ,;]+")
_NOT_A_CALL = -1


def plainly_a_trace(head: bytes) -> bool:
    """A quick test, as a data set may have a hundred thousand files."""
    if head[:1].isdigit():
        return not head[:160].translate(None, b"0123456789 \r\n")
    words = head[:160].split()[:-1]
    return len(words) > 8 and all(map(_is_call, words))


def recognises(head: bytes) -> bool:
    """Numbers or known names, perhaps below a few lines of something else."""
    lines = [words for line in head[:2048].split(b"\n") if (words := _WORD.findall(line))]
    first = next((at for at, words in enumerate(lines[:4]) if _is_call(words[0])), len(lines))
    words = [word for line in lines[first:] for word in line][:40]
    return bool(words) and sum(map(_is_call, words)) >= 0.85 * len(words)


@lru_cache(maxsize=1024)
def _is_call(word: bytes) -> bool:
    return word.isdigit() or token_of(word.decode("latin-1")) != UNKNOWN


@dataclass
class TraceReader:
    """Small files are read many at a time, so that numpy's fixed costs are shared."""

    origins: Origins
    arch: str = "i386"
    unread: Unread = field(default_factory=Unread)

    def __post_init__(self) -> None:
        self._origin = self.origins.new()
        self._task = 0
        self._traces = 0
        self._calls: dict[bytes, int] = {}
        self._parts: list[bytes] = []
        self._size = 0
        self._partial = b""
        self._fresh = False
        self._marks: list[Mark] = [Open(0, self._origin, "thread")]  # placed by byte offset until they are read
        # Each file with bytes in `_parts`: its offset there, its task and its path.
        self._files: list[tuple[int, int, str]] = []
        self._line = 1  # of the first of those files, at its first byte there
        self._in_line = self._in_junk = False  # the bytes go on with a line, and that line is no trace

    def begin(self, path: str) -> None:
        self._end_trace()
        self._task = self._origin << PID_BITS | NAMELESS + self._traces % (PID_MASK - NAMELESS)
        self._traces += 1
        self._fresh = True
        self._marks.append(Trace(self._size, self._task, path))
        self._files.append((self._size, self._task, path))

    def feed(self, data: bytes) -> Iterator[Batch]:
        if self._fresh:
            data, self._fresh = data.removeprefix(BYTE_ORDER_MARK), False
        for low in range(0, len(data), _BYTES_AT_ONCE):
            part = self._partial + data[low : low + _BYTES_AT_ONCE]
            whole = len(part) if part[-1] in _BLANKS else max(map(part.rfind, _BLANKS)) + 1
            self._partial = part[whole : whole + MAX_SPAN]
            self._add(part[:whole])
            if self._size >= _BYTES_AT_ONCE or len(self._files) >= _TRACES_AT_ONCE:
                yield self.flush()

    def close(self) -> Batch:
        self._end_trace()
        self._marks.append(Close(self._size, self._origin))
        return self.flush()

    def flush(self) -> Batch:
        text = Text(*self._parts)
        blank = (text.data <= ord(" ")) | (text.data == ord(",")) | (text.data == ord(";"))
        edges = np.flatnonzero(blank[1:] != blank[:-1]) + 1
        starts = edges[::2]
        calls = text.classify(starts, edges[1::2] - starts, self._call)
        if self._in_junk or calls.min(initial=0) == _NOT_A_CALL:
            kept = self._without_junk(text, starts.tolist(), calls.tolist())
            starts, calls = starts[kept], calls[kept]
        elif len(starts):
            self._in_line = text.raw.find(b"\n", starts[-1]) < 0
        elif b"\n" in text.raw:
            self._in_line = False
        marks, files = self._marks, self._files
        for mark, at in zip(marks, np.searchsorted(starts, [m.at + MARGIN for m in marks]).tolist(), strict=True):
            mark.at = at
        firsts = np.searchsorted(starts, [offset + MARGIN for offset, _, _ in files])
        tasks = np.repeat(np.array([task for _, task, _ in files], np.int64), np.diff(firsts, append=len(starts)))
        if files:
            self._line = self._line_at(text, len(files) - 1, len(text.raw))
        self._parts, self._size, self._marks = [], 0, []
        self._files = [(0, task, path) for _, task, path in files[-1:]]
        return Batch(tasks, calls.astype(np.uint16), None, marks)

    def _add(self, part: bytes) -> None:
        self._parts.append(part)
        self._size += len(part)

    def _end_trace(self) -> None:
        if self._task:
            self._add(self._partial + b"\n")
            self._partial = b""
            self._marks.append(Exit(self._size, self._task))

    def _call(self, word: bytes) -> int:
        call = self._calls.get(word)
        if call is None:
            if _NUMBER.fullmatch(word):
                call = resolve(self.arch, int(word))
            else:
                call = call_id(word.decode()) if _NAME.fullmatch(word) else _NOT_A_CALL
            if len(self._calls) < 4096:
                self._calls[word] = call
        return call

    def _line_at(self, text: Text, file: int, offset: int) -> int:
        return (1 if file else self._line) + text.raw.count(b"\n", self._files[file][0] + MARGIN, offset)

    def _without_junk(self, text: Text, starts: list[int], calls: list[int]) -> list[bool]:
        """Drop words that are no call, and whole lines that begin with one, such as a pasted prompt."""
        kept, previous = [], 0
        offsets = [offset + MARGIN for offset, _, _ in self._files]
        for start, call in zip([*starts, len(text.raw)], [*calls, None], strict=True):
            if text.raw.find(b"\n", previous, start) >= 0:
                self._in_line = self._in_junk = False
            if call is None:
                break
            if call == _NOT_A_CALL and not self._in_junk:
                file = int(np.searchsorted(offsets, start, "right")) - 1
                self.unread.add(self._files[file][2], 0 if self.unread.first else self._line_at(text, file, start))
                self._in_junk = not self._in_line
            kept.append(call != _NOT_A_CALL and not self._in_junk)
            self._in_line, previous = True, start
        return kept
