"""Reads a BPF ring buffer in bulk.

Memory order. A producer writes a record's header with the busy bit, publishes the producer position with a release
store, fills the record, and clears the bit with a fully ordered exchange. It reuses space after an acquire load of the
consumer position. x86 would keep plain loads and stores in order; ARM does not, and numpy has no atomics, so the three
matching steps go through libatomic:

1. An acquire load of the producer position. Every header below it is then of this lap of the ring, busy or not.
2. Headers are copied, then comes an acquire fence, and only then are contents copied. A load that saw the bit clear,
   followed by the fence, pairs with the producer's exchange: the second copy holds that record's final contents.
   One copy would not do, since a content's load could overtake its header's. A header's other bits are the same
   before and after the exchange, so it does not matter how wide the loads of the first copy are.
3. A release store of the consumer position, so that the copies are complete before a producer overwrites them.
"""

import ctypes
import mmap
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from tercet.arrays import Words

LIBRARY = "libatomic.so.1"
CELL = 16
_HEADER = 8
_CALL_LENGTH = CELL - _HEADER
_BUSY = 1 << 31
_ACQUIRE, _RELEASE = 2, 3


class Chunk(NamedTuple):
    calls: Words
    marks: list[tuple[int, bytes]]  # each longer record, after the number of calls that precede it


class Ring:
    def __init__(self, descriptor: int, size: int) -> None:
        atomic = ctypes.CDLL(LIBRARY)
        self._load, self._store = atomic["__atomic_load_8"], atomic["__atomic_store_8"]
        self._fence = atomic["atomic_thread_fence"]
        self._load.argtypes, self._load.restype = (ctypes.c_void_p, ctypes.c_int), ctypes.c_uint64
        self._store.argtypes = (ctypes.c_void_p, ctypes.c_uint64, ctypes.c_int)
        self.size = size
        page = mmap.PAGESIZE
        # The kernel offers the data twice in a row, to hide the wrap. Mapping it once halves the resident size.
        self._consumer = np.frombuffer(mmap.mmap(descriptor, page), np.uint64)
        self._producer = np.frombuffer(mmap.mmap(descriptor, page + size, prot=mmap.PROT_READ, offset=page), np.uint64)
        self._cells = self._producer[page // 8 :].reshape(-1, 2)
        self._producer_address, self._consumer_address = self._producer.ctypes.data, self._consumer.ctypes.data
        self._position = 0

    def waiting(self) -> int:
        """Bytes that have been written and not read."""
        return int(self._load(self._producer_address, _ACQUIRE)) - self._position

    def read(self, most_cells: int, most_marks: int) -> Chunk:
        """Take the finished records that begin within `most_cells`."""
        count = min(self.waiting() // CELL, most_cells)
        lengths = self._view(0, count, 0).astype(np.uint32)
        self._fence(_ACQUIRE)
        is_call = lengths == _CALL_LENGTH
        # The text inside a long record may look like any header, so only a walk from the start finds the real ones.
        suspects = np.flatnonzero(~is_call)
        marks: list[tuple[int, bytes]] = []
        index = skipped = 0
        while index < len(suspects):
            start = int(suspects[index])
            length = int(lengths[start])
            if length & _BUSY or len(marks) == most_marks:
                count = start
                break
            cells = (length + _HEADER) // CELL
            marks.append((start - skipped, self._view(start, cells, slice(None)).tobytes()[_HEADER:]))
            is_call[start : start + cells] = False
            skipped += cells
            count = max(count, start + cells)
            index = bisect_left(suspects.data, start + cells, index)
        count_inside = min(count, len(lengths))
        calls = self._view(0, count_inside, 1)
        calls = calls[is_call[:count_inside]] if marks else calls.copy()
        self._position += count * CELL
        self._store(self._consumer_address, self._position, _RELEASE)
        return Chunk(calls, marks)

    def _view(self, offset: int, count: int, column: int | slice) -> Words:
        """Cells from the read position on: a view, unless they wrap."""
        start = (self._position // CELL + offset) % len(self._cells)
        head = self._cells[start : start + count, column]
        return head if len(head) == count else np.concatenate([head, self._cells[: count - len(head), column]])
