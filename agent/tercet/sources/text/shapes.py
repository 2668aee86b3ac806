"""Match one regular expression against the start of many lines, at numpy's speed.

The lines of a log begin in a few shapes that differ only in their digits. So one line is matched by the expression,
and every line of its shape by comparing bytes; the groups of all of them lie at the same offsets. Lines of a rare
shape are matched one by one, by the same expression.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from tercet.arrays import Flags, Ints
from tercet.sources.text.columns import MAX_SPAN, Text, bit_rows

_WORTH_A_PASS = 24  # lines that repay one comparison's fixed cost
_LINES_PER_MATCH = 100  # a line costs this many times less to compare than to match
_POOR_PASSES = 4
_ZEROED = bytes.maketrans(b"123456789", b"000000000")
_DIGIT_SPREAD = bytes(9 * (byte == ord("0")) for byte in range(256))


@dataclass(slots=True)
class Matches:
    text: Text
    starts: Ints
    shape: Ints  # each line's index in `samples`, or -1 if it did not match
    samples: list[re.Match[bytes]]

    def only(self, rows: Ints) -> "Matches":
        return Matches(self.text, self.starts[rows], self.shape[rows], self.samples)

    def each(self, value: Callable[[re.Match[bytes]], int], unmatched: int = 0) -> Ints:
        """A value that depends on the shape alone, for each line."""
        return np.array([*map(value, self.samples), unmatched]).take(self.shape)

    def any(self, group: str) -> bool:
        return any(sample[group] is not None for sample in self.samples)

    def has(self, *groups: str) -> Flags:
        """The lines in which one of these groups took part."""
        found = [any(sample[group] is not None for group in groups) for sample in self.samples]
        return np.array([*found, False]).take(self.shape)

    def span(self, group: str) -> tuple[Ints, Ints]:
        """The start and length of a group in each line; the length is 0 where it took no part."""
        starts = self.starts + self.each(lambda sample: max(sample.start(group) - sample.start(), 0))
        return starts, self.each(lambda sample: sample.end(group) - sample.start(group))

    def end(self) -> Ints:
        return self.starts + self.each(lambda sample: len(sample[0]))

    def number(self, group: str) -> Ints:
        """The value of a group of digits; 0 where it took no part."""
        ends = self.starts + self.each(lambda sample: max(sample.end(group) - sample.start(), 0))
        return self.text.number(ends, self.each(lambda sample: sample.end(group) - sample.start(group)))

    def microseconds(self, group: str) -> Ints:
        """The value of a group that holds a second's decimals."""

        def length(sample: re.Match[bytes]) -> int:
            return min(sample.end(group) - sample.start(group), 6)

        ends = self.starts + self.each(lambda sample: max(sample.start(group) - sample.start(), 0) + length(sample))
        return self.text.number(ends, self.each(length)) * self.each(lambda sample: 10 ** (6 - length(sample)))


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
        left, poor = np.arange(len(starts)), 0
        while len(left) >= _WORTH_A_PASS and poor < _POOR_PASSES:
            row = left[len(left) * (2 * poor + 3) // 11]
            sample = self.pattern.match(text.raw, starts[row], ends[row])
            if sample is None or len(sample[0]) > MAX_SPAN:
                poor += 1
                continue
            differs = self._differences(text, starts if len(left) == len(starts) else starts[left], sample)
            before = len(left)
            shape[left[differs == 0]] = len(samples)
            samples.append(sample)
            left = left[differs != 0]
            poor += before - len(left) < _WORTH_A_PASS + before // _LINES_PER_MATCH
        known: dict[tuple[object, ...], int] = {}
        exact = [group for group, alike in self._alike.items() if alike is None]
        for row, start, end in zip(left.tolist(), starts[left].tolist(), ends[left].tolist(), strict=True):
            if sample := self.pattern.match(text.raw, start, end):
                index = known.setdefault((sample[0].translate(_ZEROED), *map(sample.group, exact)), len(samples))
                if index == len(samples):
                    samples.append(sample)
                shape[row] = index
        return Matches(text, starts, shape, samples)

    def _differences(self, text: Text, starts: Ints, sample: re.Match[bytes]) -> Ints:
        """Zero for each line of the sample's shape: one whose every byte is within `spread` above `lowest`."""
        lowest = bytearray(sample[0].translate(_ZEROED))
        spread = lowest.translate(_DIGIT_SPREAD)
        for group, alike in self._alike.items():
            for at, byte in enumerate(sample[group] or b"", sample.start(group) - sample.start()):
                varies = alike is not None and alike[0] <= byte <= alike[1]
                lowest[at], spread[at] = (alike[0], alike[1] - alike[0]) if alike and varies else (byte, 0)
        width = 32 if len(lowest) <= 32 else -(-len(lowest) // 64) * 64
        rows = text.rows(starts, width).ravel()
        rows -= np.frombuffer(lowest.ljust(width) * len(starts), np.uint8)
        outside = rows > np.frombuffer(spread.ljust(width, b"\xff") * len(starts), np.uint8)
        bits = bit_rows(outside.reshape(-1, width))
        differs: Ints = bits[:, 0]  # type: ignore[assignment]
        for word in range(1, bits.shape[1]):
            differs = differs | bits[:, word]
        return differs
