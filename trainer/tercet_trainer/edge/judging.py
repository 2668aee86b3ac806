"""Judging bundles by the agent's own classifier, and writing them out with their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tercet.arrays import Floats, Ints
from tercet.detectors.bundle import DEFAULT, write_bundle
from tercet.detectors.classifier import Classifier
from tercet_trainer.edge.samples import Sample, windows_of
from tercet_trainer.edge.training import BundleRecipe, Corpus, Trainer
from tercet_trainer.evaluation import Result
from tercet_trainer.job import Job
from tercet_trainer.progress import say


def verdicts(classifier: Classifier, samples: Sequence[Sample]) -> tuple[Floats, Ints]:
    """Each sample's highest score, and the class that the agent would report: that of the window which scored it."""
    windows = windows_of(samples, classifier.size, classifier.stride)
    scores, families = classifier.score(windows.tokens)
    worst = windows.worst(scores)
    deciding = (scores >= classifier.threshold) & (scores == worst[windows.owners])
    predicted = np.zeros(len(samples), np.int64)
    predicted[windows.owners[deciding]] = 1 + families[deciding]
    return worst, predicted


def train_bundles(
    job: Job, recipe: BundleRecipe, corpus: Corpus, test: Sequence[Sample], groups: dict[str, list[Sample]]
) -> Iterator[Result]:
    """Make `job.out/NAME` a bundle for each model. Its manifest counts the alerts in each of `groups`."""
    trainer = Trainer(recipe, corpus, job.seed)
    merits = {}
    for name in job.models:
        trained = trainer.train(name)
        merits[name] = trained.merit
        classifier = Classifier(trained.bundle)
        alerts = {
            group: {"samples": len(samples), "alerts": int(np.count_nonzero(verdicts(classifier, samples)[1]))}
            for group, samples in groups.items()
        }
        write_bundle(job.out / name, replace(trained.bundle, scores=trained.bundle.scores | {"test": alerts}))
        scores, predicted = verdicts(classifier, test)
        ids, labels = [sample.id for sample in test], np.array([sample.label for sample in test])
        details = trained.details | trained.bundle.scores | {"alerts": alerts}
        yield Result(name, corpus.classes, ids, labels, predicted, scores, details)
    best = max(merits, key=merits.__getitem__)
    (job.out / DEFAULT).write_text(f"{best}\n")
    say(f"best on validation data: {job.out / best}")
