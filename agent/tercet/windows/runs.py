"""A batch regrouped by task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tercet.arrays import Bytes, Calls, Flags, Ints
from tercet.batch import NO_TIME
from tercet.windows.sliding import Pieces, Windows
from tercet.windows.tasks import PROGRAM, Process, Task


@dataclass(slots=True)
class Start:
    """A program was started."""

    position: int
    time: int
    process: Process
    owner: Process | None  # who answers for it


class Places(NamedTuple):
    """Where in the input some calls or windows were complete."""

    run: Ints
    position: Ints
    time: Ints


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
    tasks: Sequence[Task]
    processes: Sequence[Process]
    keys: Ints
    ids: Ints
    lengths: Ints
    slots: Ints
    phases: Ints
    opens: Ints
    closes: Ints
    closed_at: Ints  # the position of the mark that closed it
    last_time: Ints  # of the task's latest call

    def pieces(self, level: int) -> tuple[Pieces, Ints]:
        """Runs joined into pieces of sequences that break at `level`; and the last run of each piece."""
        first = self.opens >= level
        apart = first.copy()
        apart[:1] = True
        apart[1:] |= (self.keys[1:] != self.keys[:-1]) | (self.closes[:-1] >= level)
        heads = np.flatnonzero(apart)
        tails = np.append(heads, len(apart))[1:] - 1
        lengths = np.add.reduceat(self.lengths, heads)
        return Pieces(self.tokens, lengths, self.slots[heads], first[heads], self.closes[tails] >= level), tails

    def locate_calls(self, offsets: Ints) -> Places:
        """For offsets into `tokens`."""
        index = self.index[offsets]
        time = np.full(len(index), NO_TIME, np.int64) if self.time is None else self.time[index]
        return Places(np.searchsorted(np.cumsum(self.lengths), offsets, "right"), self.position + index + 1, time)

    def locate(self, windows: Windows, rows: Ints | slice, tails: Ints) -> Places:
        run = tails[windows.piece[rows]]
        places = Places(run, self.closed_at[run], self.last_time[run])
        sliding = np.flatnonzero(~windows.closing[rows])
        for column, values in zip(places, self.locate_calls(windows.end[rows][sliding] - 1), strict=True):
            column[sliding] = values
        return places

    def keeping(self, wanted: Flags) -> "Runs":
        """The same runs, with only some of their calls."""
        kept = np.flatnonzero(wanted)
        lengths = np.diff(np.searchsorted(kept, np.cumsum(self.lengths)), prepend=0)
        return replace(self, tokens=self.tokens.take(kept), index=self.index.take(kept), lengths=lengths)

    def split(self, phases: Ints, cut_runs: Ints, cut_after: Ints, cut_phases: Ints) -> "Runs":
        """With these phases, and a break in the sequence after so many calls of each cut run. Cuts are in order."""
        if not len(cut_runs):
            return replace(self, phases=phases)
        ends = np.cumsum(self.lengths)
        cut_offsets = (ends - self.lengths)[cut_runs] + cut_after
        before = cut_runs + np.arange(len(cut_runs))  # the new run that each cut ends
        source = np.insert(np.arange(len(ends)), cut_runs, cut_runs)
        rows = source.tolist()
        lengths: Ints = np.diff(np.insert(ends, cut_runs, cut_offsets), prepend=0).astype(np.int64)
        runs = Runs(
            self.position, self.calls, self.tokens, self.index, self.time, self.starts,
            [self.tasks[run] for run in rows], [self.processes[run] for run in rows], self.keys[source],
            self.ids[source], lengths, self.slots[source], phases[source],
            self.opens[source], self.closes[source], self.closed_at[source], self.last_time[source],
        )  # fmt: skip
        _, runs.closed_at[before], runs.last_time[before] = self.locate_calls(cut_offsets - 1)
        runs.closes[before] = runs.opens[before + 1] = PROGRAM
        runs.phases[before + 1] = cut_phases
        return runs
