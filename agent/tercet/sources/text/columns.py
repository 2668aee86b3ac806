"""Fields of many lines at once: each operation takes an array of offsets into one chunk of a log."""

import os
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tercet.arrays import Bytes, Flags, Ints, Words, equal_rows, map_distinct, numbered, rows_at

MARGIN = 640  # blanks around the chunk, so that fixed-width loads near its ends stay inside the buffer
MAX_SPAN = 256
_MAX_COMPARED = 512
_FARTHEST = 1024
_BLANKS = b" " * MARGIN
# Row n keeps the low nibbles of the last n bytes.
_DIGIT_MASKS = {
    width: ((np.arange(width, 0, -1) <= np.arange(width + 1)[:, None]) * np.uint8(0x0F)).view(np.uint64)
    for width in (8, 16)
}
_DIGIT_SUMS = [
    (np.uint64((factor << shift) + 1), np.uint64(shift), np.uint64(mask))
    for factor, shift, mask in ((10, 8, 0x00FF00FF00FF00FF), (100, 16, 0x0000FFFF0000FFFF), (10000, 32, 0))
]
_SHORT_SPAN = 16
_SEARCHED_TOGETHER = 16
_CACHED = 128 << 10  # bytes that stay in the processor's cache between two steps
# Random, so that a watched program cannot choose two names with one hash.
_HASH_FACTORS = np.frombuffer(os.urandom(MAX_SPAN), np.uint32).astype(np.uint64) << np.uint64(16) | np.uint64(1)


@lru_cache(maxsize=8)
def _prefix_masks(width: int) -> Bytes:
    """Row n keeps the first n bytes."""
    return (np.arange(width) < np.arange(width + 1)[:, None]).astype(np.uint8) * np.uint8(255)


def word(literal: bytes) -> np.uint64:
    return np.uint64(int.from_bytes(literal, "little"))


def bit_rows(flags: Flags) -> Words:
    """Rows of 8, 16, 32 or a multiple of 64 flags as integers, the first flag lowest."""
    count, width = flags.shape
    packed: Words = np.packbits(flags.ravel(), bitorder="little").view(f"<u{min(width // 8, 8)}")
    return packed.reshape(count, max(width // 64, 1))


def first_true(flags: Flags) -> Ints:
    """The first true column of each row, or the width if there is none. Rows are as `bit_rows` takes them."""
    bits = bit_rows(flags)
    zeros_below = np.bitwise_count(~bits & (bits - 1))
    found: Ints = zeros_below[:, 0].astype(np.int64)
    for word in range(1, bits.shape[1]):
        found += zeros_below[:, word] * (found == 64 * word)
    return found


class Text:
    def __init__(self, *parts: bytes | memoryview) -> None:
        self.raw = b"".join((_BLANKS, *parts, _BLANKS))
        self.data = np.frombuffer(self.raw, np.uint8)
        self._words: Words = np.ndarray((len(self.raw) - 7,), "<u8", self.raw, strides=(1,))

    def positions(self, byte: int) -> Ints:
        """Where a rare byte stands. Packed, its flags are searched sixteen at a time."""
        blocks = range(0, len(self.data) - _SEARCHED_TOGETHER, _CACHED)  # the margin has none
        packed = np.concatenate([np.packbits(self.data[low : low + _CACHED] == byte, None, "little") for low in blocks])
        groups = packed[: len(packed) // 2 * 2].view("<u2")
        places = np.flatnonzero(groups != 0)
        bits = groups.take(places)
        if np.any(bits & (bits - np.uint16(1))):
            hits = np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(np.bool_))
            return places.take(hits // _SEARCHED_TOGETHER) * _SEARCHED_TOGETHER + (hits & _SEARCHED_TOGETHER - 1)
        found: Ints = places * _SEARCHED_TOGETHER + np.bitwise_count(bits - np.uint16(1))
        return found

    def rows(self, starts: Ints, width: int) -> Bytes:
        return rows_at(self.data, starts, width)

    def words(self, starts: Ints) -> Words:
        """The eight bytes at each start."""
        return self._words[starts]

    def holds(self, starts: Ints, literal: bytes) -> Flags:
        """Where the text goes on with `literal`, which has at most eight bytes."""
        matches: Flags = self.words(starts) & np.uint64((1 << 8 * len(literal)) - 1) == word(literal)
        return matches

    def number(self, ends: Ints, lengths: Ints, long: bool = False) -> Ints:
        """The value of the digits that stop at each end: at most 8, or 16 if `long`. One length may do for all."""
        width = 16 if long else 8
        words = self.rows(ends - width, width).view(np.uint64)
        masks = _DIGIT_MASKS[width].take(lengths, axis=0)
        for column in range(words.shape[1]):  # numpy is slow over short rows
            words[:, column] &= masks[:, column]
        # Three multiplications sum eight digits in a word: into pairs, fours, then the whole.
        for factor, shift, mask in _DIGIT_SUMS:
            words *= factor
            words >>= shift
            if mask:
                words &= mask
        values = words.view(np.int64)
        return values[:, 0] * 100_000_000 + values[:, 1] if long else values[:, 0]

    def number_from(self, starts: Ints) -> tuple[Ints, Ints]:
        """The number of at most eight digits at each start, and its length."""
        lengths = first_true(self.rows(starts, 8) - np.uint8(ord("0")) > 9)
        return self.number(starts + lengths, lengths), lengths

    def find(self, needle: bytes, starts: Ints, ends: Ints, width: int = 128) -> Ints:
        """The offset just past the first `needle` (two to eight bytes) near each start and before its end, or -1."""
        ends = np.minimum(ends, starts + _FARTHEST)
        found: Ints = starts[:0]
        looking = None
        while len(starts):
            # Two of the needle's bytes propose a place, and a whole-word comparison settles it.
            rows, gap = self.rows(starts, width), len(needle) - 2
            likely = rows == needle[1]
            likely.ravel()[: rows.size - gap] &= rows.ravel()[gap:] == needle[-1]
            places = starts + np.minimum(first_true(likely), width - len(needle)) - 1
            inside = places + len(needle) <= ends
            hit = self.holds(places, needle) & inside
            again = np.flatnonzero(inside & ~hit)
            if looking is None:
                found, looking = np.where(hit, places + len(needle), -1), again
            else:
                found[looking[hit]], looking = places[hit] + len(needle), looking[again]
            starts, ends = places[again] + 2, ends[again]
        return found

    def distinct(self, starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
        """Some spans that stand for all, and for each span which of those equals it. Few of them equal each other."""
        width = min(max(-(-int(lengths.max(initial=0)) // 32) * 32, 32), _MAX_COMPARED)
        chosen = np.arange(len(starts))
        labels = np.where(lengths > width, ~chosen, lengths)  # a span too long to compare stands for itself
        for low in range(0, len(starts), step := 2 * _CACHED // width):
            some = slice(low, low + step)
            rows = self.rows(starts[some], width)
            rows &= _prefix_masks(width).take(lengths[some], axis=0, mode="clip")
            chosen[some] = equal_rows(rows, labels[some]) + low
        return numbered(chosen)

    def fingerprints(self, starts: Ints, lengths: Ints) -> Words:
        """A 64-bit hash of each span's first MAX_SPAN bytes."""
        longest = int(lengths.max(initial=0))
        prints = hash_prefixes(self.rows(starts, 8 if longest <= 8 else _SHORT_SPAN), lengths)
        if longest > _SHORT_SPAN:
            rows = np.flatnonzero(lengths > _SHORT_SPAN)
            prints[rows] = hash_prefixes(self.rows(starts[rows], min(-(-longest // 8) * 8, MAX_SPAN)), lengths[rows])
        return prints

    def classify(
        self, starts: Ints, lengths: Ints, decide: Callable[[bytes], int], prints: Words | None = None
    ) -> Ints:
        """`decide` for the bytes of each span, asked once for each distinct span."""

        def compute(rows: list[int]) -> list[int]:
            spans = zip(starts[rows].tolist(), lengths[rows].tolist(), strict=True)
            return [decide(self.raw[start : start + length]) for start, length in spans]

        return map_distinct(self.fingerprints(starts, lengths) if prints is None else prints, compute)


def hash_prefixes(rows: Bytes, lengths: Ints) -> Words:
    """Hash the first `lengths` bytes of each row, and clear the rest of it."""
    rows &= _prefix_masks(rows.shape[1]).take(lengths, axis=0, mode="clip")
    words = rows.view(np.uint64)
    prints: Words = words[:, 0]
    for column in range(1, words.shape[1]):
        prints = (prints ^ prints >> np.uint64(29)) * _HASH_FACTORS[column] + words[:, column]
    return prints
