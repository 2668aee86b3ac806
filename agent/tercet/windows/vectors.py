"""What a bundle's model reads: how often each listed call, pair and trigram occurs in each part of a window."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tercet.arrays import Bytes, Flags
from tercet.syscalls.vocabulary import CLOCK_READS, PADDING, TOKENS

Gram = tuple[str, ...]
Columns = NDArray[np.uint16]

LONGEST = 3
LONGEST_PART = 255  # a count is one byte
# Column 0 counts the places where no gram ends for lack of calls; columns 1 to 3 the unlisted grams of that length.
FIRST_GRAM = 1 + LONGEST
_ONCE = np.uint8(1)


class Vectorizer:
    """`grams` are the columns from `FIRST_GRAM` on, in tokens renamed by `folds`, each listed after its prefix.

    A gram counts in the part where it ends. The grams form a trie, so one lookup a call extends every gram by one.
    """

    def __init__(self, grams: Sequence[Gram], folds: Mapping[str, str], size: int, parts: int) -> None:
        self.parts = parts
        self.width = FIRST_GRAM + len(grams)
        self._part_starts = np.arange(size) // (size // parts) * self.width
        folded = [folds.get(token, token) for token in TOKENS]
        symbols = {name: symbol for symbol, name in enumerate(dict.fromkeys([*folded, *(g[-1] for g in grams)]))}
        columns = {gram: column for column, gram in enumerate(grams, FIRST_GRAM)}
        columns[()] = LONGEST  # nothing extends an unlisted trigram, so its row is free to be the root
        lengths = np.array([0, 1, 2, 0, *map(len, grams)], np.uint16)
        rows = int(np.flatnonzero(lengths < LONGEST)[-1]) + 1
        trie = np.repeat(lengths[:rows, None] + 1, len(symbols), axis=1)
        trie[[columns[g[:-1]] for g in grams], [symbols[g[-1]] for g in grams]] = range(FIRST_GRAM, self.width)
        trie[0] = trie[:, PADDING] = 0
        self._trie = np.zeros((rows, 256), np.uint16)
        self._trie[:, : len(TOKENS)] = trie[:, [symbols[name] for name in folded]]

    def columns(self, windows: Bytes) -> Iterator[Columns]:
        """For each length in turn, the column of the gram that ends at each call."""
        tokens = windows.ravel()
        columns = self._trie[LONGEST].take(tokens, mode="wrap")  # "wrap" is the fastest mode; nothing is out of range
        yield columns.reshape(windows.shape)
        edges = np.zeros(len(tokens), np.uint32)
        for _ in range(LONGEST - 1):
            np.left_shift(columns[:-1], 8, out=edges[1:], dtype=np.uint32)
            edges[:: windows.shape[1]] = 0  # no gram reaches back into the window before
            edges |= tokens
            columns = self._trie.take(edges, mode="wrap")
            yield columns.reshape(windows.shape)

    def counts(self, windows: Bytes) -> Bytes:
        """Shaped (window, part, column). Column 0 is left at zero, so a short task is simply one with few grams."""
        counts = np.zeros((len(windows), self.parts, self.width), np.uint8)
        starts = np.arange(len(windows))[:, None] * (self.parts * self.width) + self._part_starts
        for columns in self.columns(windows):
            np.add.at(counts.reshape(-1), (starts + columns).ravel(), _ONCE)
        counts[:, :, 0] = 0
        return counts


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
        kinds = np.bitwise_count(np.bitwise_or.reduce(self._bits.take(windows, mode="wrap"), axis=1))
        worth: Flags = (kinds >= self._fewest_kinds) & (windows[:, -self._fewest_calls] != PADDING)
        return worth
