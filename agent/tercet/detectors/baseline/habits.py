"""What a program does in one phase of its life: how often each gram may occur in a window."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tercet.arrays import Bytes, Ints, Words, changes
from tercet.detectors.baseline import grams

STRETCH = 1024  # calls of one task that are held out together
MAX_GRAMS = 65536
LOWEST, HIGHEST, MARGIN = 7.0, 10.0, 1.5  # a threshold is the margin times the worst held-out score, within these
_ENOUGH_CALLS, _ENOUGH_TASKS = 200, 3
_CROWD, _CROWD_SHARE = 100, 0.008


@dataclass(slots=True)
class Lesson:
    """Learning in progress. For each gram it keeps the highest count, and the highest outside that count's stretch.

    That is enough to score each stretch as if it had been held out, without keeping any calls.
    """

    # Sorted words of: the gram (24 bits), 255 less the count (8), the stretch (24), the window within it (8).
    records: Words = field(default_factory=lambda: np.empty(0, np.uint64))
    calls: int = 0
    tasks: int = 0

    def add_windows(self, windows: Bytes, places: Ints) -> bool:
        """`places` has each window's stretch and its number there, as the records do."""
        rows, found, counts = grams.count(windows)
        whole = grams.is_whole(found)
        return self.add(found[whole], counts[whole], places[rows[whole]])

    def add(self, found: Ints, counts: Ints, places: Ints) -> bool:
        """False if there was no room for every gram."""
        records = np.concatenate((self.records, (found << 40 | (255 - counts) << 32 | places).view(np.uint64)))
        records.sort()
        best = changes(records >> np.uint64(40))
        group = np.cumsum(best) - 1
        stretches = records >> np.uint64(8) & np.uint64(0xFFFFFF)
        elsewhere = np.flatnonzero(stretches != stretches[best][group])
        best[elsewhere[changes(group[elsewhere])]] = True
        self.records = records[best & (group < MAX_GRAMS)]
        return bool(group.max(initial=0) < MAX_GRAMS)

    def unpacked(self) -> tuple[Ints, Ints, Ints]:
        """The arguments of `add` that would make these records."""
        words = self.records.view(np.int64)
        return words >> 40 & 0xFFFFFF, 255 - (words >> 32 & 255), words & 0xFFFFFFFF

    def held_out(self, of_traces: bool) -> NDArray[np.float64]:
        """For each stretch that set a record, highest first: its worst window's score against all other stretches."""
        found, counts, places = self.unpacked()
        best = changes(found)
        runner_up = np.append(np.where(best[1:], 0, counts[1:]), 0)[: len(best)]
        windows, window = np.unique(places[best], return_inverse=True)
        scores = np.bincount(window, grams.excess(found[best], counts[best], runner_up[best], of_traces))
        return -np.sort(-np.maximum.reduceat(scores, np.flatnonzero(changes(windows >> 8))))


@dataclass(slots=True)
class Habits:
    grams: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # sorted
    ceilings: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    threshold: float = 0.0  # zero until they are enforced
    calls: int = 0
    lesson: Lesson | None = field(default_factory=Lesson)

    def settle(self, of_traces: bool, leeway: float = 1) -> bool:
        """Enforce the lesson, if it has seen enough. Returns whether it did."""
        lesson = self.lesson
        if lesson is None or not (self.threshold or lesson.calls >= _ENOUGH_CALLS or lesson.tasks >= _ENOUGH_TASKS):
            return False
        if not self.threshold:
            scores = np.append(lesson.held_out(of_traces), 0)
            if of_traces and lesson.tasks >= _CROWD:
                # Among unlike programs some always stand out, so a share of the held-out ones sets the threshold.
                self.threshold = max(MARGIN * float(scores[min(int(lesson.tasks * _CROWD_SHARE), len(scores) - 1)]), 1)
            else:
                self.threshold = float(np.clip(MARGIN * scores[0], LOWEST, None if of_traces else HIGHEST))
            self.threshold = round(leeway * self.threshold, 2)
        self.allow(*lesson.unpacked()[:2])
        self.calls += lesson.calls
        self.lesson = None
        return True

    def allow(self, found: Ints, counts: Ints) -> None:
        self.grams, self.ceilings = highest(np.append(self.grams, found), np.append(self.ceilings, counts))

    def merge(self, other: "Habits") -> None:
        self.allow(other.grams, other.ceilings)
        self.threshold = max(self.threshold, other.threshold)
        self.calls += other.calls
        if other.lesson and (other.lesson.calls or len(other.lesson.records)):
            lesson = self.lesson = self.lesson or Lesson()
            found, counts, places = other.lesson.unpacked()
            lesson.add(found, counts, (places + (lesson.tasks << 8)) & 0xFFFFFFFF)  # its stretches are not ours
            lesson.calls += other.lesson.calls
            lesson.tasks += other.lesson.tasks
        if other.threshold and not other.lesson:
            self.settle(of_traces=False)


def highest(found: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """The distinct grams in order, each with its highest count."""
    ordered = np.sort(found << 8 | 255 - counts)
    best = ordered[changes(ordered >> 8)]
    return best >> 8, 255 - (best & 255)
