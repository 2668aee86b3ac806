"""Count how often a task has reached for files, hosts or processes since it last waited for work.

A service that reads one file for each request fills a window just as one that is sweeping the disk does. What tells
them apart is that the sweep never waits.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tercet.arrays import Ints, changes
from tercet.syscalls.vocabulary import token_flags, tokens_named
from tercet.windows.sliding import Pieces

LONGEST = 255  # a ceiling is one byte, and one this high sets no limit
FACTOR, ALLOWANCE = 6, 20
_REACHING = tokens_named("open stat connect unlink rename chmod chown link symlink mkdir truncate kill")
_PAUSES = (
    "poll select epoll_wait futex nanosleep accept recvfrom recvmsg sigsuspend sigtimedwait wait msgrcv semop"
    " mq_timedreceive io_getevents io_uring_enter"
)
_IS_PAUSE = token_flags(_PAUSES)
_KIND = np.zeros(256, np.uint8)
_KIND[_REACHING] = range(1, len(_REACHING) + 1)
_KINDS = 16
_ALLOWANCES = np.where(token_flags("stat"), 4 * ALLOWANCE, ALLOWANCE)  # opening one file takes several


def limits(tokens: Ints, ceilings: Ints) -> Ints:
    return np.where(ceilings >= LONGEST, 1 << 40, np.maximum(FACTOR * ceilings, ceilings + _ALLOWANCES[tokens]))


@dataclass(slots=True)
class Bursts:
    so_far: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, _KINDS), np.int32))  # by slot and kind

    def count(self, pieces: Pieces) -> tuple[Ints, Ints]:
        """The offset of each reaching call, and how many of its kind the burst has with it."""
        if (more := int(pieces.slots.max(initial=-1)) + 1 - len(self.so_far)) > 0:
            self.so_far = np.pad(self.so_far, ((0, more + 256), (0, 0)))
        carried = self.so_far[pieces.slots] * ~pieces.first[:, None]
        all_kinds = _KIND.take(pieces.tokens)
        offsets, pauses = np.flatnonzero(all_kinds), np.flatnonzero(_IS_PAUSE.take(pieces.tokens))
        ends = np.cumsum(pieces.lengths)
        pauses_by_end = np.searchsorted(pauses, ends)
        pauses_by_start = np.append(0, pauses_by_end[:-1])
        kinds, piece = all_kinds.take(offsets), np.searchsorted(ends, offsets, "right")
        pauses_before = np.searchsorted(pauses, offsets)
        # A stable sort by kind keeps each burst's calls of that kind side by side, and in order.
        order = np.argsort(kinds, kind="stable")
        steps = np.arange(len(order))
        heads = changes((pauses_before + piece).take(order)) | changes(kinds.take(order))
        counts = np.empty(len(order), np.int64)
        counts[order] = steps - np.maximum.accumulate(steps * heads) + 1
        counts += carried[piece, kinds] * (pauses_before == pauses_by_start[piece])
        carried[pauses_by_end > pauses_by_start] = 0
        last = np.flatnonzero(pauses_before == pauses_by_end[piece])
        np.maximum.at(carried, (piece[last], kinds[last]), np.minimum(counts[last], 1 << 30).astype(np.int32))
        self.so_far[pieces.slots[~pieces.last]] = carried[~pieces.last]
        return offsets, counts
