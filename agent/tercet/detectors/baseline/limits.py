"""What a baseline enforces, laid out for judging whole batches. Habits are numbered profile * PHASES + phase."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tercet.arrays import Bytes, Ints, equal_rows, numbered
from tercet.detectors.baseline import grams
from tercet.detectors.baseline.habits import highest
from tercet.detectors.baseline.profiles import MAX_PROFILES, Baseline
from tercet.detectors.baseline.table import Table
from tercet.windows.tasks import BRANCH, PHASE_NAMES, STEADY

PHASES = len(PHASE_NAMES)
UPGRADE_LEEWAY = 2  # times each limit, while an upgraded program is learned again
_WINDOWS_AT_ONCE = 256
_GRAMS_EXPLAINED = 3
_LISTEN = grams.named("listen")


class _Excesses(NamedTuple):
    """An entry for each gram of each window that may add to its score."""

    rows: Ints
    grams: Ints
    counts: Ints
    ceilings: Ints
    parts: NDArray[np.float64]


class Limits:
    def __init__(self, baseline: Baseline) -> None:
        size = max(len(baseline.profiles), MAX_PROFILES) * PHASES + 1  # the last is for the number -1
        self.thresholds = np.zeros(size)  # zero where nothing is enforced
        self.is_open = np.arange(size) < size - 1  # to learning, as the habits of a program yet to be seen are
        self.burst_leeway = np.zeros(size, np.int64)  # zero where bursts are not judged
        self._of_traces = np.zeros(size, np.bool_)
        entries = []
        for first, profile in zip(range(0, size, PHASES), baseline.profiles, strict=False):
            steady = profile.habits[STEADY]
            for number, habits in enumerate(profile.habits, first):
                # A program that never forked is held to its steady habits in its children too.
                is_blank = (
                    number % PHASES == BRANCH and not habits.threshold and not (habits.lesson and habits.lesson.calls)
                )
                held_to = steady if is_blank and steady.threshold else habits
                self.is_open[number] = bool(habits.lesson and held_to.lesson)
                leeway = UPGRADE_LEEWAY if self.is_open[number] else 1
                self.thresholds[number] = held_to.threshold * leeway
                self._of_traces[number] = profile.traces
                if held_to.threshold:
                    self.burst_leeway[number] = leeway * (habits is steady and profile.is_service)
                    both = np.append(habits.grams, steady.grams), np.append(habits.ceilings, steady.ceilings)
                    if profile.serves:  # it may well listen anew, as after a reload
                        both = np.append(both[0], _LISTEN), np.append(both[1], 1)
                    entries.append((number, *highest(*both)))
        self.table = Table(entries)

    def score(self, windows: Bytes, numbers: Ints) -> NDArray[np.float64]:
        """Each window against the habits of that number."""
        distinct, which = numbered(equal_rows(windows, numbers))  # loops and start-ups repeat
        windows, numbers, scores = windows.take(distinct, axis=0), numbers.take(distinct), np.empty(len(distinct))
        for low in range(0, len(windows), _WINDOWS_AT_ONCE):
            some = slice(low, low + _WINDOWS_AT_ONCE)
            excesses = self._excesses(windows[some], numbers[some])
            scores[some] = np.bincount(excesses.rows, excesses.parts, len(scores[some]))
        return scores.take(which)

    def explain(self, windows: Bytes, numbers: Ints) -> list[list[str]]:
        """For each window, the grams that add most to its score, with their counts and ceilings."""
        excesses = self._excesses(windows, numbers)
        order = np.lexsort((-excesses.parts, excesses.rows))
        order = order[excesses.parts[order] > 0]
        rows = excesses.rows[order]
        most = order[np.arange(len(order)) - np.searchsorted(rows, rows) < _GRAMS_EXPLAINED]
        columns = excesses.rows, excesses.grams, excesses.counts, excesses.ceilings
        explained: list[list[str]] = [[] for _ in windows]
        for row, gram, count, ceiling in zip(*(column[most].tolist() for column in columns), strict=True):
            before = f"at most {ceiling}" if ceiling else "never"
            explained[row].append(f"{grams.name(gram)} x{count} ({before} before)")
        return explained

    def _excesses(self, windows: Bytes, numbers: Ints) -> _Excesses:
        rows, found, counts = grams.count(windows)
        whose = numbers.take(rows)
        ceilings = self.table.ceilings(whose, found)
        over = np.flatnonzero(counts > grams.HEADROOM * ceilings)
        found, counts, ceilings = found[over], counts[over], ceilings[over]
        parts = grams.excess(found, counts, ceilings, self._of_traces[whose[over]])
        return _Excesses(rows[over], found, counts, ceilings, parts)
