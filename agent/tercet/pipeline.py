"""The one pipeline that `scan`, `learn` and the daemon drive: batches in, records out."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NoReturn

import numpy as np

from tercet.alerts import records
from tercet.alerts.ecs import Record
from tercet.alerts.incidents import Alert, Incident, Incidents
from tercet.arrays import Ints
from tercet.batch import SECOND, Batch, split
from tercet.clock import Clock
from tercet.detectors.baseline.profiles import Baseline, scope_refusal
from tercet.detectors.baseline.watch import Watch
from tercet.detectors.classifier import Classifier
from tercet.detectors.classifying import Classifying
from tercet.detectors.findings import Finding, Notice
from tercet.errors import TercetError
from tercet.windows.tasks import GOES_ON, NEVER, Task
from tercet.windows.tracker import Tracker

DAY = 86400 * SECOND
_REVIEWS = 8  # in each period of learning
_EXPLAINED_AT_ONCE = 64
_ORDER = attrgetter("position", "rule", "process.number")


def _refuse(reason: str) -> NoReturn:
    raise TercetError(reason)


@dataclass
class Progress:
    """All that a pipeline remembers of its input, apart from its detectors' windows."""

    tracker: Tracker = field(default_factory=Tracker)
    clock: Clock = field(default_factory=lambda: Clock(0))
    incidents: Incidents = field(default_factory=Incidents)
    muted: Incidents = field(default_factory=Incidents)
    alerts: int = 0
    suppressed: int = 0


class Pipeline:
    """`period` is how long a program is learned before it is enforced; with `learning`, all of them are."""

    def __init__(
        self,
        classifier: Classifier | None,
        baseline: Baseline | None,
        *,
        period: int = DAY,
        learning: bool = False,
        progress: Progress | None = None,
        refuse: Callable[[str], None] = _refuse,
    ) -> None:
        self.progress = progress or Progress()
        self.classifying = Classifying(classifier) if classifier else None
        self.watch = Watch(baseline, refuse, learning) if baseline else None
        self.period = period
        self.mute: Callable[[Finding], bool] | None = None
        self.on_alert: Callable[[Incident], None] | None = None
        self.progress.clock.longest_step = min(max(period // 4, 60 * SECOND), DAY // 12)
        self._between_reviews = max(-(-period // _REVIEWS), SECOND // 10)
        self._peeked = 0, 0  # the tracker's count of runs at the last two peeks

    @property
    def lost(self) -> Counter[str]:
        """What was dropped, by cause."""
        return self.progress.tracker.lost + (self.watch.starts.dropped if self.watch else Counter())

    @property
    def is_learning(self) -> bool:
        return bool(self.watch and self.watch.starts.learning)

    def has_something_to_judge(self) -> bool:
        """False if every call so far was one of a few that an audit rule selects, and no start could be judged."""
        tracker = self.progress.tracker
        if not tracker.position or (self.watch and tracker.starts):
            return True
        return tracker.sampled_programs().total() < tracker.position

    def take(self, batch: Batch) -> list[Record]:
        out: list[Record] = []
        while (index := self.progress.clock.advance(batch.time, self._next_review())) is not None:
            before, batch = split(batch, index)
            out += self._judge(before) + self._review()
        out += self._judge(batch)
        return out + self.pass_time(self.progress.clock.latest)

    def pass_time(self, time: int) -> list[Record]:
        """The alerts and summaries that are due when the log's clock shows this."""
        progress = self.progress
        position = progress.tracker.position
        return self._records(progress.incidents.due(position, time), progress.muted.due(position, time))

    def observe(self, observed: int) -> list[Record]:
        """At least this much time has been watched, whatever the log shows."""
        due = self._next_review()
        self.progress.clock.observed = max(self.progress.clock.observed, observed)
        return self._review() if observed >= due else []

    def peek(self) -> list[Record]:
        """Judge calls that are waiting for their window to fill. The classifier sees a task once it has gone quiet."""
        tracker = self.progress.tracker
        (earlier, latest), self._peeked = self._peeked, (self._peeked[1], tracker.runs)
        active: list[Task] = []
        quiet: list[Task] = []
        for task in reversed(tracker.tasks.values()):
            if task.opens == GOES_ON:
                if task.run < earlier:
                    break
                (active if task.run >= latest else quiet).append(task)
        findings = []
        if self.watch and active:
            findings += self.watch.peek(active, tracker.position, self._last_times(active))
        if self.classifying and quiet:
            findings += self.classifying.peek(quiet, tracker.position, self._last_times(quiet))
        return self._incidents(findings, [])

    def release(self) -> list[Record]:
        """The alerts that are waiting for better evidence."""
        return self._records(self.progress.incidents.release(), self.progress.muted.release())

    def finish(self) -> list[Record]:
        """At the end of the input."""
        return self.release() + self._records(self.progress.incidents.summaries(), [])

    def _judge(self, batch: Batch) -> list[Record]:
        runs = self.progress.tracker.take(batch)
        findings, notices = self.watch.take(runs) if self.watch else ([], [])
        if self.classifying:
            findings += self.classifying.take(runs)
        return self._incidents(findings, notices)

    def _incidents(self, findings: list[Finding], notices: Iterable[Notice]) -> list[Record]:
        alerts: list[Alert] = []
        muted: list[Alert] = []
        for finding in sorted(findings, key=_ORDER):
            if finding.rule == "classifier" and self.watch and self.watch.excuses(finding):
                continue
            if self.mute and (self.progress.muted.descends_from(finding) or self.mute(finding)):
                muted += self.progress.muted.take(finding)
            else:
                alerts += self.progress.incidents.take(finding, sampled=bool(self.on_alert))
        return [*map(records.of_notice, notices), *self._records(alerts, muted)]

    def _records(self, alerts: list[Alert], muted: list[Alert]) -> list[Record]:
        self.progress.suppressed += sum(not alert.repeats for alert in muted)
        out = []
        model = self.classifying.classifier.name if self.classifying else ""
        for alert, calls in zip(alerts, self._explain([alert.finding for alert in alerts]), strict=True):
            out.append(records.of_alert(alert, calls, model))
            self.progress.alerts += not alert.repeats
            if self.on_alert and not alert.repeats:
                self.on_alert(alert.incident)
        return out

    def _explain(self, findings: list[Finding]) -> list[list[str]]:
        explained: list[list[str]] = [[]] * len(findings)
        for rule, stage in ("habits", self.watch), ("classifier", self.classifying):
            rows = [row for row, finding in enumerate(findings) if finding.rule == rule]
            while stage and rows:
                some, rows = rows[:_EXPLAINED_AT_ONCE], rows[_EXPLAINED_AT_ONCE:]
                for row, calls in zip(some, stage.explain([findings[row] for row in some]), strict=True):
                    explained[row] = calls
        return explained

    def _next_review(self) -> int:
        if not self.watch:
            return NEVER
        observed, step = self.progress.clock.observed, self._between_reviews
        while 64 * step <= observed and 2 * step <= DAY // _REVIEWS:  # a short period must not cut every batch for ever
            step *= 2
        return (observed // step + 1) * step

    def _review(self) -> list[Record]:
        assert self.watch
        clock, was_learning = self.progress.clock, self.is_learning
        if was_learning and not self.has_something_to_judge():  # as in an audit log from before its rules were loaded
            clock.observed = clock.drift = 0
            return []
        tasks = [task for task in self.progress.tracker.tasks.values() if task.opens == GOES_ON]
        settled = self.watch.review(clock.observed, self.period, tasks, self._last_times(tasks))
        names = sorted({profile.name or "unnamed programs" for profile in settled})
        if was_learning and not self.is_learning:
            waiting = {profile.name for profile in self.watch.baseline.profiles} - {p.name for p in settled}
            message = f"learning finished: {len(names)} program(s) now enforced, {len(waiting)} seen too little so far"
            return [records.of_notice(Notice("learning-finished", message, clock.latest, severity=10))]
        if names:
            return [records.of_notice(Notice("program-learned", f"now enforced: {', '.join(names)}", clock.latest))]
        return []

    def _last_times(self, tasks: list[Task]) -> Ints:
        return self.progress.tracker.last_time[np.array([task.slot for task in tasks], np.int64)]


def learn(batches: Iterable[Batch]) -> tuple[Baseline, Pipeline]:
    """A baseline of whole recordings, and the pipeline that read them."""
    baseline = Baseline()
    pipeline = Pipeline(None, baseline, period=NEVER, learning=True)
    for batch in batches:
        pipeline.take(batch)
    for profile in baseline.profiles:
        twins = [baseline.profiles[number] for number in baseline.of_program([profile.name])]
        if other := next((twin for twin in twins if twin.scope != profile.scope), None):
            raise TercetError(scope_refusal(profile, other.scope))
        profile.settle(0 if profile.is_service else pipeline.progress.clock.observed)
    return baseline, pipeline
