"""Bytes in any pieces to whole lines, and the count of those that made no sense."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tercet.arrays import Ints
from tercet.sources.text.columns import MARGIN, Text

# A reader needs the two ends of a line, so the middle of a longer one is dropped rather than kept in memory.
MAX_LINE = 1 << 20
_KEPT_END = 4096
_LINES_AT_ONCE = 16384
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


@dataclass(slots=True)
class Lines:
    text: Text
    starts: Ints
    ends: Ints  # before the line break, and any blanks before that
    first: int  # how many lines the reader had before these

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> bytes:
        return self.text.raw[self.starts.item(row) : self.ends.item(row)]


@dataclass(slots=True)
class Splitter:
    partial: bytes = b""
    count: int = 0

    def feed(self, data: bytes) -> Iterator[Lines]:
        whole = data.rfind(b"\n") + 1
        if whole:
            text = Text(self.partial, memoryview(data)[:whole])
            self.partial = b""
            breaks = text.positions(ord("\n"))
            start = MARGIN + len(BYTE_ORDER_MARK) * text.raw.startswith(BYTE_ORDER_MARK, MARGIN)
            for low in range(0, len(breaks), _LINES_AT_ONCE):
                ends = breaks[low : low + _LINES_AT_ONCE]
                starts = np.concatenate(([start], ends[:-1] + 1))
                start = int(ends[-1]) + 1
                self.count += len(ends)
                yield Lines(text, starts, _trimmed(text, starts, ends), self.count - len(ends))
        self.partial += data[whole:]
        if len(self.partial) > MAX_LINE + _KEPT_END:
            self.partial = self.partial[:MAX_LINE] + self.partial[-_KEPT_END:]

    def finish(self) -> Iterator[Lines]:
        """The last line, if it had no line break."""
        return self.feed(b"\n" if self.partial else b"")


def _trimmed(text: Text, starts: Ints, ends: Ints) -> Ints:
    """Windows adds a carriage return to each line, and a copy from a terminal any number of blanks."""
    for _ in range(3):
        last = text.data.take(ends - 1)
        padded = ((last == ord("\r")) | (last == ord(" ")) | (last == ord("\t"))) & (ends > starts)
        if not padded.any():
            return ends
        ends = ends - padded
    rows = np.flatnonzero(padded)
    spans = zip(starts[rows].tolist(), ends[rows].tolist(), strict=True)
    ends[rows] = [start + len(text.raw[start:end].rstrip(b"\r \t")) for start, end in spans]
    return ends


@dataclass(slots=True)
class Unread:
    """Lines that could not be read. Their text is not kept: it may hold what a watched program read or wrote."""

    count: int = 0
    first: str = ""  # FILE:LINE

    def add(self, path: str, line: int, count: int = 1) -> None:
        self.first = self.first or f"{path}:{line}"
        self.count += count
