"""Weighting trained models."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from tercet_trainer.models.trained import EnsembleModel, SingleModel
from tercet_trainer.models.training import Trained, merit
from tercet_trainer.problem import Problem

_TENTHS = 10


def combine(
    members: Mapping[str, Trained[SingleModel]], weights: Sequence[float] | None, problem: Problem
) -> Trained[EnsembleModel]:
    """Without `weights`, take the tenths that do best on the validation part. Every member gets at least one."""
    models = [member.model for member in members.values()]
    if weights is None:
        each = [model.probabilities(problem.dataset.samples, problem.validation) for model in models]
        truth = problem.targets[problem.validation]
        cuts = itertools.combinations(range(1, _TENTHS), len(models) - 1)
        candidates = [(np.diff([0, *cut, _TENTHS]) / _TENTHS).tolist() for cut in cuts]
        weights = max(candidates, key=lambda candidate: merit(truth, np.average(each, axis=0, weights=candidate)))
    shares = [weight / sum(weights) for weight in weights]
    cost: Counter[str] = Counter()
    for member in members.values():
        cost.update({key: value for key, value in member.cost.items() if key != "epochs"})
    details = {
        "weights": dict(zip(members, shares, strict=True)),
        "members": {name: member.details for name, member in members.items()},
    }
    return Trained(EnsembleModel(members=models, weights=shares), dict(cost), details)
