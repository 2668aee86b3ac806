"""A hash table of ceilings."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from tercet.arrays import Ints, Words

_HASH = 0x9E3779B97F4A7C15
_MOVES = 100
_ATTEMPTS = 8  # at each size


class Table:
    """The ceilings of many sets of habits in one table, so that a whole batch is looked up at once.

    It is a cuckoo table: an entry lies at its one place in the first half or in the second, so a lookup never probes.
    """

    def __init__(self, habits: Sequence[tuple[int, Ints, Ints]]) -> None:
        """Takes the number of each set, with its distinct grams and their ceilings."""
        entries = np.concatenate([np.empty(0, np.int64), *((n << 24 | g) << 8 | top for n, g, top in habits)])
        self._bits = max(3 * len(entries) // 2, 1 << 8).bit_length()
        self._factors = [_HASH, _HASH]
        for attempt in count(1):
            if self._fill(entries.view(np.uint64)):
                return
            self._bits += attempt % _ATTEMPTS == 0

    def ceilings(self, numbers: Ints, grams: Ints) -> Ints:
        keys = np.left_shift(numbers, 24, dtype=np.int64)
        keys |= grams
        words = keys.view(np.uint64)
        first, second = (self._cells[half].take(self._places(words, half)) for half in (0, 1))
        words <<= np.uint64(8)
        # What is left of the entry with this key is its ceiling; of any other, more than a byte.
        first ^= words
        second ^= words
        np.minimum(first, second, out=first)
        first *= first < 256
        ceilings: Ints = first.view(np.int64)
        return ceilings

    def _fill(self, homeless: Words) -> bool:
        """With new hash functions. Each entry pushes out the one at its place, which then tries the other half."""
        self._factors = [(self._factors[1] * _HASH**power + 2) % (1 << 64) for power in (1, 2)]
        self._cells: Words = np.zeros((2, 1 << self._bits), np.uint64)
        for move in range(_MOVES):
            cells, places = self._cells[move % 2], self._places(homeless >> np.uint64(8), move % 2)
            pushed = cells[places]
            cells[places] = homeless
            homeless = np.where(cells[places] == homeless, pushed, homeless)
            if not len(homeless := homeless[homeless != 0]):
                return True
        return False

    def _places(self, keys: Words, half: int) -> Ints:
        mixed = keys * np.uint64(self._factors[half])
        mixed >>= np.uint64(64 - self._bits)
        return mixed.view(np.int64)
