"""Choosing the calls, pairs and trigrams that a bundle counts."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from tercet.arrays import Bytes
from tercet.syscalls.vocabulary import PADDING, TOKENS
from tercet.windows.vectors import LONGEST

# A shorter gram says something about more windows. The boost also keeps every gram's prefix ahead of it.
_BOOSTS = (10, 3, 1)
_WINDOWS_READ = 3000


def choose_grams(groups: Sequence[Bytes], folds: Mapping[str, str], most: int) -> list[str]:
    """The grams that occur in the largest share of windows, each group of windows having an equal say.

    They come shortest first, and within a length commonest first.
    """
    folded = np.array([TOKENS.index(folds.get(token, token)) for token in TOKENS], np.int32)
    worth: Counter[bytes] = Counter()
    for group in groups:
        windows = folded[group[:: len(group) // _WINDOWS_READ + 1]]
        codes = windows
        for length, boost in zip(range(1, LONGEST + 1), _BOOSTS, strict=True):
            ordered = np.sort(codes, axis=1)
            distinct = ordered[np.diff(ordered, axis=1, prepend=PADDING) != 0]
            for code, count in zip(*np.unique(distinct, return_counts=True), strict=True):
                worth[int(code).to_bytes(length)] += boost * count / len(windows)
            codes = np.where(codes[:, :-1] == PADDING, PADDING, codes[:, :-1] << 8 | windows[:, length:])
    chosen = sorted((gram for gram, _ in worth.most_common(most)), key=len)
    return [" ".join(TOKENS[token] for token in gram) for gram in chosen]
