"""A dataset as one task sees it: its classes, and the rows that a model may learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tercet.arrays import Floats, Ints
from tercet.errors import TercetError
from tercet_trainer.datasets.labelled import Dataset
from tercet_trainer.plan import Task
from tercet_trainer.preparation.pipeline import AnyStep, apply_steps, fit_steps
from tercet_trainer.recipe import unknown
from tercet_trainer.splitting import Parts


@dataclass(frozen=True)
class Prepared:
    steps: list[AnyStep]
    training: Floats
    validation: Floats


@dataclass(frozen=True)
class Problem:
    """It knows no test rows, so nothing that is trained on it can look at them."""

    dataset: Dataset
    classes: list[str]
    targets: Ints  # for every row of the dataset its class, or -1 where the task leaves it out
    training: Ints
    validation: Ints
    seed: int
    storage: str | None
    _latest: dict[str, Prepared] = field(default_factory=dict, init=False)

    def prepared(self, steps: Sequence[AnyStep]) -> Prepared:
        """Most models of a recipe share their preparation, so the latest is kept."""
        key = repr(steps)
        if key not in self._latest:
            self._latest.clear()
            samples = self.dataset.samples
            fitted = fit_steps(steps, samples, self.targets, self.training, self.seed)
            matrices = (apply_steps(fitted, samples, rows) for rows in (self.training, self.validation))
            self._latest[key] = Prepared(fitted, *matrices)
        return self._latest[key]


def pose(dataset: Dataset, task: Task, parts: Parts, seed: int, storage: str | None) -> Problem:
    normal, *attacks = dataset.names
    families = list(dict.fromkeys(dataset.families[name] for name in attacks))
    for family in set(task.only or ()) - set(families):
        raise TercetError(f"the data holds no such attacks: {unknown('family', family, families)}")
    class_of = {normal: normal}
    for name in attacks:
        if task.only is None or dataset.families[name] in task.only:
            class_of[name] = {"binary": "attack", "families": dataset.families[name], "labels": name}[task.classes]
    classes = list(dict.fromkeys(class_of.values()))
    targets = np.array([classes.index(class_of[name]) if name in class_of else -1 for name in dataset.names])
    targets = targets[dataset.labels]
    training, validation = (rows[targets[rows] >= 0] for rows in (parts.training, parts.validation))
    for part, rows in (("training", training), ("validation", validation)):
        if len(np.unique(targets[rows] == 0)) < 2:
            raise TercetError(f"too little data: the {part} part needs both attacks and samples labelled {normal}")
    return Problem(dataset, classes, targets, training, validation, seed, storage)
