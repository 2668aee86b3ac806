"""Sliding windows over many interleaved sequences at once.

A sequence's windows end after `size` calls, then every `stride` calls, and at its last call. One shorter than `size`
has a single window, padded on the left with zeros.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from tercet.arrays import Bytes, Flags, Ints, overlapping, ramps, rows_at

_RUNS_AT_ONCE = 1024  # with `_WINDOWS_AT_ONCE`, bounds the temporaries
_WINDOWS_AT_ONCE = 1024
_WORTH_A_SLICE = 48  # calls in a piece


@dataclass(slots=True)
class Pieces:
    """Pieces of sequences, laid end to end. A slot recurs only where a new sequence takes it over."""

    tokens: Bytes
    lengths: Ints
    slots: Ints  # where the sequence keeps its state between batches
    first: Flags  # the sequence begins with this piece
    last: Flags


@dataclass(slots=True)
class Windows:
    tokens: Bytes  # a row each
    piece: Ints
    end: Ints  # offset in `Pieces.tokens` just past the window's last call
    count: Ints  # calls in its sequence up to there
    closing: Flags  # the window exists only because its sequence ended


@dataclass(slots=True)
class Slider:
    size: int
    stride: int
    tails: Bytes = field(default_factory=lambda: np.zeros(0, np.uint8))  # the last `size` tokens of each slot
    seen: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def slide(self, pieces: Pieces) -> Iterator[Windows]:
        """The windows that these pieces complete. Must be run to its end."""
        self._reserve(int(pieces.slots.max(initial=0)) + 1)
        offsets = np.concatenate(([0], np.cumsum(pieces.lengths)))
        # A slot may be handed on within the batch, so state that another piece will overwrite is read first.
        seen = np.where(pieces.first, 0, self.seen[pieces.slots])
        taken = np.zeros(len(self.seen), np.bool_)
        taken[pieces.slots[pieces.first & ~pieces.last]] = len(seen) > _RUNS_AT_ONCE
        handing = np.flatnonzero(~pieces.first & taken[pieces.slots])
        handed = self.latest(pieces.slots[handing])
        for low in range(0, len(seen), _RUNS_AT_ONCE):
            part = slice(low, low + _RUNS_AT_ONCE)
            lengths, slots = pieces.lengths[part], pieces.slots[part]
            tails, here = self.latest(slots), (handing >= low) & (handing < part.stop)
            tails[handing[here] - low] = handed[here]
            tails[pieces.first[part]] = 0
            line, starts = self._line_up(tails, pieces.tokens[offsets[low] : offsets[low + len(slots)]], lengths)
            piece, reach, closing = self._ends(seen[part], lengths, pieces.last[part])
            for at in range(0, len(piece), _WINDOWS_AT_ONCE):
                some = slice(at, at + _WINDOWS_AT_ONCE)
                rows = rows_at(line, starts[piece[some]] + reach[some], self.size)
                whose = low + piece[some]
                yield Windows(rows, whose, offsets[whose] + reach[some], seen[whose] + reach[some], closing[some])
            going = np.flatnonzero(~pieces.last[part])
            self.tails.reshape(-1, self.size)[slots[going]] = rows_at(line, (starts + lengths)[going], self.size)
            self.seen[slots[going]] = (seen[part] + lengths)[going]

    def latest(self, slots: Ints) -> Bytes:
        """The window that each sequence would have if it ended now."""
        return rows_at(self.tails, slots * self.size, self.size)

    def waiting(self, slots: Ints) -> Flags:
        """Whether each sequence has calls that no window has held yet."""
        self._reserve(int(slots.max(initial=0)) + 1)
        seen = self.seen[slots]
        waiting: Flags = np.where(seen < self.size, seen, (seen - self.size) % self.stride) > 0
        return waiting

    def unfinished(self, slots: Ints) -> Bytes:
        """As much as there is of each sequence's next window, padded on the left."""
        seen = self.seen[slots]
        missing = np.where(seen < self.size, 0, (self.size - seen) % self.stride)
        rows: Bytes = self.latest(slots) * (np.arange(self.size) >= missing[:, None])
        return rows

    def _reserve(self, slots: int) -> None:
        if slots > len(self.seen):
            more = slots - len(self.seen) + 256
            self.seen = np.pad(self.seen, (0, more))
            self.tails.resize(len(self.seen) * self.size, refcheck=False)  # in place, as it can take megabytes

    def _line_up(self, tails: Bytes, tokens: Bytes, lengths: Ints) -> tuple[Bytes, Ints]:
        """One array with each piece straight after its tail, and where each tail starts in it."""
        starts = np.cumsum(lengths + self.size) - lengths - self.size
        if len(tokens) > _WORTH_A_SLICE * len(lengths):
            ends, calls = np.cumsum(lengths).tolist(), tokens.tobytes()
            parts = [b""] * (2 * len(lengths))
            parts[0::2] = tails.view(f"V{self.size}").ravel().tolist()
            parts[1::2] = [calls[low:high] for low, high in pairwise([0, *ends])]
            return np.frombuffer(b"".join(parts), np.uint8), starts
        line = np.empty(tails.size + len(tokens), np.uint8)
        shifts = np.arange(self.size, tails.size + 1, self.size).repeat(lengths.astype(np.intp))
        line[shifts + np.arange(len(tokens))] = tokens
        overlapping(line, self.size)[starts] = tails.view(f"V{self.size}").ravel()
        return line, starts

    def _ends(self, seen: Ints, lengths: Ints, last: Flags) -> tuple[Ints, Ints, Flags]:
        """For each window: its piece, how far into the piece it ends, and whether it is a closing one."""
        total = seen + lengths
        before = np.maximum((seen - self.size) // self.stride + 1, 0)
        after = np.maximum((total - self.size) // self.stride + 1, 0)
        leftover = last & (total > 0) & ((total < self.size) | ((total - self.size) % self.stride != 0))
        piece, step = ramps(after - before + leftover)
        reach = self.size + (before[piece] + step) * self.stride - seen[piece]
        return piece, np.minimum(reach, lengths[piece]), reach > lengths[piece]


def cut(tokens: Bytes, size: int, stride: int) -> Bytes:
    """The windows of one whole sequence."""
    yes = np.ones(1, np.bool_)
    whole = Pieces(np.asarray(tokens, np.uint8), np.array([len(tokens)]), np.zeros(1, np.int64), yes, yes)
    return np.concatenate([np.empty((0, size), np.uint8), *(w.tokens for w in Slider(size, stride).slide(whole))])
