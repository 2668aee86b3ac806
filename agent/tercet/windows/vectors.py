"""What a bundle's model reads: how often each listed call, pair and trigram occurs in each part of a window."""

from collections.abc import Mapping, Sequence

import numpy as np

from tercet.arrays import Bytes, Flags
from tercet.syscalls.vocabulary import CLOCK_READS, PADDING, TOKENS

Gram = tuple[str, ...]

LONGEST = 3
LONGEST_PART = 255  # a count is one byte
# Column 0 counts the places where no gram ends for lack of calls; columns 1 to 3 the unlisted grams of that length.
FIRST_GRAM = 1 + LONGEST
# The arrays for so many stay in the processor's cache, and below malloc's size for fresh pages.
_WINDOWS_AT_ONCE, _PARTS_AT_ONCE = 24, 96
_ONCE = np.uint8(1)


class Vectorizer:
    """`grams` are the columns from `FIRST_GRAM` on, in tokens renamed by `folds`, each listed after its prefix.

    A gram counts only within a part, so a part that two windows share is counted once. The grams form a trie, so one
    lookup a call extends every gram by one.
    """

    def __init__(self, grams: Sequence[Gram], folds: Mapping[str, str], size: int, parts: int) -> None:
        self.parts = parts
        self.width = FIRST_GRAM + len(grams)
        self._part = size // parts
        self._workspace = np.empty((4, _PARTS_AT_ONCE * self._part), np.intp)
        self._workspace[-1] = np.arange(_PARTS_AT_ONCE).repeat(self._part) * self.width
        folded = [folds.get(token, token) for token in TOKENS]
        symbols = {name: symbol for symbol, name in enumerate(dict.fromkeys([*folded, *(g[-1] for g in grams)]))}
        columns = {gram: column for column, gram in enumerate(grams, FIRST_GRAM)}
        columns[()] = LONGEST  # nothing extends an unlisted trigram, so its row is free to be the root
        lengths = np.array([0, 1, 2, 0, *map(len, grams)], np.uint16)
        rows = int(np.flatnonzero(lengths < LONGEST)[-1]) + 1
        trie = np.repeat(lengths[:rows, None] + 1, len(symbols), axis=1)
        trie[[columns[g[:-1]] for g in grams], [symbols[g[-1]] for g in grams]] = range(FIRST_GRAM, self.width)
        trie[0] = trie[:, PADDING] = 0
        # Indexed by token * rows + column. All is in numpy's index type, which spares a conversion at each lookup.
        self._rows = rows
        self._trie = trie.T[[symbols[name] for name in folded]].astype(np.intp).ravel()

    def counts(self, windows: Bytes) -> Bytes:
        """Shaped (window, part, column). Column 0 is left at zero, so a short task is simply one with few grams."""
        parts = windows.reshape(len(windows), self.parts, self._part)
        half = self.parts // 2
        slid = np.flatnonzero((parts[1:, :half] == parts[:-1, self.parts - half :]).all(axis=(1, 2)))
        fresh = parts[:, :, -1] != PADDING
        fresh[slid + 1, :half] = False
        calls = parts[fresh]
        counts = np.zeros((len(calls) + 1, self.width), np.uint8)  # the last row serves parts that are all padding
        for start in range(0, len(calls), _PARTS_AT_ONCE):
            self._count(calls[start : start + _PARTS_AT_ONCE], counts[start:].reshape(-1))
        counts[:, 0] = 0
        rows = np.full(fresh.shape, len(calls))
        rows[fresh] = np.arange(len(calls))
        rows[slid + 1, :half] = rows[slid, self.parts - half :]
        return counts.take(rows, axis=0)

    def _count(self, parts: Bytes, counts: Bytes) -> None:
        branches, places, columns, vector_starts = self._workspace[:, : parts.size]
        np.multiply(parts.ravel(), self._rows, out=branches, dtype=np.intp)
        # "wrap" is the fastest mode of `take`; no index is out of range.
        self._trie[LONGEST:].take(branches, out=columns, mode="wrap")
        for length in range(1, LONGEST + 1):
            if length > 1:
                np.add(branches[1:], columns[:-1], out=places[1:])
                places[:: self._part] = 0  # no gram reaches back into the part before
                self._trie.take(places, out=columns, mode="wrap")
            np.add.at(counts, np.add(vector_starts, columns, out=places), _ONCE)


class Evidence:
    """Tells the windows worth scoring from wait loops and tiny tasks, which healthy and hostile programs make alike.

    Each of the first 63 calls that `grams` lists is a kind, and all other calls together are one more, so that the
    kinds in a window fit one word. Clock reads are no kind.
    """

    def __init__(self, grams: Sequence[Gram], folds: Mapping[str, str], fewest_calls: int, fewest_kinds: int) -> None:
        self._fewest_calls = fewest_calls
        self._fewest_kinds = fewest_kinds
        listed = [gram[0] for gram in grams if len(gram) == 1 and gram[0] not in CLOCK_READS]
        bit_of = {name: 2 << place for place, name in enumerate(listed[:63])} | dict.fromkeys(CLOCK_READS, 0)
        self._bits = np.array([bit_of.get(folds.get(token, token), 1) for token in TOKENS], np.uint64)
        self._bits[PADDING] = 0

    def __call__(self, windows: Bytes) -> Flags:
        kinds = np.empty(len(windows), np.uint64)
        for start in range(0, len(windows), _WINDOWS_AT_ONCE):
            some = slice(start, start + _WINDOWS_AT_ONCE)
            np.bitwise_or.reduce(self._bits.take(windows[some], mode="wrap"), axis=1, out=kinds[some])
        worth: Flags = (np.bitwise_count(kinds) >= self._fewest_kinds) & (windows[:, -self._fewest_calls] != PADDING)
        return worth
