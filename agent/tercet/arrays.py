"""Array types, and the few numpy tricks that several stages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Words = NDArray[np.uint64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]
Calls = NDArray[np.uint16]


def rows_at(data: Bytes, starts: Ints, width: int) -> Bytes:
    """Copy `width` bytes from each start. One opaque item a row makes this a memcpy rather than a loop over bytes."""
    items: NDArray[Any] = np.ndarray((len(data) - width + 1,), f"V{width}", data, strides=(1,))
    return items[starts].view(np.uint8).reshape(len(starts), width)


def changes(values: NDArray[Any]) -> Flags:
    """True where a value differs from the one before it, and at the first."""
    changed = np.empty(len(values), np.bool_)
    changed[:1] = True
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed
