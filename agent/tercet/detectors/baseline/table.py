"""A hash table of ceilings."""

from collections.abc import Sequence

import numpy as np

from tercet.arrays import Ints

_HASH = np.uint64(0x9E3779B97F4A7C15)


class Table:
    """The ceilings of many sets of habits in one table, so that a whole batch is looked up at once."""

    def __init__(self, habits: Sequence[tuple[int, Ints, Ints]]) -> None:
        """Takes the number of each set, with its distinct grams and their ceilings."""
        entries = np.concatenate([np.empty(0, np.int64), *((n << 24 | g) << 8 | top for n, g, top in habits)])
        bits = max(2 * len(entries), 1 << 14).bit_length()
        self._shift = np.uint64(64 - bits)
        homes = self._homes(entries >> 8)
        order = np.argsort(homes)
        # Linear probing, all at once: in order of home, each entry lies at its home or just after the one before.
        steps = np.arange(len(entries))
        places = np.maximum.accumulate(homes[order] - steps) + steps
        self._cells = np.zeros(max(1 << bits, places.max(initial=0) + 1) + 1, np.int64)
        self._cells[places] = entries[order]

    def ceilings(self, numbers: Ints, grams: Ints) -> Ints:
        keys = np.left_shift(numbers, 24, dtype=np.int64)
        keys |= grams
        places = self._homes(keys)
        cells = self._cells.take(places)
        others = np.flatnonzero(cells >> 8 != keys)
        while len(others := others[cells[others] != 0]):
            places[others] += 1
            cells[others] = found = self._cells.take(places[others])
            others = others[found >> 8 != keys[others]]
        cells &= 255
        return cells

    def _homes(self, keys: Ints) -> Ints:
        mixed = keys.view(np.uint64) * _HASH
        mixed >>= self._shift
        return mixed.view(np.int64)
