"""A batch regrouped by task."""

from dataclasses import dataclass

import numpy as np

from tercet.arrays import Bytes, Calls, Ints
from tercet.batch import NO_TIME
from tercet.windows.sliding import Pieces, Windows
from tercet.windows.tasks import Process


@dataclass(slots=True)
class Start:
    """A program was started."""

    position: int
    time: int
    process: Process
    owner: Process | None  # who answers for it


@dataclass(slots=True)
class Runs:
    """A run is consecutive calls of one task with no mark of that task between them. It may be empty."""

    position: int  # how many calls came before the batch
    calls: Calls
    tokens: Bytes
    index: Ints  # of each call in the batch
    time: Ints | None  # in the batch's order
    starts: list[Start]
    # For each run:
    processes: list[Process]
    ids: Ints
    lengths: Ints
    slots: Ints
    phases: Ints
    opens: Ints
    closes: Ints
    closed_at: Ints  # the position of the mark that closed it
    last_time: Ints  # of the task's latest call

    def pieces(self, level: int) -> tuple[Pieces, Ints, Ints]:
        """Runs joined into pieces of sequences that break at `level`; and the first and last run of each piece."""
        first = self.opens >= level
        apart = first.copy()
        apart[:1] = True
        apart[1:] |= (self.slots[1:] != self.slots[:-1]) | (self.closes[:-1] >= level)
        heads = np.flatnonzero(apart)
        tails = np.append(heads[1:], len(apart)) - 1
        lengths = np.add.reduceat(self.lengths, heads)
        return Pieces(self.tokens, lengths, self.slots[heads], first[heads], self.closes[tails] >= level), heads, tails

    def locate(self, windows: Windows, rows: Ints, tails: Ints) -> tuple[Ints, Ints, Ints]:
        """For some windows: the run they end in, the position at which they were complete, and their time.

        `tails` is the last run of each piece, or -1 where a piece ends in the middle of a run.
        """
        end, tail = windows.end[rows], tails[windows.piece[rows]]
        closing = windows.closing[rows] & (tail >= 0)
        run = np.where(closing, tail, np.searchsorted(np.cumsum(self.lengths), end))
        index = self.index.take(end - 1, mode="clip") if len(self.index) else np.zeros(len(rows), np.int64)
        time = NO_TIME if self.time is None or not len(self.time) else self.time[index]
        position = np.where(closing, self.closed_at[run], self.position + index + 1)
        return run, position, np.where(closing, self.last_time[run], time)
