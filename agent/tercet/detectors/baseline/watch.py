"""The baseline as a stage of the pipeline: it learns what is open to learning, and judges the rest.

What is enforced changes only in `review`, between batches, so that the cut of the input never matters.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tercet.arrays import Bytes, Ints, changes
from tercet.batch import NO_TIME
from tercet.detectors.baseline import bursts, grams
from tercet.detectors.baseline.habits import STRETCH, Lesson, highest
from tercet.detectors.baseline.limits import PHASES, Limits
from tercet.detectors.baseline.names import known_as
from tercet.detectors.baseline.phases import split_by_phase
from tercet.detectors.baseline.profiles import IS_IDLING, Baseline, Profile
from tercet.detectors.baseline.starts import HELD, LAUNCHING, Starts
from tercet.detectors.baseline.subjects import Subjects
from tercet.detectors.findings import Finding, Notice, windows_of
from tercet.syscalls.vocabulary import token_of
from tercet.windows.runs import Places, Runs
from tercet.windows.sliding import Slider, cut
from tercet.windows.tasks import NEVER, PROGRAM, STEADY, UNKNOWN_PROFILE, Task

GRAMS_FULL = "too many trigrams"
_FAMILIAR = 0.25  # of the threshold
_EXECVE = token_of("execve")


class Watch:
    def __init__(self, baseline: Baseline, refuse: Callable[[str], None], learning: bool = False) -> None:
        self.baseline = baseline
        self.starts = Starts(baseline, refuse, learning)
        self.slider = Slider(grams.SIZE, grams.STRIDE)
        self.bursts = bursts.Bursts()
        self.judged = 0  # calls and starts
        self.unjudged: Counter[str] = Counter()  # calls, by program
        self.enforce()

    def enforce(self) -> None:
        """Call when the baseline was changed."""
        self._limits = Limits(self.baseline)

    def review(self, now: int, period: int, tasks: Sequence[Task], times: Ints) -> list[Profile]:
        """Enforce what has been learned for `period`. Returns the profiles that are enforced for the first time."""
        self.starts.now = now
        due = [profile for profile in self.baseline.profiles if self.starts.learning or now - profile.since >= period]
        if not due or (self.starts.learning and now < period):
            return []
        self._unfinished(tasks, NEVER, times, learn=True)
        settled = [profile for profile in due if not profile.enforced]
        if [profile for profile in due if profile.settle(period)]:
            self.enforce()
        self.starts.learning = False
        return [profile for profile in settled if profile.enforced]

    def take(self, runs: Runs) -> tuple[list[Finding], list[Notice]]:
        for start in runs.starts:
            self.starts.take(start)
            owner = start.owner.image.profile if start.owner else -1
            self.judged += owner >= 0 and self.baseline.profiles[owner].enforced
        runs = split_by_phase(runs)
        self._bind(runs)
        subjects = Subjects.of(runs.processes, runs.ids, runs.phases, self.baseline)
        findings, self.starts.findings = self.starts.findings, []
        self._count(runs, subjects)
        findings += self._grave_calls(runs, subjects)
        if not subjects.traces.all():
            findings += self._bursts(runs, subjects)
            telling = ~grams.IS_AMBIENT.take(runs.tokens)
            if subjects.traces.any():
                telling |= subjects.traces.astype(np.bool_).repeat(runs.lengths.astype(np.intp))
            runs = runs.keeping(telling)
        pieces, tails = runs.pieces(PROGRAM)
        for windows in self.slider.slide(pieces):
            places = runs.locate(windows, slice(None), tails)
            findings += self._windows(windows.tokens, windows.count, places, subjects, learn=True)
        notices, self.starts.notices = self.starts.notices, []
        return findings, notices

    def peek(self, tasks: Sequence[Task], position: int, times: Ints) -> list[Finding]:
        """Judge the windows that are not full yet. A score only grows as its window fills, so this is never wrong."""
        return self._unfinished(tasks, position, times, learn=False)

    def excuses(self, finding: Finding) -> bool:
        """Whether the classifier has flagged what a named program did while learning, or what a person accepted."""
        number = self.starts.profile_of(finding.process)
        tokens = np.frombuffer(finding.tokens.lstrip(b"\0"), np.uint8)
        known = self.baseline.of_program(known_as(finding.process.image.program))
        if any(self.baseline.profiles[each].excused[tokens].all() for each in known):
            return True
        if number < 0:
            return False
        profile = self.baseline.profiles[number]
        numbers = number * PHASES + np.flatnonzero(self._limits.thresholds[number * PHASES :][:PHASES])
        if not profile.name or not len(numbers):
            return False
        windows = cut(tokens[~grams.IS_AMBIENT[tokens]], grams.SIZE, grams.STRIDE)
        scores = self._limits.score(windows.repeat(len(numbers), axis=0), np.tile(numbers, len(windows)))
        shares = scores.reshape(-1, len(numbers)) / self._limits.thresholds[numbers]
        return bool((shares.min(axis=1) < _FAMILIAR).all())

    def explain(self, findings: Sequence[Finding]) -> list[list[str]]:
        numbers = [max(finding.process.image.profile, 0) * PHASES + finding.phase for finding in findings]
        return self._limits.explain(windows_of(findings, grams.SIZE), np.array(numbers, np.int64))

    def _bind(self, runs: Runs) -> None:
        """Find profiles for tasks whose start was not seen. The execve with which a log begins is not such a task."""
        ends = np.cumsum(runs.lengths)
        for run, process in enumerate(runs.processes):
            if process.image.profile == UNKNOWN_PROFILE and (
                process.image.program or (runs.tokens[ends[run] - runs.lengths[run] : ends[run]] != _EXECVE).any()
            ):
                self.starts.profile_of(process)
        if self.starts.reopened:
            self.starts.reopened = False
            self.enforce()

    def _count(self, runs: Runs, subjects: Subjects) -> None:
        """Count calls as judged or learned."""
        last_calls = np.full(len(runs.ids), runs.position + len(runs.tokens), np.int64)
        numbers = subjects.habits(Places(np.arange(len(runs.ids)), last_calls, runs.last_time))
        judged = self._limits.thresholds[numbers] > 0
        self.judged += int(runs.lengths[judged].sum())
        rest = np.flatnonzero(~judged & (runs.lengths > 0))
        columns = (rest, numbers[rest], runs.lengths[rest], np.cumsum(runs.lengths)[rest], runs.last_time[rest])
        learned: dict[Profile, list[Bytes]] = {}
        for run, number, length, end, time in zip(*(column.tolist() for column in columns), strict=True):
            process = runs.processes[run]
            if process.image.profile < 0 or process.image.standing not in (HELD, LAUNCHING):
                continue
            profile = self.baseline.profiles[process.image.profile]
            if not profile.enforced:
                profile.calls += length
                profile.life = max(profile.life, time - process.born if process.born != NO_TIME else 0)
            if number >= 0:
                self.unjudged[profile.name] += length
                self._lesson(number).calls += length
                if not profile.enforced:
                    learned.setdefault(profile, []).append(runs.tokens[end - length : end])
        for profile, parts in learned.items():
            made = np.bincount(np.concatenate(parts), minlength=256)
            profile.tokens |= made > 0
            profile.waits += int(made[IS_IDLING].sum())

    def _grave_calls(self, runs: Runs, subjects: Subjects) -> list[Finding]:
        offsets = np.flatnonzero(grams.IS_GRAVE.take(runs.tokens))
        if not len(offsets):
            return []
        places, tokens = runs.locate_calls(offsets), runs.tokens[offsets].astype(np.int64)
        numbers = subjects.habits(places)
        unseen = self._limits.table.ceilings(numbers, tokens << 16 | grams.ALONE) == 0
        return [
            subjects.finding("call", places, at, numbers[at], 1, 1, bytes([tokens[at]]))
            for at in np.flatnonzero(unseen & (self._limits.thresholds[numbers] > 0)).tolist()
        ]

    def _bursts(self, runs: Runs, subjects: Subjects) -> list[Finding]:
        pieces, tails = runs.pieces(PROGRAM)
        offsets, counts = self.bursts.count(pieces, subjects.serves[tails] > 0)
        if not self._limits.is_open[subjects.profiles[subjects.profiles >= 0] * PHASES + STEADY].any():
            offsets, counts = offsets[counts > bursts.ALLOWANCE], counts[counts > bursts.ALLOWANCE]
        if not len(offsets):
            return []
        places, tokens = runs.locate_calls(offsets), runs.tokens[offsets].astype(np.int64)
        numbers, found = subjects.habits(places), tokens << 16 | grams.BURST
        leeway = self._limits.burst_leeway[numbers]
        limits = bursts.limits(tokens, self._limits.table.ceilings(numbers, found)) * leeway
        odd = (leeway > 0) & (counts > limits)
        learned = self._limits.is_open[numbers] & (numbers % PHASES == STEADY) & ~odd
        for number, rows in _by_number(np.flatnonzero(learned), numbers):
            longest = highest(found[rows], np.minimum(counts[rows], bursts.LONGEST))
            self._lesson(number).add(*longest, np.zeros(len(longest[0]), np.int64))
        # It is told as it passes the limit, and now and then as it goes on, so that accepting it allows all of it.
        told = odd & ((counts == limits + 1) | (counts & (counts - 1) == 0))
        return [
            subjects.finding("burst", places, at, numbers[at], counts[at], limits[at], bytes([tokens[at]]))
            for at in np.flatnonzero(told).tolist()
        ]

    def _unfinished(self, tasks: Sequence[Task], position: int, times: Ints, learn: bool) -> list[Finding]:
        slots = np.array([task.slot for task in tasks], np.int64)
        rows = np.flatnonzero(self.slider.waiting(slots))
        some, slots = [tasks[row] for row in rows.tolist()], slots[rows]
        ids, phases = np.array([(task.id, task.current_phase) for task in some], np.int64).reshape(-1, 2).T
        subjects = Subjects.of([task.process for task in some], ids, phases, self.baseline)
        places = Places(np.arange(len(rows)), np.full(len(rows), position, np.int64), times[rows])
        counts = np.maximum(self.slider.seen[slots], grams.SIZE + 1)  # a task is counted by its first whole window
        return self._windows(self.slider.unfinished(slots), counts, places, subjects, learn)

    def _windows(self, windows: Bytes, counts: Ints, places: Places, subjects: Subjects, learn: bool) -> list[Finding]:
        numbers = subjects.habits(places)
        thresholds = self._limits.thresholds[numbers]
        rows = np.flatnonzero(thresholds)
        scores = np.zeros(len(windows))
        scores[rows] = self._limits.score(windows[rows], numbers[rows])
        odd = scores > thresholds
        for number, rows in _by_number(np.flatnonzero(self._limits.is_open[numbers] & ~odd & learn), numbers):
            runs, before = places.run[rows], counts[rows] - 1
            owners = np.array([subjects.processes[run].number for run in runs.tolist()], np.int64)
            stretches = (owners * 4099 + subjects.ids[runs] * 257 + before // STRETCH) & 0xFFFFFF
            lesson = self._lesson(number)
            lesson.tasks += int(np.count_nonzero(before < grams.SIZE))
            if not lesson.add_windows(windows[rows], stretches << 8 | before % STRETCH // grams.STRIDE):
                self.starts.dropped[GRAMS_FULL] += 1
        return [
            subjects.finding("habits", places, at, numbers[at], scores[at], thresholds[at], windows[at].tobytes())
            for at in np.flatnonzero(odd).tolist()
        ]

    def _lesson(self, number: int) -> Lesson:
        lesson = self.baseline.profiles[number // PHASES].habits[number % PHASES].lesson
        assert lesson
        return lesson


def _by_number(rows: Ints, numbers: Ints) -> Iterator[tuple[int, Ints]]:
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    heads = np.flatnonzero(changes(numbers[rows]))
    return zip(numbers[rows[heads]].tolist(), np.split(rows, heads[1:]), strict=False)
