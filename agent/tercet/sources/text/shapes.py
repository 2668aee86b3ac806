"""Match one regular expression against the start of many lines, at numpy's speed.

The lines of a log begin in a few shapes that differ only in their digits. So one line is matched by the expression,
and every line of its shape by comparing bytes; the groups of all of them lie at the same offsets. Lines of a rare
shape are matched one by one, by the same expression. The shapes that are remembered change the speed, never a result.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tercet.arrays import Flags, Ints
from tercet.sources.text.columns import MAX_SPAN, Text

Sample = re.Match[bytes]

_WORTH_LEARNING = 64  # lines; among fewer, no new shape is remembered
_TRIED = 32  # lines of unknown shapes, in one round of learning
_MAX_SHAPES = 160
_BYTES_AT_ONCE = 96 << 10
_ZEROED = bytes.maketrans(b"123456789", b"000000000")
_DIGIT_SPREAD = bytes(9 * (byte == ord("0")) for byte in range(256))


@dataclass(slots=True)
class Matches:
    text: Text
    starts: Ints
    shape: Ints  # each line's index in `samples`, or -1 if it did not match
    samples: list[Sample]
    # By group and shape. The last shape is that of a line that did not match.
    offsets: Ints
    lengths: Ints
    present: Flags  # the shapes that some line has
    groups: dict[str, int]  # those that took part in some line

    def only(self, rows: Ints) -> "Matches":
        shape, present = self.shape.take(rows), np.zeros_like(self.present)
        present[shape] = True
        return replace(self, starts=self.starts.take(rows), shape=shape, present=present)

    def each(self, value: Callable[[Sample], int], unmatched: int = 0) -> Ints:
        """A value that depends on the shape alone, for each line."""
        return np.array([*map(value, self.samples), unmatched], np.int64).take(self.shape)

    def any(self, group: str) -> bool:
        return group in self.groups

    def has(self, *groups: str) -> Flags:
        """The lines in which one of these groups took part."""
        found: Flags = self.lengths[[self.groups[group] for group in groups if group in self.groups]].sum(axis=0) > 0
        if len(values := set(found[self.present].tolist())) == 1:
            return np.full(len(self.shape), values.pop())
        return found.take(self.shape)

    def span(self, group: str) -> tuple[Ints, Ints]:
        """The start and length of a group in each line; the length is 0 where it took no part."""
        if (index := self.groups.get(group)) is None:
            return self.starts, np.zeros(len(self.starts), np.int64)
        return self.starts + self.offsets[index].take(self.shape), self.lengths[index].take(self.shape)

    def end(self) -> Ints:
        ends: Ints = self.starts + self._by_line(self.lengths[0])
        return ends

    def number(self, group: str, digits: int = 16) -> Ints:
        """The value of a group's first digits; 0 where it took no part."""
        if (index := self.groups.get(group)) is None:
            return np.zeros(len(self.starts), np.int64)
        lengths = np.minimum(self.lengths[index], digits)
        ends = self.starts + self._by_line(self.offsets[index] + lengths)
        return self.text.number(ends, self._by_line(lengths), long=lengths.max() > 8)

    def microseconds(self, group: str) -> Ints:
        """The value of a group that holds a second's decimals."""
        value = self.number(group, 6)
        if (index := self.groups.get(group)) is not None:
            value *= self._by_line(10 ** (6 - np.minimum(self.lengths[index], 6)))
        return value

    def _by_line(self, by_shape: Ints) -> Ints:
        """One value, if it is that of every line."""
        values = by_shape[self.present]
        return values[:1] if len(set(values.tolist())) == 1 else by_shape.take(self.shape)


class _Shapes:
    """A line is of a shape if its every byte is within that shape's `spread` above its `lowest`.

    A decision tree on a few bytes picks the one shape that a line may have, so each line is compared once.
    """

    def __init__(self, samples: dict[tuple[bytes, bytes], Sample]) -> None:
        """Takes a sample for each `lowest` and `spread`."""
        self.samples = samples
        self._sizes = np.array([len(lowest) for lowest, _ in samples])
        width = -(-int(self._sizes.max()) // 8) * 8
        self._lowest = np.frombuffer(b"".join(low.ljust(width, b"\0") for low, _ in samples), np.uint8)
        self._spread = np.frombuffer(b"".join(spread.ljust(width, b"\xff") for _, spread in samples), np.uint8)
        self._lowest, self._spread = self._lowest.reshape(-1, width), self._spread.reshape(-1, width)
        # A node looks at the byte at its place. The first nodes are the shapes, which lead to themselves.
        self._places = np.zeros(2 * len(samples), np.intp)
        self._next = np.arange(2 * len(samples)).repeat(256).reshape(-1, 256)
        self._nodes = len(samples)
        self._root = self._grow(np.arange(len(samples)))

    def _grow(self, shapes: Ints) -> int:
        lowest = self._lowest[shapes]
        place = int((lowest != lowest[0]).any(axis=0).argmax())
        kinds = set(lowest[:, place].tolist())
        if len(kinds) == 1:
            return int(shapes[0])
        node, self._nodes = self._nodes, self._nodes + 1
        self._places[node], self._next[node] = place, shapes[0]
        for low in sorted(kinds):
            alike = shapes[lowest[:, place] == low]
            self._next[node, low : low + int(self._spread[alike, place].max()) + 1] = self._grow(alike)
        return node

    def of(self, text: Text, starts: Ints, ends: Ints) -> Ints:
        """Each line's shape, or -1."""
        shape: Ints = self._next[self._root].take(text.data[self._places[self._root] :].take(starts))
        inner = np.flatnonzero(shape >= len(self.samples))
        while len(inner):
            everywhere = 2 * len(inner) > len(starts)
            nodes, places = (shape, starts) if everywhere else (shape.take(inner), starts.take(inner))
            nodes = self._next.take((nodes << 8) + text.data.take(places + self._places.take(nodes)))
            shape[slice(None) if everywhere else inner] = nodes
            inner = np.flatnonzero(shape >= len(self.samples))
        sizes = self._sizes.take(shape)
        width = -(-int(sizes.max()) // 8) * 8
        lowest, spread = self._lowest[:, :width].copy(), self._spread[:, :width].copy()
        for low in range(0, len(starts), step := _BYTES_AT_ONCE // width):
            some = shape[low : low + step]
            rows = text.rows(starts[low : low + step], width)
            rows -= lowest.take(some, axis=0)
            outside = rows > spread.take(some, axis=0)
            if outside.any():
                some[np.flatnonzero(outside) // width] = -1
        shape[sizes > ends - starts] = -1
        return shape


class Grammar:
    """An expression that treats all digits alike and looks no further than its match.

    `alike` gives, for a group, another range of bytes that it treats alike; with None, its very bytes are the shape.
    """

    def __init__(self, pattern: bytes, alike: Mapping[str, bytes | None]) -> None:
        self.pattern = re.compile(pattern, re.VERBOSE)
        self._alike = alike
        self._exact = [group for group, alike in alike.items() if alike is None]
        self._shapes: _Shapes | None = None
        self._spans = self._spans_of([])

    def match(self, text: Text, starts: Ints, ends: Ints) -> Matches:
        if self._shapes and len(self._shapes.samples) >= _MAX_SHAPES:
            self._shapes, self._spans = None, self._spans_of([])
        shape = self._shapes.of(text, starts, ends) if self._shapes and len(starts) else np.full(len(starts), -1)
        left = np.flatnonzero(shape < 0)
        while len(left) and len(starts) >= _WORTH_LEARNING and (shapes := self._learn(text, starts, ends, left)):
            shape[left] = shapes.of(text, starts.take(left), ends.take(left))
            left = left[shape.take(left) < 0]
        samples = list(self._shapes.samples.values()) if self._shapes else []
        remembered = len(samples)
        known: dict[tuple[object, ...], int] = {}
        for row, start, end in zip(left.tolist(), starts[left].tolist(), ends[left].tolist(), strict=True):
            if sample := self.pattern.match(text.raw, start, end):
                key = (sample[0].translate(_ZEROED), *map(sample.group, self._exact))
                shape[row] = index = known.setdefault(key, len(samples))
                if index == len(samples):
                    samples.append(sample)
        spans = (
            np.concatenate((self._spans[..., :-1], self._spans_of(samples[remembered:])), 2) if known else self._spans
        )
        present = np.zeros(len(samples) + 1, np.bool_)
        present[shape] = True
        offsets, lengths = spans * present
        took_part = lengths.max(axis=1).tolist()
        groups = {name: index for name, index in self.pattern.groupindex.items() if took_part[index]}
        return Matches(text, starts, shape, samples, offsets, lengths, present, groups)

    def _learn(self, text: Text, starts: Ints, ends: Ints, rows: Ints) -> _Shapes | None:
        """Add the shapes of some of these lines, if there is room and any is new."""
        samples = dict(self._shapes.samples) if self._shapes else {}
        before = len(samples)
        for row in rows[:: len(rows) // _TRIED + 1].tolist() if before < _MAX_SHAPES else ():
            found = self.pattern.match(text.raw, starts.item(row), ends.item(row))
            # Matched again alone, so that the sample does not keep the whole text in memory.
            if found and len(found[0]) <= MAX_SPAN and (sample := self.pattern.fullmatch(found[0])):
                samples.setdefault(self._ranges(sample), sample)
        if len(samples) == before:
            return None
        self._shapes, self._spans = _Shapes(samples), self._spans_of(list(samples.values()))
        return self._shapes

    def _ranges(self, sample: Sample) -> tuple[bytes, bytes]:
        lowest = bytearray(sample[0].translate(_ZEROED))
        spread = lowest.translate(_DIGIT_SPREAD)
        for group, alike in self._alike.items():
            for at, byte in enumerate(sample[group] or b"", sample.start(group)):
                varies = alike is not None and alike[0] <= byte <= alike[1]
                lowest[at], spread[at] = (alike[0], alike[1] - alike[0]) if alike and varies else (byte, 0)
        return bytes(lowest), bytes(spread)

    def _spans_of(self, samples: list[Sample]) -> Ints:
        """Offsets and lengths, as `Matches` has them."""
        unmatched = [0, 0] * (self.pattern.groups + 1)
        bounds = [bound for sample in samples for span in sample.regs for bound in span] + unmatched
        starts, ends = np.array(bounds, np.int64).reshape(len(samples) + 1, -1, 2).T
        return np.stack((np.maximum(starts - starts[0], 0), ends - starts))
