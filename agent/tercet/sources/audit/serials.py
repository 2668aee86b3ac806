"""Lost events, told from holes in one host's serial numbers."""

from dataclasses import dataclass, field

import numpy as np

from tercet.arrays import Ints

_REORDER_LINES = 512  # events interleave, so a hole is believed only this much later
_REORDER_EVENTS = 64
_RESTART = 4096  # a serial this far back means a reboot or a wrap


@dataclass(slots=True)
class Hole:
    line: int
    missing: set[int]


@dataclass(slots=True)
class Serials:
    highest: int = 0
    holes: list[Hole] = field(default_factory=list)

    def read(self, serials: Ints, lines: Ints) -> list[tuple[int, int]]:
        """The line after each loss that is now certain, and how many events it took."""
        losses: list[tuple[int, int]] = []
        steps = np.diff(serials, prepend=-1)
        firsts = np.flatnonzero((steps < 0) | (steps > 1))
        lasts = np.append(firsts[1:], len(serials)) - 1
        for low, high, line in zip(
            serials[firsts].tolist(), serials[lasts].tolist(), lines[firsts].tolist(), strict=True
        ):
            losses += self.expire(line)
            skipped = low - self.highest - 1
            if not self.highest or skipped < -_RESTART:
                self.highest = high
            elif skipped > _REORDER_EVENTS:
                losses.append((line, skipped))
            elif skipped > 0:
                self.holes.append(Hole(line, set(range(self.highest + 1, low))))
            elif self.holes:
                for hole in self.holes:
                    hole.missing.difference_update(range(low, min(high, self.highest) + 1))
                self.holes = [hole for hole in self.holes if hole.missing]
            self.highest = max(self.highest, high)
        return losses

    def expire(self, line: int | None) -> list[tuple[int, int]]:
        """Give up on holes from long before this line, or on all of them."""
        losses = []
        while self.holes and (line is None or line - self.holes[0].line > _REORDER_LINES):
            hole = self.holes.pop(0)
            losses.append((hole.line, len(hole.missing)))
        return losses
