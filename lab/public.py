"""The baseline alone on public data."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lab.judging import judge
from tercet import batch as marks
from tercet.batch import NAMELESS, PID_BITS, Batch, coalesce
from tercet.detectors.baseline.profiles import Baseline
from tercet.pipeline import Pipeline, learn
from tercet.sequences import Sequence as Trace
from tercet.sequences import read_sequences
from tercet.windows.tasks import STEADY

SEEDS = 3


def plaid(archive: Path) -> str:
    """Learn from 70% of the distinct benign traces, and scan the others in their order and folders."""
    distinct: dict[bytes, Trace] = {}
    attacks = []
    for trace in sorted(
        read_sequences([archive]), key=lambda trace: (Path(trace.path).parent, len(trace.path), trace.path)
    ):
        if "/attack/" in trace.path:
            attacks.append(trace)
        else:
            distinct.setdefault(trace.calls.tobytes(), trace)
    benign, runs, lines = list(distinct.values()), len({Path(trace.path).parent for trace in attacks}), []
    for seed in range(SEEDS):
        chosen = set(random.Random(seed).sample(range(len(benign)), len(benign) * 7 // 10))
        learning, others = ([t for at, t in enumerate(benign) if (at in chosen) == side] for side in (True, False))
        baseline = learn(_as_batches(learning))[0]
        false, true = (judge(_as_batches(traces), None, baseline)[0] for traces in (others, attacks))
        found = Counter(
            run.name.rpartition("_")[0] for run in {Path(incident.best.process.path).parent for incident in true}
        )
        lines.append(
            f"{found.total()} of {runs} runs {dict(found)}, and {len(false) / len(others):.2%} of benign traces"
        )
    return "".join(f"\n  seed {seed}: {line}" for seed, line in enumerate(lines))


def adfa(archive: Path) -> str:
    """Learn from the 833 training traces, and rank the validation and attack traces."""
    parts = defaultdict[str, list[Trace]](list)
    for trace in read_sequences([archive]):
        parts[next(part for part in Path(trace.path).parts if part.endswith("_Master"))].append(trace)
    baseline = learn(_as_batches(parts["Training_Data_Master"]))[0]
    own = baseline.profiles[0].habits[STEADY].threshold
    normal, attack = (_scores(parts[f"{name}_Data_Master"], baseline) for name in ("Validation", "Attack"))
    auc = (attack[:, None] > normal).mean() + (attack[:, None] == normal).mean() / 2
    return (
        f"AUC {auc:.3f}; at its own threshold {(attack > own).mean():.1%} detected, {(normal > own).mean():.1%} false"
    )


def _scores(traces: Sequence[Trace], baseline: Baseline) -> NDArray[np.float64]:
    """Each trace's worst window, seen by lowering the threshold to almost nothing."""
    habits = baseline.profiles[0].habits[STEADY]
    threshold, habits.threshold = habits.threshold, 1e-9
    pipeline = Pipeline(None, baseline)
    assert pipeline.watch
    scores = dict.fromkeys((trace.path for trace in traces), 0.0)
    for batch in _as_batches(traces):
        for finding in pipeline.watch.take(pipeline.progress.tracker.take(batch))[0]:
            if finding.rule == "habits":
                scores[finding.process.path] = max(scores[finding.process.path], finding.score)
    habits.threshold = threshold
    return np.array([*scores.values()])


def _as_batches(traces: Sequence[Trace]) -> Iterator[Batch]:
    def pieces() -> Iterator[Batch]:
        yield Batch(marks=[marks.Open(0, 1, "thread")])
        for number, trace in enumerate(traces):
            task = 1 << PID_BITS | NAMELESS + number
            yield Batch(marks=[marks.Trace(0, task, trace.path)])
            for part in np.array_split(trace.calls, len(trace.calls) // 65536 + 1):
                yield Batch(np.full(len(part), task, np.int64), part)
            yield Batch(marks=[marks.Exit(0, task)])

    return coalesce(pieces())
