"""Whose habits apply to each run of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from tercet.arrays import Ints
from tercet.batch import NO_TIME, SECOND
from tercet.detectors.baseline.limits import PHASES
from tercet.detectors.baseline.profiles import Baseline
from tercet.detectors.baseline.starts import HELD
from tercet.detectors.findings import Finding, Rule
from tercet.windows.runs import Places
from tercet.windows.tasks import STARTUP, Coverage, Process

WARM_UP = 60 * SECOND
_FACTS_OF_IMAGE = attrgetter("image.profile", "image.standing", "image.started", "image.coverage")


@dataclass(slots=True)
class Subjects:
    processes: Sequence[Process]
    ids: Ints
    phases: Ints
    profiles: Ints  # negative where there are no habits to keep to
    since: Ints  # the position from which all its calls are recorded
    warm_until: Ints
    # Whether its profile is one of traces, and of a server:
    traces: Ints
    serves: Ints

    @classmethod
    def of(cls, processes: Sequence[Process], ids: Ints, phases: Ints, baseline: Baseline) -> "Subjects":
        rows: dict[tuple[int, int, int, Coverage | None], int] = {}
        which = [rows.setdefault(facts, len(rows)) for facts in map(_FACTS_OF_IMAGE, processes)]
        facts = []
        for number, standing, started, coverage in rows:
            profile = baseline.profiles[number] if number >= 0 else None
            # A program that was running already when it was learned also starts its threads in ways that are new.
            is_cold = profile and not profile.startup_seen and started != NO_TIME
            warm_until = started + WARM_UP if is_cold else NO_TIME
            kind = (profile.traces, profile.enforced and profile.serves) if profile else (False, False)
            facts.append((number if standing == HELD else -1, coverage.since if coverage else -1, warm_until, *kind))
        columns = np.array(facts, np.int64).reshape(-1, 5).take(np.array(which, np.intp), axis=0)
        return cls(processes, ids, phases, *columns.T)

    def habits(self, places: Places) -> Ints:
        """The number of the habits that apply at each place; -1 for none."""
        run = places.run
        profiles = self.profiles[run]
        phases = np.where(places.time < self.warm_until[run], STARTUP, self.phases[run])
        return np.where((places.position > self.since[run]) & (profiles >= 0), profiles * PHASES + phases, -1)

    def finding(
        self, rule: Rule, places: Places, at: int, number: int, score: float, limit: float, tokens: bytes
    ) -> Finding:
        run = places.run.item(at)
        return Finding(
            places.position.item(at), places.time.item(at), self.processes[run], rule, float(score), float(limit),
            self.ids.item(run), None, tokens, int(number) % PHASES,
        )  # fmt: skip
