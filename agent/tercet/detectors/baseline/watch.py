"""The baseline as a stage of the pipeline: it learns what is open to learning, and judges the rest.

What is enforced changes only in `review`, between batches, so that the cut of the input never matters.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tercet.arrays import Bytes, Flags, Ints, changes
from tercet.batch import NO_TIME, SECOND
from tercet.detectors.baseline import grams
from tercet.detectors.baseline.habits import STRETCH, Habits, highest
from tercet.detectors.baseline.phases import split_by_phase
from tercet.detectors.baseline.profiles import MAX_PROFILES, Baseline, Profile
from tercet.detectors.baseline.starts import HELD, Starts
from tercet.detectors.findings import Finding, Notice, Rule
from tercet.syscalls.vocabulary import token_of
from tercet.windows.runs import Places, Runs
from tercet.windows.sliding import Slider, cut
from tercet.windows.tasks import (
    BRANCH,
    NEVER,
    PHASE_NAMES,
    PROGRAM,
    STARTUP,
    STEADY,
    UNKNOWN_PROFILE,
    Process,
    Task,
    covered_since,
)

PHASES = len(PHASE_NAMES)
GRAMS_FULL = "too many trigrams"
WARM_UP = 60 * SECOND
UPGRADE_LEEWAY = 2  # times the threshold, while an upgraded program is learned again
_FAMILIAR = 0.25  # of the threshold
_GRAMS_EXPLAINED = 3
_EXECVE = token_of("execve")


@dataclass(slots=True)
class _Subjects:
    """Whose each of some runs is."""

    processes: Sequence[Process]
    ids: Ints
    phases: Ints
    profiles: Ints  # negative where there are no habits to keep to
    since: Ints  # the position from which all its calls are recorded
    warm_until: Ints

    def habits(self, places: Places) -> Ints:
        """The number of the habits that apply at each place; negative for none."""
        run = places.run
        phase = np.where(places.time < self.warm_until[run], STARTUP, self.phases[run])
        return np.where(places.position > self.since[run], self.profiles[run] * PHASES + phase, -1)


class Watch:
    def __init__(self, baseline: Baseline, refuse: Callable[[str], None], learning: bool = False) -> None:
        self.baseline = baseline
        self.starts = Starts(baseline, refuse, learning)
        self.slider = Slider(grams.SIZE, grams.STRIDE)
        self.judged = 0  # calls and starts
        self.unjudged: Counter[str] = Counter()  # calls, by program
        self.enforce()

    def enforce(self) -> None:
        """Call when the baseline was changed."""
        profiles = self.baseline.profiles
        self._thresholds = np.zeros(max(len(profiles), MAX_PROFILES) * PHASES + PHASES)  # the last are for "none"
        entries = []
        for number, profile in enumerate(profiles):
            steady = profile.habits[STEADY]
            for phase, habits in enumerate(profile.habits):
                # A program that never forked is held to its steady habits in its children too.
                threshold = habits.threshold or steady.threshold * (phase == BRANCH and _is_blank(habits))
                if threshold:
                    self._thresholds[number * PHASES + phase] = threshold
                    both = np.append(habits.grams, steady.grams), np.append(habits.ceilings, steady.ceilings)
                    entries.append((number * PHASES + phase, *highest(*both)))
        self._table = grams.Table(entries)

    def review(self, now: int, period: int, tasks: Sequence[Task], times: Ints) -> list[Profile]:
        """Enforce what has been learned for `period`. Returns the profiles that are enforced for the first time."""
        self.starts.now = now
        due = [p for p in self.baseline.profiles if self.starts.learning or now - p.since >= period]
        if not due or (self.starts.learning and now < period):
            return []
        self._unfinished(tasks, NEVER, times, judge=False)
        before = [_progress(profile) for profile in due]
        for profile in due:
            profile.settle(period)
        self.starts.learning = False
        if before != [_progress(profile) for profile in due]:
            self.enforce()
        return [profile for profile, (was, _) in zip(due, before, strict=True) if profile.enforced and not was]

    def take(self, runs: Runs) -> tuple[list[Finding], list[Notice]]:
        for start in runs.starts:
            self.starts.take(start)
            self.judged += bool(start.owner and self._is_enforced(start.owner))
        runs = split_by_phase(runs)
        self._bind(runs)
        subjects = self._subjects(runs.processes, runs.ids, runs.phases)
        findings, self.starts.findings = self.starts.findings, []
        self._count(runs, subjects)
        findings += self._grave_calls(runs, subjects)
        runs = runs.keeping(~grams.IS_AMBIENT.take(runs.tokens))
        pieces, tails = runs.pieces(PROGRAM)
        for windows in self.slider.slide(pieces):
            places = runs.locate(windows, slice(None), tails)
            findings += self._windows(windows.tokens, windows.count, places, subjects)
        notices, self.starts.notices = self.starts.notices, []
        return findings, notices

    def peek(self, tasks: Sequence[Task], position: int, times: Ints) -> list[Finding]:
        """Judge the windows that are not full yet. A score only grows as its window fills, so this is never wrong."""
        return self._unfinished(tasks, position, times, judge=True)

    def excuses(self, finding: Finding) -> bool:
        """Whether the classifier has flagged what a named program did while learning, or what a person accepted."""
        number = self.starts.profile_of(finding.process)
        if number < 0:
            return False
        profile = self.baseline.profiles[number]
        tokens = np.frombuffer(finding.tokens.lstrip(b"\0"), np.uint8)
        if profile.excused[tokens].all():
            return True
        numbers = number * PHASES + np.flatnonzero(self._thresholds[number * PHASES :][:PHASES])
        if not profile.name or not len(numbers):
            return False
        windows = cut(tokens[~grams.IS_AMBIENT[tokens]], grams.SIZE, grams.STRIDE)
        scores = self._table.score(windows.repeat(len(numbers), axis=0), np.tile(numbers, len(windows)))
        shares = scores.reshape(-1, len(numbers)) / self._thresholds[numbers]
        return bool((shares.min(axis=1) < _FAMILIAR).all())

    def explain(self, finding: Finding) -> list[tuple[str, int, int]]:
        """The grams that add most to a window's score, with their counts and ceilings."""
        _, found, counts = grams.count(np.frombuffer(finding.tokens, np.uint8)[None])
        number = max(finding.process.image.profile, 0) * PHASES + finding.phase
        ceilings = self._table.ceilings(np.full(len(found), number), found)
        parts = grams.excess(found, counts, ceilings)
        most = np.argsort(-parts, kind="stable")[:_GRAMS_EXPLAINED].tolist()
        return [(grams.name(found.item(at)), counts.item(at), ceilings.item(at)) for at in most if parts[at] > 0]

    def _is_enforced(self, process: Process) -> bool:
        return process.image.profile >= 0 and self.baseline.profiles[process.image.profile].enforced

    def _bind(self, runs: Runs) -> None:
        """Find profiles for tasks whose start was not seen. The execve with which a trace begins is not such a task."""
        ends = np.cumsum(runs.lengths)
        for run, process in enumerate(runs.processes):
            if process.image.profile == UNKNOWN_PROFILE and (
                process.image.program or (runs.tokens[ends[run] - runs.lengths[run] : ends[run]] != _EXECVE).any()
            ):
                self.starts.profile_of(process)

    def _subjects(self, processes: Sequence[Process], ids: Ints, phases: Ints) -> _Subjects:
        rows = {}
        for image in {process.image for process in processes}:
            number, warm_until = image.profile, NO_TIME
            if number >= 0 and image.started != NO_TIME and not self.baseline.profiles[number].startup_seen:
                # It was running already when it was learned, so what its threads do as it starts is new as well.
                warm_until = image.started + WARM_UP
            rows[image] = number if image.standing == HELD else -1, covered_since(image), warm_until
        if len(rows) == 1:
            columns = np.array([*rows.values()], np.int64).repeat(len(processes), axis=0)
        else:
            columns = np.array([rows[process.image] for process in processes], np.int64).reshape(-1, 3)
        return _Subjects(processes, ids, phases, *columns.T)

    def _count(self, runs: Runs, subjects: _Subjects) -> None:
        """Count calls as judged or learned."""
        numbers = np.where(subjects.profiles >= 0, subjects.profiles * PHASES + subjects.phases, -1)
        judged = (self._thresholds[numbers] > 0) & (subjects.since < runs.position + len(runs.tokens))
        self.judged += int(runs.lengths[judged].sum())
        rest = np.flatnonzero(~judged)
        ends = np.cumsum(runs.lengths)
        columns = (rest, numbers[rest], runs.lengths[rest], ends[rest], runs.last_time[rest])
        for run, number, length, end, time in zip(*(column.tolist() for column in columns), strict=True):
            process = runs.processes[run]
            if process.image.profile < 0 or not length:
                continue
            profile = self.baseline.profiles[process.image.profile]
            if not profile.enforced:
                profile.calls += length
                profile.life = max(profile.life, time - process.born if process.born != NO_TIME else 0)
            if number < 0:
                continue
            self.unjudged[profile.name] += length
            if not profile.enforced:
                profile.tokens[runs.tokens[end - length : end]] = True
            phase = STARTUP if time < subjects.warm_until[run] else number % PHASES
            if (lesson := profile.habits[phase].lesson) and subjects.since[run] < runs.position + len(runs.tokens):
                lesson.calls += length

    def _grave_calls(self, runs: Runs, subjects: _Subjects) -> list[Finding]:
        offsets = np.flatnonzero(grams.IS_GRAVE.take(runs.tokens))
        if not len(offsets):
            return []
        places, tokens = runs.locate_calls(offsets), runs.tokens[offsets].astype(np.int64)
        numbers = subjects.habits(places)
        unseen = (self._thresholds[numbers] > 0) & (self._table.ceilings(numbers, tokens << 16 | grams.ALONE) == 0)
        return [
            _finding("call", at, places, subjects, numbers, 1, 1, bytes([tokens[at]]))
            for at in np.flatnonzero(unseen).tolist()
        ]

    def _unfinished(self, tasks: Sequence[Task], position: int, times: Ints, judge: bool) -> list[Finding]:
        slots = np.array([task.slot for task in tasks], np.int64)
        rows = np.flatnonzero(self.slider.waiting(slots))
        some = [tasks[row] for row in rows.tolist()]
        ids, phases = np.array([(task.id, task.current_phase) for task in some], np.int64).reshape(-1, 2).T
        subjects = self._subjects([task.process for task in some], ids, phases)
        places = Places(np.arange(len(rows)), np.full(len(rows), position, np.int64), times[rows])
        windows, counts = self.slider.unfinished(slots[rows]), np.maximum(self.slider.seen[slots[rows]], grams.SIZE + 1)
        return self._windows(windows, counts, places, subjects, judge, learn=not judge)

    def _windows(
        self, windows: Bytes, counts: Ints, places: Places, subjects: _Subjects, judge: bool = True, learn: bool = True
    ) -> list[Finding]:
        numbers = subjects.habits(places)
        thresholds = self._thresholds[numbers]
        present = np.unique(numbers[numbers >= 0]).tolist()
        open_numbers = [
            n for n in present if self._habits(n).lesson and (self._habits(n).threshold or not self._thresholds[n])
        ]
        is_open: Flags = np.isin(numbers, open_numbers) if open_numbers else np.zeros(len(numbers), np.bool_)
        thresholds[is_open] *= UPGRADE_LEEWAY
        rows = np.flatnonzero(thresholds)
        scores = np.zeros(len(windows))
        scores[rows] = self._table.score(windows[rows], numbers[rows])
        odd = scores > thresholds
        if learn and open_numbers:
            self._learn(np.flatnonzero(is_open & ~odd), windows, counts, numbers, places, subjects)
        return [
            _finding("habits", at, places, subjects, numbers, scores[at], thresholds[at], windows[at].tobytes())
            for at in np.flatnonzero(odd & judge).tolist()
        ]

    def _learn(
        self, rows: Ints, windows: Bytes, counts: Ints, numbers: Ints, places: Places, subjects: _Subjects
    ) -> None:
        rows = rows[np.argsort(numbers[rows], kind="stable")]
        runs, counts = places.run[rows], counts[rows]
        owners = np.array([subjects.processes[run].number for run in runs.tolist()], np.int64)
        stretches = (owners * 4099 + subjects.ids[runs] * 257 + (counts - 1) // STRETCH) & 0xFFFFFF
        stretch_places = stretches << 8 | (counts - 1) % STRETCH // grams.STRIDE
        heads = np.flatnonzero(changes(numbers[rows])).tolist()
        for low, high in zip(heads, [*heads[1:], len(rows)], strict=False):
            lesson = self._habits(numbers.item(rows[low])).lesson
            assert lesson
            lesson.tasks += int(np.count_nonzero(counts[low:high] <= grams.SIZE))
            if not lesson.add_windows(windows[rows[low:high]], stretch_places[low:high]):
                self.starts.dropped[GRAMS_FULL] += 1

    def _habits(self, number: int) -> Habits:
        return self.baseline.profiles[number // PHASES].habits[number % PHASES]


def _is_blank(habits: Habits) -> bool:
    return not (habits.lesson and habits.lesson.calls)


def _progress(profile: Profile) -> tuple[bool, list[bool]]:
    return profile.enforced, [habits.lesson is None for habits in profile.habits]


def _finding(
    rule: Rule, at: int, places: Places, subjects: _Subjects, numbers: Ints, score: float, limit: float, tokens: bytes
) -> Finding:
    run = places.run.item(at)
    return Finding(
        places.position.item(at), places.time.item(at), subjects.processes[run], rule, float(score), float(limit),
        subjects.ids.item(run), None, tokens, numbers.item(at) % PHASES,
    )  # fmt: skip
