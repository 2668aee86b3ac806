"""Stratified parts of a dataset. Unlike scikit-learn's splitters these accept a class of one, as real data has."""

from dataclasses import dataclass

import numpy as np

from tercet.arrays import Ints

_RARE = 10


@dataclass(frozen=True)
class Parts:
    training: Ints
    validation: Ints
    test: Ints


def split(labels: Ints, rows: Ints, test: float, validation: float, seed: int) -> Parts:
    """Share out `rows` class by class. Every class keeps a sample for training."""
    pieces = []
    for members in _shuffled_classes(labels, rows, seed):
        test_end = min(round(test * len(members)), len(members) - 1)
        validation_end = min(test_end + round(validation * len(members)), len(members) - 1)
        pieces.append((members[validation_end:], members[test_end:validation_end], members[:test_end]))
    return Parts(*(np.sort(np.concatenate(part)) for part in zip(*pieces, strict=True)))


def sample(labels: Ints, rows: Ints, size: int | None, seed: int) -> Ints:
    """About `size` of `rows` in the classes' proportions, with a few more of those that would vanish."""
    if size is None or len(rows) <= size:
        return rows
    classes = _shuffled_classes(labels, rows, seed)
    return np.sort(np.concatenate([each[: max(_RARE, round(len(each) * size / len(rows)))] for each in classes]))


def _shuffled_classes(labels: Ints, rows: Ints, seed: int) -> list[Ints]:
    shuffled = np.random.default_rng(seed).permutation(rows)
    theirs = labels[shuffled]
    return [shuffled[theirs == label] for label in np.unique(theirs)]
