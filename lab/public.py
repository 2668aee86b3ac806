"""The baseline alone on public data. Nothing in it was tuned on these."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lab.judging import judge
from tercet.arrays import Calls
from tercet.batch import NAMELESS, PID_BITS, Batch, Exit, Open, Trace, coalesce
from tercet.detectors.baseline.profiles import Baseline
from tercet.pipeline import Pipeline, learn
from tercet.sequences import read_sequences
from tercet.windows.tasks import STEADY

SEEDS = 3


def plaid(archive: Path) -> str:
    """Learn from 70% of the distinct benign traces; a run is found if any of its traces raises an alert."""
    benign: dict[bytes, Calls] = {}
    runs = defaultdict[str, list[Calls]](list)
    for trace in read_sequences([archive]):
        if "/attack/" in trace.path:
            runs[str(Path(trace.path).parent)].append(trace.calls)
        else:
            benign[trace.calls.tobytes()] = trace.calls
    lines = []
    for seed in range(SEEDS):
        traces = random.Random(seed).sample(list(benign.values()), len(benign))
        learning, others = traces[: len(traces) * 7 // 10], traces[len(traces) * 7 // 10 :]
        baseline = learn(_as_batches(learning))[0]
        own = baseline.profiles[0].habits[STEADY].threshold
        flagged = len(judge(_as_batches(others), None, baseline)[0]) / len(others)
        by_run = np.array([_scores(run, baseline).max() for run in runs.values()])
        at_one_percent = np.quantile(_scores(others, baseline), 0.99, method="higher")
        lines.append(
            f"{(by_run > at_one_percent).sum()} of {len(runs)} runs at 1% of benign traces;"
            f" at its own threshold {(by_run > own).sum()} runs and {flagged:.1%}"
        )
    return "".join(f"\n  seed {seed}: {line}" for seed, line in enumerate(lines))


def adfa(archive: Path) -> str:
    """Learn from the 833 training traces, and rank the validation and attack traces."""
    parts = defaultdict[str, list[Calls]](list)
    for trace in read_sequences([archive]):
        parts[next(part for part in Path(trace.path).parts if part.endswith("_Master"))].append(trace.calls)
    baseline = learn(_as_batches(parts["Training_Data_Master"]))[0]
    own = baseline.profiles[0].habits[STEADY].threshold
    normal, attack = (_scores(parts[f"{name}_Data_Master"], baseline) for name in ("Validation", "Attack"))
    auc = (attack[:, None] > normal).mean() + (attack[:, None] == normal).mean() / 2
    return (
        f"AUC {auc:.3f}; at its own threshold {(attack > own).mean():.1%} detected, {(normal > own).mean():.1%} false"
    )


def _scores(traces: Sequence[Calls], baseline: Baseline) -> "np.typing.NDArray[np.float64]":
    """Each trace's worst window, seen by lowering the threshold to almost nothing."""
    habits = baseline.profiles[0].habits[STEADY]
    threshold, habits.threshold = habits.threshold, 1e-9
    pipeline = Pipeline(None, baseline)
    assert pipeline.watch
    scores = np.zeros(len(traces))
    for batch in _as_batches(traces):
        for finding in pipeline.watch.take(pipeline.progress.tracker.take(batch))[0]:
            trace = int(finding.process.path)
            scores[trace] = max(scores[trace], finding.score)
    habits.threshold = threshold
    return scores


def _as_batches(traces: Sequence[Calls]) -> Iterator[Batch]:
    def pieces() -> Iterator[Batch]:
        yield Batch(marks=[Open(0, 1, "thread")])
        for number, calls in enumerate(traces):
            task = 1 << PID_BITS | NAMELESS + number
            yield Batch(marks=[Trace(0, task, str(number))])
            for part in np.array_split(calls, len(calls) // 65536 + 1):
                yield Batch(np.full(len(part), task, np.int64), part)
            yield Batch(marks=[Exit(0, task)])

    return coalesce(pieces())
