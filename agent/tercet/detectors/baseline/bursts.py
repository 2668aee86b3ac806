"""Count how often a task has reached for files, hosts or processes since it last waited for work.

A service that reads one file for each request fills a window just as one that is sweeping the disk does. What tells
them apart is that the sweep never waits.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tercet.arrays import Bytes, Flags, Ints, changes
from tercet.syscalls.vocabulary import token_flags, tokens_named
from tercet.windows.sliding import Pieces

LONGEST = 255  # a ceiling is one byte, and one this high sets no limit
FACTOR, ALLOWANCE = 6, 20
_REACHING = tokens_named("connect open stat unlink rename chmod chown link symlink mkdir truncate kill")
_PAUSES = (
    "poll select epoll_wait futex nanosleep accept recvfrom recvmsg sigsuspend sigtimedwait wait msgrcv semop"
    " mq_timedreceive io_getevents io_uring_enter"
)
_IS_PAUSE = token_flags(_PAUSES)
_IS_REPLY = token_flags("write writev sendfile sendto sendmsg shutdown")
_KIND = np.zeros(256, np.uint8)
_KIND[_REACHING] = range(1, len(_REACHING) + 1)
_CONNECT, _KINDS = 1, len(_REACHING)
_ALLOWANCES = np.where(token_flags("stat"), 4 * ALLOWANCE, ALLOWANCE)  # opening one file takes several


def limits(tokens: Ints, ceilings: Ints) -> Ints:
    return np.where(ceilings >= LONGEST, 1 << 40, np.maximum(FACTOR * ceilings, ceilings + _ALLOWANCES[tokens]))


@dataclass(slots=True)
class Bursts:
    so_far: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, _KINDS), np.int32))  # by slot and kind

    def count(self, pieces: Pieces, in_server: Flags) -> tuple[Ints, Ints]:
        """The offset of each reaching call, and how many of its kind the burst has with it.

        A server handles as many requests between two waits as it has clients, so there a reply ends a burst too;
        but not a burst of connections, each of which may well send something.
        """
        if (more := int(pieces.slots.max(initial=-1)) + 1 - len(self.so_far)) > 0:
            self.so_far = np.pad(self.so_far, ((0, more + 256), (0, 0)))
        carried = self.so_far[pieces.slots] * ~pieces.first[:, None]
        kinds, is_pause = _KIND.take(pieces.tokens), _IS_PAUSE.take(pieces.tokens)
        connects, others = np.flatnonzero(kinds == _CONNECT), np.flatnonzero(kinds > _CONNECT)
        ends = np.cumsum(pieces.lengths)
        counts = [_count(connects, kinds[connects] - 1, is_pause, ends, carried[:, :_CONNECT])]
        if in_server.any():
            is_pause |= _IS_REPLY.take(pieces.tokens) & in_server.repeat(pieces.lengths.astype(np.intp))
        counts.append(_count(others, kinds[others] - 2, is_pause, ends, carried[:, _CONNECT:]))
        self.so_far[pieces.slots[~pieces.last]] = carried[~pieces.last]
        return np.concatenate((connects, others)), np.concatenate(counts)


def _count(offsets: Ints, kinds: Bytes, is_pause: Flags, ends: Ints, carried: NDArray[np.int32]) -> Ints:
    """`carried` has each piece's counts by kind as it begins, and is left with those at its end."""
    if not len(offsets) and not carried.any():
        return offsets
    pauses = np.flatnonzero(is_pause)
    pauses_by_end = np.searchsorted(pauses, ends)
    pauses_by_start = np.append(0, pauses_by_end[:-1])
    piece, pauses_before = np.searchsorted(ends, offsets, "right"), np.searchsorted(pauses, offsets)
    # A stable sort by kind keeps each burst's calls of that kind side by side, and in order.
    order = np.argsort(kinds, kind="stable")
    steps = np.arange(len(order))
    heads = changes((pauses_before + piece).take(order)) | changes(kinds.take(order))
    counts = np.empty(len(order), np.int64)
    counts[order] = steps - np.maximum.accumulate(steps * heads) + 1
    first = np.flatnonzero(pauses_before == pauses_by_start[piece])
    counts[first] += carried[piece[first], kinds[first]]
    carried[pauses_by_end > pauses_by_start] = 0
    last = np.flatnonzero(pauses_before == pauses_by_end[piece])
    cells = np.zeros(carried.size, np.int32)
    np.maximum.at(
        cells, piece[last] * carried.shape[1] + kinds[last], np.minimum(counts[last], 1 << 30).astype(np.int32)
    )
    np.maximum(carried, cells.reshape(carried.shape), out=carried)
    return counts
