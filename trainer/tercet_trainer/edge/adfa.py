"""The shipped bundles: trained on folds 0 to 2 of ADFA-LD, given thresholds by fold 3, and reported on fold 4."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import TypeAdapter

from tercet.errors import TercetError
from tercet.syscalls.calls import TOKEN_OF
from tercet.syscalls.vocabulary import CLOCK_READS, TOKENS
from tercet_trainer.datasets.adfa import CLASSES, Trace, load_adfa
from tercet_trainer.edge.judging import train_bundles
from tercet_trainer.edge.samples import Sample, windows_of
from tercet_trainer.edge.training import BundleRecipe, Corpus
from tercet_trainer.evaluation import Result
from tercet_trainer.job import Job
from tercet_trainer.settings import parse

TRAINING_FOLDS, VALIDATION_FOLD, TEST_FOLD = (0, 1, 2), 3, 4
WAIT_LOOP_CALLS = 4


def group_of(trace: Trace) -> str:
    """Bystanders and wait loops are labelled as attacks, but do nothing that healthy programs do not."""
    if trace.label == 0:
        return "normal"
    if trace.bystander:
        return "bystanders"
    calls = [call for call in np.unique(trace.calls) if TOKENS[TOKEN_OF[call]] not in CLOCK_READS]
    return "wait loops" if len(calls) <= WAIT_LOOP_CALLS else "attacks"


def sample_of(trace: Trace) -> Sample:
    return Sample(trace.id, trace.label, [trace.tokens])


def corpus_of(recipe: BundleRecipe, training: Sequence[Trace], validation: Sequence[Trace]) -> Corpus:
    windows = windows_of(_usable(training), recipe.window, recipe.stride)
    labelled = np.unique(np.column_stack((windows.tokens, windows.labels[windows.owners].astype(np.uint8))), axis=0)
    description = {
        "data": "ADFA-LD (G. Creech and J. Hu, IEEE WCNC 2013) without its bystanders and wait loops, with and "
        "without clock reads; the lab's healthy tuning programs; imitations of healthy programs",
        "trained_on": "folds 0 to 2",
        "threshold_from": "fold 3",
        "reported_on": "fold 4",
    }
    return Corpus(list(CLASSES), labelled[:, :-1], labelled[:, -1].astype(np.int64), _usable(validation), description)


def run(job: Job) -> Iterator[Result]:
    recipe = parse(TypeAdapter(BundleRecipe), job.recipe, job.name)
    traces = load_adfa(job.data)
    training, validation, test = (
        [trace for trace in traces if trace.fold in folds] for folds in (TRAINING_FOLDS, [VALIDATION_FOLD], [TEST_FOLD])
    )
    if not all({"normal", "attacks"} <= set(map(group_of, part)) for part in (training, validation, test)):
        raise TercetError(
            f"{job.data}: part of ADFA-LD is missing: folds 0 to 2, 3 and 4 each need normal traces and attacks"
        )
    groups: dict[str, list[Sample]] = {}
    for trace in test:
        groups.setdefault(group_of(trace), []).append(sample_of(trace))
    for group in ("normal", "attacks"):
        groups[f"{group}, clock reads hidden"] = [sample.without_clock_reads() for sample in groups[group]]
    return train_bundles(job, recipe, corpus_of(recipe, training, validation), list(map(sample_of, test)), groups)


def _usable(traces: Sequence[Trace]) -> list[Sample]:
    samples = [sample_of(trace) for trace in traces if group_of(trace) in ("normal", "attacks")]
    return samples + [sample.without_clock_reads() for sample in samples]
