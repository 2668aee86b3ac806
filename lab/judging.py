"""The agent's pipeline, as the lab's measurements drive it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tercet.alerts.incidents import Incident
from tercet.batch import Batch, coalesce
from tercet.detectors.baseline.profiles import Baseline
from tercet.detectors.classifier import Classifier
from tercet.pipeline import Pipeline, learn
from tercet.sources.formats import Reading

Row = dict[str, str]


def batches(paths: Iterable[Path]) -> Iterator[Batch]:
    return coalesce(Reading().batches(map(str, paths)))


def learned(paths: Iterable[Path]) -> Baseline:
    return learn(batches(paths))[0]


def judge(
    calls: Iterable[Batch], classifier: Classifier | None, baseline: Baseline | None, learning: bool = False
) -> tuple[list[Incident], Pipeline]:
    incidents: list[Incident] = []
    pipeline = Pipeline(classifier, baseline, learning=learning)
    pipeline.on_alert = incidents.append
    for batch in calls:
        pipeline.take(batch)
    pipeline.finish()
    return incidents, pipeline
