"""What a baseline enforces, laid out for judging whole batches. Habits are numbered profile * PHASES + phase."""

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
            rows, found, counts = grams.count(windows[some])
            whose = numbers[some].take(rows)
            ceilings = self.table.ceilings(whose, found)
            over = np.flatnonzero(counts > grams.HEADROOM * ceilings)
            parts = grams.excess(found[over], counts[over], ceilings[over], self._of_traces[whose[over]])
            scores[some] = np.bincount(rows[over], parts, len(scores[some]))
        return scores.take(which)

    def explain(self, windows: Bytes, numbers: Ints) -> list[list[str]]:
        """For each window, the grams that add most to its score, with their counts and ceilings."""
        rows, found, counts = grams.count(windows)
        ceilings = self.table.ceilings(numbers[rows], found)
        over = np.flatnonzero(counts > grams.HEADROOM * ceilings)
        parts = grams.excess(found[over], counts[over], ceilings[over], self._of_traces[numbers[rows[over]]])
        over = over[parts > 0][np.lexsort((-parts[parts > 0], rows[over[parts > 0]]))]
        most = over[np.arange(len(over)) - np.searchsorted(rows[over], rows[over]) < _GRAMS_EXPLAINED]
        explained: list[list[str]] = [[] for _ in windows]
        for row, gram, count, ceiling in np.stack((rows, found, counts, ceilings), axis=1)[most].tolist():
            explained[row].append(
                f"{grams.name(gram)} x{count} ({f'at most {ceiling}' if ceiling else 'never'} before)"
            )
        return explained
