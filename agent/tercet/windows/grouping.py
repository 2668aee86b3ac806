"""Put each task's calls together."""

import numpy as np

from tercet.arrays import Ints, changes
from tercet.batch import PID_BITS, PID_MASK, Batch, Exec, Gap

_INDEX_BITS = 22


def group(batch: Batch) -> tuple[Ints, Ints]:
    """The order that puts each task's calls together, and the bounds of the runs in it."""
    keys, count = batch.task, len(batch)
    order = np.arange(count, dtype=np.int64)
    if not count:
        return order, np.zeros(1, np.int64)
    marks: list[int] = []  # a task and a place in turn
    gaps = []
    for mark in batch.marks:
        if task := getattr(mark, "task", 0):
            marks += task, mark.at
            if type(mark) is Exec and mark.thread:
                marks += mark.thread, mark.at
        elif type(mark) is Gap:
            gaps.append(mark.at)
    marked, marked_at = np.array(marks, np.int64).reshape(-1, 2).T
    if np.all(keys[1:] >= keys[:-1]):
        cuts = marked_at[keys.take(marked_at, mode="clip") == marked]
    else:
        # One plain sort of key and index packed together is several times faster than a stable argsort.
        lowest = keys.min()
        if (keys.max() - lowest) >> (62 - _INDEX_BITS):
            origins = np.unique(np.concatenate((keys, marked)) >> PID_BITS)
            keys, marked = (
                np.searchsorted(origins, k >> PID_BITS).astype(np.int64) << PID_BITS | k & PID_MASK
                for k in (keys, marked)
            )
            lowest = keys.min()
        packed = keys - lowest
        packed <<= _INDEX_BITS
        packed |= order
        packed = _sorted(packed, np.flatnonzero(changes(keys)))
        cuts = np.searchsorted(packed, (marked - lowest) << _INDEX_BITS | marked_at)
        order = packed & ((1 << _INDEX_BITS) - 1)
        keys = packed >> _INDEX_BITS
    begins = np.append(changes(keys), True)
    begins[cuts] = True
    if gaps:
        begins[:-1] |= changes(np.cumsum(np.bincount(gaps, minlength=count))[order])
    return order, np.flatnonzero(begins)


def _sorted(packed: Ints, heads: Ints) -> Ints:
    """From each head on, the values count up by one. Tasks mostly make many calls in a row, so few need sorting."""
    if 4 * len(heads) > len(packed):
        packed.sort()
        return packed
    order = np.argsort(packed.take(heads))
    lengths = np.diff(heads, append=len(packed)).take(order)
    shifts = packed.take(heads.take(order)) - (np.cumsum(lengths) - lengths)
    ordered: Ints = shifts.repeat(lengths) + np.arange(len(packed))
    return ordered
