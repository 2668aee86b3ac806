"""A recipe over the shared parts: split the dataset, train each model on each task, test it and save it."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tercet.arrays import Flags, Ints
from tercet.errors import TercetError
from tercet_trainer.datasets.catalog import DATASETS
from tercet_trainer.datasets.labelled import Dataset
from tercet_trainer.errors import ExportRefused
from tercet_trainer.evaluation import Result, attack_score, class_probabilities
from tercet_trainer.job import Job
from tercet_trainer.models.ensemble import combine
from tercet_trainer.models.novelty import train_novelty
from tercet_trainer.models.specs import Ensemble, Novelty, Spec
from tercet_trainer.models.trained import Model, Saved, SingleModel
from tercet_trainer.models.training import Trained, train_single
from tercet_trainer.plan import Entry, Recipe, plan
from tercet_trainer.preparation.pipeline import apply_steps
from tercet_trainer.problem import Problem, pose
from tercet_trainer.progress import say
from tercet_trainer.splitting import Parts, sample, split


def run(job: Job) -> Iterator[Result]:
    """A refused export does not stop the other models. It is raised once they are done."""
    recipe, entries = plan(job.name, job.recipe)
    entries = [entry for entry in entries if entry.model in job.models]
    dataset = DATASETS[recipe.dataset].load(job.data)
    parts, published = divide(dataset, recipe, job.seed)
    if not len(published) and any(entry.task.test == "published" for entry in entries):
        raise TercetError(f"{job.data}: the dataset's test file is missing: keep it beside the training file")
    say(f"{recipe.dataset}: {len(parts.training):,} samples to train on, {len(parts.validation):,} to validate")
    for task in {entry.task_name: entry.task for entry in entries}.values():
        pose(dataset, task, parts, job.seed, job.storage)  # a task that the data cannot serve fails before any training
    refusals = []
    # Tasks that differ only in their test data are served by one training.
    for _, alike in itertools.groupby(entries, lambda entry: (entry.task.classes, entry.task.only)):
        group = list(alike)
        problem = pose(dataset, group[0].task, parts, job.seed, job.storage)
        trained: dict[str, Trained[Any]] = {}
        for entry in group:
            rows = published if entry.task.test == "published" else parts.test
            if not len(rows := rows[problem.targets[rows] >= 0]):
                raise TercetError(f"too little data: nothing is left to test {entry.name} on")
            say(f"{entry.name}: training")
            try:
                outcome = _train(entry.spec, problem, entry.model, trained)
            except ExportRefused as refusal:
                refusals.append(f"{entry.name}: {str(refusal).removeprefix(f'{entry.name}: ')}")
                continue
            Saved(dataset=recipe.dataset, classes=problem.classes, model=outcome.model).save(job.out / entry.name)
            yield _test(entry, outcome, problem, rows)
    if refusals:
        raise ExportRefused("; ".join(refusals))


def divide(dataset: Dataset, recipe: Recipe, seed: int) -> tuple[Parts, Ints]:
    """The split is stratified by the finest labels, so all tasks and models of a run share it."""
    own, published = np.flatnonzero(~dataset.published_test), np.flatnonzero(dataset.published_test)
    if not len(own):
        raise TercetError("the training file holds no samples")
    if recipe.distinct:
        own = own[np.sort(np.unique(dataset.fingerprints[own], return_index=True)[1])]
    own, published = (sample(dataset.labels, rows, recipe.limit, seed) for rows in (own, published))
    return split(dataset.labels, own, recipe.split.test, recipe.split.validation, seed), published


def _train(spec: Spec, problem: Problem, name: str, trained: dict[str, Trained[Any]]) -> Trained[Any]:
    """`trained` holds this problem's models so far, so that an ensemble does not train its members again."""
    key = f"{name} {spec!r}"
    if key not in trained:
        if isinstance(spec, Ensemble):
            members = {member: _train(settings, problem, member, trained) for member, settings in spec.members.items()}
            trained[key] = combine(members, spec.weights, problem)
        else:
            trained[key] = (
                train_novelty(spec, problem, name) if isinstance(spec, Novelty) else train_single(spec, problem, name)
            )
    return trained[key]


def _test(entry: Entry, trained: Trained[Model], problem: Problem, rows: Ints) -> Result:
    dataset, labels = problem.dataset, problem.targets[rows]
    probabilities = trained.model.probabilities(dataset.samples, rows)
    predicted = probabilities.argmax(axis=1)
    details = {"model": entry.model, "task": entry.task_name, **entry.about.model_dump(exclude_none=True)}
    details |= trained.details | {"cost": trained.cost, "groups": _groups(problem, rows, predicted == labels)}
    if trained.unquantized and isinstance(trained.model, SingleModel):
        outputs = trained.unquantized(apply_steps(trained.model.prepare, dataset.samples, rows))
        accuracy = np.mean(class_probabilities(outputs).argmax(axis=1) == labels)
        details["export"] = details["export"] | {"float_accuracy": float(accuracy)}
    return Result(
        entry.name, problem.classes, dataset.ids(rows), labels, predicted, attack_score(probabilities), details
    )


def _groups(problem: Problem, rows: Ints, right: Flags) -> dict[str, dict[str, Any]]:
    """Accuracy on the kinds of test sample that most often explain a figure."""
    dataset = problem.dataset
    known = np.concatenate([problem.training, problem.validation])
    repeated = np.isin(dataset.fingerprints[rows], dataset.fingerprints[known])
    trained_type = np.isin(dataset.labels[rows], np.unique(dataset.labels[known]))
    groups = {name: members[rows] for name, members in dataset.groups.items()}
    if repeated.any():
        groups |= {"copies of training or validation samples": repeated, "new samples": ~repeated}
    if not trained_type.all():
        seen = trained_type & (dataset.labels[rows] != 0)
        groups |= {"attack types in training": seen, "attack types not in training": ~trained_type}
    return {
        name: {"samples": int(members.sum()), "accuracy": float(right[members].mean())}
        for name, members in groups.items()
        if members.any()
    }
