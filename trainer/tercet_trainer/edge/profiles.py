"""One vector for a whole trace: its n-grams as sublinear TF-IDF, and its length."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from tercet.arrays import Calls, Flags, Floats

LONGEST = 4  # so many call ids fill one word
_LENGTHS = np.linspace(4.3, 8.4, 12)  # logarithms; a trace's length is spread over the nearest few
_LENGTH_SPREAD = 0.4
_LENGTH_WEIGHT = 0.3


class Profiles:
    """Counts every trace once. What is fitted, the choice of n-grams and their weights, sees only the training rows."""

    def __init__(self, traces: Sequence[Calls], columns: int) -> None:
        self._columns = columns
        blocks = [_counts(traces, length) for length in range(1, LONGEST + 1)]
        self._gram_lengths = np.repeat(np.arange(LONGEST), [block.shape[1] for block in blocks])
        self._counts = sparse.hstack(blocks, "csc")
        self._counts.data = 1 + np.log(self._counts.data)
        distances = (np.log([[len(trace)] for trace in traces]) - _LENGTHS) / _LENGTH_SPREAD
        self._lengths = normalize(np.exp(-(distances**2))) * _LENGTH_WEIGHT

    def vectors(self, training: Flags) -> Floats:
        """For all traces. Each length of n-gram is normalised apart, so the many long ones do not drown the rest."""
        traces_with = self._counts[training].getnnz(axis=0)
        kept = np.argsort(-traces_with, kind="stable")[: min(self._columns, np.count_nonzero(traces_with))]
        rarity = np.log(training.sum() / (1 + traces_with)) + 1
        blocks = [
            normalize(self._counts[:, columns].multiply(rarity[columns]).tocsr()) / np.sqrt(LONGEST)
            for length in range(LONGEST)
            if len(columns := kept[self._gram_lengths[kept] == length])
        ]
        vectors: Floats = sparse.hstack([*blocks, self._lengths], "csr", np.float32).toarray()
        return vectors


def _counts(traces: Sequence[Calls], length: int) -> sparse.csr_matrix:
    codes = []
    for trace in traces:
        places = max(len(trace) - length + 1, 0)
        codes.append(sum(trace[at : at + places].astype(np.uint64) << np.uint64(16 * at) for at in range(length)))
    rows = np.repeat(np.arange(len(traces)), [np.size(code) for code in codes])
    distinct, columns = np.unique(np.concatenate(codes), return_inverse=True)
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (len(traces), len(distinct)))
