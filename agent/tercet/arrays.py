"""Array types, and the few numpy tricks that several stages share."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Words = NDArray[np.uint64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]
Calls = NDArray[np.uint16]

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def keep_freed_memory() -> None:
    """Stop glibc from returning each batch's arrays to the kernel, only to fault them in again for the next.

    Its threshold for that follows the largest block freed so far (mallopt(3)). This one is never touched.
    """
    np.empty(6 << 20, np.uint8)


@cache
def _opaque(width: int) -> np.dtype[np.void]:
    return np.dtype((np.void, width))


def overlapping(data: Bytes, width: int) -> NDArray[Any]:
    """A view with an opaque item of `width` bytes at every offset, so that indexing copies whole rows at once."""
    return np.ndarray((len(data) - width + 1,), _opaque(width), data, 0, (1,))


def rows_at(data: Bytes, starts: Ints, width: int) -> Bytes:
    """Copy `width` bytes from each start."""
    rows: Bytes = overlapping(data, width)[starts].view(np.uint8).reshape(len(starts), width)
    return rows


def changes(values: NDArray[Any]) -> Flags:
    """True where a value differs from the one before it, and at the first."""
    changed = np.empty(len(values), np.bool_)
    changed[:1] = True
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def representatives(values: Words) -> Ints:
    """For each value, the index of one element equal to it, the same for all that are equal.

    Scattering into a hash table costs a tenth of the sort in `np.unique`. Values that lose their slot go round again.
    """
    bits = min(len(values).bit_length() + 1, 14)
    slots = ((values * _ODD_MULTIPLIER) >> np.uint64(64 - bits)).view(np.int64)
    table = np.empty(1 << bits, np.int64)
    table[slots] = np.arange(len(values))
    chosen = table.take(slots)
    displaced = np.flatnonzero(values.take(chosen) != values)
    if len(displaced):
        chosen[displaced] = displaced[representatives(values[displaced] * _ODD_MULTIPLIER)]
    return chosen


def equal_rows(rows: Bytes, labels: Ints) -> Ints:
    """For each row, the index of one with the same bytes and label. Nearly always it is the same for all such rows."""
    words: NDArray[Any] = np.ascontiguousarray(rows).view(np.uint64 if rows.shape[1] % 8 == 0 else np.uint8)
    prints = np.einsum("ij,j->i", words, _row_factors(words.shape[1])) + labels.astype(np.uint64) * _ODD_MULTIPLIER
    chosen = representatives(prints)
    others = np.flatnonzero(chosen != np.arange(len(rows)))
    twins = chosen.take(others)
    # Equal rows with equal prints have equal labels.
    if (differs := rows.take(others, axis=0) != rows.take(twins, axis=0)).any():
        mistaken = others[differs.any(axis=1)]
        chosen[mistaken] = mistaken
    return chosen


@cache
def _row_factors(count: int) -> Words:
    return np.cumprod(np.full(count, _ODD_MULTIPLIER), dtype=np.uint64)


def numbered(chosen: Ints) -> tuple[Ints, Ints]:
    """From each element's representative: the representatives, and each element's place among them."""
    distinct = np.flatnonzero(chosen == np.arange(len(chosen)))
    places = np.empty(len(chosen), np.intp)
    places[distinct] = np.arange(len(distinct))
    return distinct, places.take(chosen)


def map_distinct(values: NDArray[Any], compute: Callable[[list[int]], list[int]]) -> Ints:
    """Apply Python once for each distinct 64-bit value. `compute` gets an index of each, and returns their results."""
    chosen = representatives(values.view(np.uint64))
    distinct = np.flatnonzero(chosen == np.arange(len(values)))
    results = np.empty(len(values), np.int64)
    results[distinct] = compute(distinct.tolist())
    return results.take(chosen)


def ramps(lengths: Ints) -> tuple[Ints, Ints]:
    """For lengths [2, 3]: the owners [0, 0, 1, 1, 1] and the steps [0, 1, 0, 1, 2]."""
    owners = np.repeat(np.arange(len(lengths)), lengths.astype(np.intp, copy=False))
    return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
