"""Match one regular expression against the start of many lines, at numpy's speed.

The lines of a log begin in a few shapes that differ only in their digits. So one line is matched by the expression,
and every line of its shape by comparing bytes; the groups of all of them lie at the same offsets. Lines of a rare
shape are matched one by one, by the same expression.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from tercet.arrays import Flags, Ints, changes
from tercet.sources.text.columns import MAX_SPAN, Text, bit_rows, lowest_bit

_WORTH_A_PASS = 24  # lines that repay one comparison's fixed cost
_LINES_PER_ROW = 64
_WHOLE = ""  # stands for the whole match among the groups
_ZEROED = bytes.maketrans(b"123456789", b"000000000")
_ZEROED_BYTES = np.frombuffer(_ZEROED, np.uint8)
_DIGIT_SPREAD = bytes(9 * (byte == ord("0")) for byte in range(256))


@dataclass(slots=True)
class Matches:
    text: Text
    starts: Ints
    shape: Ints  # each line's index in `samples`, or -1 if it did not match
    samples: list[re.Match[bytes]]
    # For each group, its offset and its length in each sample, and last in a line that did not match.
    layout: dict[str, tuple[Ints, Ints]]

    def only(self, rows: Ints) -> "Matches":
        return Matches(self.text, self.starts.take(rows), self.shape.take(rows), self.samples, self.layout)

    def each(self, value: Callable[[re.Match[bytes]], int], unmatched: int = 0) -> Ints:
        """A value that depends on the shape alone, for each line."""
        return np.array([*map(value, self.samples), unmatched]).take(self.shape)

    def any(self, group: str) -> bool:
        return group in self.layout

    def has(self, *groups: str) -> Flags:
        """The lines in which one of these groups took part."""
        found = np.zeros(len(self.samples) + 1, np.bool_)
        for group in filter(self.any, groups):
            found |= self.layout[group][1] > 0
        return found.take(self.shape)

    def span(self, group: str) -> tuple[Ints, Ints]:
        """The start and length of a group in each line; the length is 0 where it took no part."""
        if group not in self.layout:
            return self.starts, np.zeros(len(self.starts), np.int64)
        offsets, lengths = self.layout[group]
        return self.starts + offsets.take(self.shape), lengths.take(self.shape)

    def end(self) -> Ints:
        return self.starts + self.layout[_WHOLE][1].take(self.shape)

    def number(self, group: str, digits: int = 16) -> Ints:
        """The value of a group's first digits; 0 where it took no part."""
        if group not in self.layout:
            return np.zeros(len(self.starts), np.int64)
        offsets, lengths = self.layout[group]
        lengths = np.minimum(lengths, digits)
        ends = self.starts + (offsets + lengths).take(self.shape)
        return self.text.number(ends, lengths.take(self.shape), long=lengths.max() > 8)

    def microseconds(self, group: str) -> Ints:
        """The value of a group that holds a second's decimals."""
        value = self.number(group, 6)
        if group in self.layout:
            value *= (10 ** (6 - np.minimum(self.layout[group][1], 6))).take(self.shape)
        return value


class Grammar:
    """An expression that treats all digits alike and looks no further than its match.

    `alike` gives, for a group, another range of bytes that it treats alike; with None, its very bytes are the shape.
    """

    def __init__(self, pattern: bytes, alike: Mapping[str, bytes | None]) -> None:
        self.pattern = re.compile(pattern, re.VERBOSE)
        self._alike = alike

    def match(self, text: Text, starts: Ints, ends: Ints) -> Matches:
        shape = np.full(len(starts), -1)
        samples: list[re.Match[bytes]] = []
        groups, rare = [np.arange(len(starts))], [shape[:0]]
        while groups:
            rows = groups.pop()
            worth = len(rows) >= _WORTH_A_PASS and len(samples) <= len(starts) // _WORTH_A_PASS
            sample = self._sample(text, starts, ends, rows) if worth else None
            if sample is None:
                rare.append(rows)
                continue
            whole = len(rows) == len(starts)
            others, how = self._others(text, starts if whole else starts.take(rows), sample)
            shape[slice(None) if whole else rows] = len(samples)
            samples.append(sample)
            if len(others):
                # Lines of one shape differ from the sample in the same way.
                packed = np.sort(how << 32 | rows.take(others))
                groups += np.split(packed & 0xFFFFFFFF, np.flatnonzero(changes(packed >> 32))[1:])
        left = np.concatenate(rare)
        shape[left] = -1
        known: dict[tuple[object, ...], int] = {}
        exact = [group for group, alike in self._alike.items() if alike is None]
        for row, start, end in zip(left.tolist(), starts[left].tolist(), ends[left].tolist(), strict=True):
            if sample := self.pattern.match(text.raw, start, end):
                index = known.setdefault((sample[0].translate(_ZEROED), *map(sample.group, exact)), len(samples))
                if index == len(samples):
                    samples.append(sample)
                shape[row] = index
        return Matches(text, starts, shape, samples, self._layout(samples))

    def _sample(self, text: Text, starts: Ints, ends: Ints, rows: Ints) -> re.Match[bytes] | None:
        for fifth in (2, 1, 3, 4):
            row = rows.item(len(rows) * fifth // 5)
            sample = self.pattern.match(text.raw, starts.item(row), ends.item(row))
            if sample and len(sample[0]) <= MAX_SPAN:
                return sample
        return None

    def _layout(self, samples: list[re.Match[bytes]]) -> dict[str, tuple[Ints, Ints]]:
        unmatched = [0, 0] * (self.pattern.groups + 1)
        bounds = [bound for sample in samples for span in sample.regs for bound in span] + unmatched
        spans = np.array(bounds, np.int64).reshape(len(samples) + 1, -1, 2)
        offsets, lengths = np.maximum(spans[:, :, 0] - spans[:, :1, 0], 0).T, (spans[:, :, 1] - spans[:, :, 0]).T
        took_part = lengths.max(axis=1).tolist()
        groups = {_WHOLE: 0} | {name: index for name, index in self.pattern.groupindex.items() if took_part[index]}
        return {name: (offsets[index], lengths[index]) for name, index in groups.items()}

    def _others(self, text: Text, starts: Ints, sample: re.Match[bytes]) -> tuple[Ints, Ints]:
        """The lines that are not of the sample's shape, and for each the place and the byte where it first differs.

        A line of the shape has every byte within `spread` above `lowest`.
        """
        lowest = bytearray(sample[0].translate(_ZEROED))
        spread = lowest.translate(_DIGIT_SPREAD)
        for group, alike in self._alike.items():
            for at, byte in enumerate(sample[group] or b"", sample.start(group) - sample.start()):
                varies = alike is not None and alike[0] <= byte <= alike[1]
                lowest[at], spread[at] = (alike[0], alike[1] - alike[0]) if alike and varies else (byte, 0)
        width = 32 if len(lowest) <= 32 else -(-len(lowest) // 64) * 64
        # numpy is slow over short rows, so several lines make one row.
        padded = np.concatenate((starts, np.zeros(-len(starts) % _LINES_PER_ROW, np.int64)))
        rows = text.rows(padded, width).reshape(-1, width * _LINES_PER_ROW)
        rows -= np.frombuffer(lowest.ljust(width) * _LINES_PER_ROW, np.uint8)
        outside = rows.view(np.bool_)
        np.greater(rows, np.frombuffer(spread.ljust(width, b"\xff") * _LINES_PER_ROW, np.uint8), out=outside)
        bits = bit_rows(outside.reshape(-1, width))[: len(starts)]
        differs: Flags = bits[:, 0] != 0
        for word in range(1, bits.shape[1]):
            differs |= bits[:, word] != 0
        others = np.flatnonzero(differs)
        place = lowest_bit(bits.take(others, axis=0))
        return others, place << 8 | _ZEROED_BYTES.take(text.data.take(starts.take(others) + place))
