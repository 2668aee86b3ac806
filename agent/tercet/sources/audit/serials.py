"""Lost events, told from holes in one host's serial numbers."""

from dataclasses import dataclass, field

import numpy as np

from tercet.arrays import Ints

_REORDER_LINES = 4096  # events interleave, so a hole is believed only this much later
_REORDER_EVENTS = 64
_RESTART = 4096  # a serial this far back means a reboot or a wrap


@dataclass(slots=True)
class Hole:
    line: int
    missing: set[int]


@dataclass(slots=True)
class Serials:
    highest: int = 0
    before_restart: int = 0  # what `highest` was: a call that blocked for long keeps an old serial, and is no restart
    holes: list[Hole] = field(default_factory=list)

    def read(self, serials: Ints, lines: Ints) -> list[tuple[int, int]]:
        """The line after each loss that is now certain, and how many events it took."""
        losses: list[tuple[int, int]] = []
        # Serials that rise by none or one from line to line are taken as one run.
        steps = np.diff(serials, prepend=-1)
        firsts = np.flatnonzero((steps < 0) | (steps > 1))
        ends = np.append(firsts[1:], len(serials))
        runs = (firsts, ends, serials[firsts], serials[ends - 1])
        for first, end, low, high in zip(*(column.tolist() for column in runs), strict=True):
            if self.before_restart > self.highest and abs(low - self.before_restart) <= _REORDER_EVENTS:
                self.highest, self.before_restart = self.before_restart, 0
            skipped = low - self.highest - 1
            if not self.highest or skipped < -_RESTART:
                self.highest, self.before_restart = high, self.highest
            elif skipped > _REORDER_EVENTS:
                losses.append((lines.item(first), skipped))
            elif skipped > 0:
                self.holes.append(Hole(lines.item(first), set(range(self.highest + 1, low))))
                losses += self.expire(lines.item(first))
            if self.holes:
                self._fill(serials[first:end], lines[first:end], low, high)
            self.highest = max(self.highest, high)
        return losses

    def _fill(self, serials: Ints, lines: Ints, low: int, high: int) -> None:
        for hole in self.holes[-_REORDER_EVENTS:]:
            for serial in [serial for serial in hole.missing if low <= serial <= high]:
                if lines[np.searchsorted(serials, serial)] - hole.line <= _REORDER_LINES:
                    hole.missing.remove(serial)
                    if not hole.missing:
                        self.holes.remove(hole)

    def expire(self, line: int | None) -> list[tuple[int, int]]:
        """Give up on holes from long before this line, or on all of them."""
        losses = []
        while self.holes and (line is None or line - self.holes[0].line > _REORDER_LINES):
            hole = self.holes.pop(0)
            losses.append((hole.line, len(hole.missing)))
        return losses
