"""Training for attacks that training lacks: the threshold is set on attack types that were held out."""

import time
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from tercet.arrays import Ints
from tercet.errors import TercetError
from tercet_trainer.evaluation import attack_score
from tercet_trainer.models.memories import Memory
from tercet_trainer.models.specs import Novelty
from tercet_trainer.models.stored import Blob
from tercet_trainer.models.trained import NoveltyModel, distance, rarity
from tercet_trainer.models.training import Trained, microseconds, train_single
from tercet_trainer.preparation.pipeline import apply_steps
from tercet_trainer.problem import Problem
from tercet_trainer.progress import bar
from tercet_trainer.splitting import sample

_TRIED_A_TYPE = 300  # samples
_FULL_SAY = 50  # a type counts by its samples up to this many, so that neither a flood nor a one-off decides


def train_novelty(spec: Novelty, problem: Problem, name: str) -> Trained[NoveltyModel]:
    """Each round trains the classifier without some attack types, then scores those types and unseen normal samples.

    The threshold is the one with the most held-out attacks detected, less the false alarms.
    """
    started = time.process_time()
    samples, types = problem.dataset.samples, problem.dataset.labels
    prepared = problem.prepared(spec.prepare)
    normal = sample(types[problem.training], np.flatnonzero(types[problem.training] == 0), spec.rows, problem.seed)
    memory = Memory(samples=Blob.of_arrays(f"{name}-normal", x=prepared.training[normal]))
    calm = problem.validation[types[problem.validation] == 0]
    calm_distances = distance(memory, apply_steps(prepared.steps, samples, calm), spec.neighbours)

    evidence, weights, attack = [], [], []
    rounds = _rounds(types[problem.training], spec.rounds)
    with bar(f"{name}: holding attack types out", len(rounds), "round") as progress:
        for held in rounds:
            training, validation = (
                rows[~np.isin(types[rows], held)] for rows in (problem.training, problem.validation)
            )
            blind = train_single(
                spec.classifier, replace(problem, training=training, validation=validation), name
            ).model
            tried = [_some(problem.training[types[problem.training] == each], problem.seed) for each in held]
            unseen = np.concatenate(tried)
            scores = attack_score(blind.probabilities(samples, np.concatenate([calm, unseen])))
            far = distance(memory, apply_steps(prepared.steps, samples, unseen), spec.neighbours)
            distances = np.concatenate([calm_distances, far])
            evidence.append(rarity(scores, scores[: len(calm)]) + rarity(distances, calm_distances))
            weights += [np.ones(len(calm)), *(np.full(len(rows), min(1, _FULL_SAY / len(rows))) for rows in tried)]
            attack.append(np.arange(len(scores)) >= len(calm))
            progress.update()
    pooled, weight, is_attack = np.concatenate(evidence), np.concatenate(weights), np.concatenate(attack)
    for side in (is_attack, ~is_attack):
        weight[side] *= len(weight) / 2 / weight[side].sum()
    alarms, detected, thresholds = (curve[1:] for curve in roc_curve(is_attack, pooled, sample_weight=weight))
    best = np.argmax(detected - alarms)
    slope = LogisticRegression().fit(pooled[:, None], is_attack, sample_weight=weight).coef_.item()
    if slope <= 0:
        raise TercetError(f"{name}: held-out attack types look no stranger than normal data")

    classifier = train_single(spec.classifier, problem, name)
    calm_scores = attack_score(classifier.model.probabilities(samples, calm))
    model = NoveltyModel(
        classifier=classifier.model,
        prepare=prepared.steps,
        normal=memory,
        neighbours=spec.neighbours,
        references=Blob.of_arrays(f"{name}-references", scores=calm_scores, distances=calm_distances),
        threshold=float(thresholds[best]),
        slope=slope,
    )
    cost = classifier.cost | memory.size() | {"training_seconds": time.process_time() - started}
    cost["microseconds"] += microseconds(lambda x: distance(memory, x, spec.neighbours), prepared.validation)
    held_out = {
        "rounds": [[problem.dataset.names[each] for each in held] for held in rounds],
        "detected": float(detected[best]),
        "false_alarm_rate": float(alarms[best]),
    }
    return Trained(model, cost, classifier.details | {"held_out": held_out})


def _rounds(types: Ints, rounds: int) -> list[Ints]:
    """Deal the attack types out by size, so that every round holds out large and small ones."""
    present, counts = np.unique(types[types != 0], return_counts=True)
    if len(present) < 2:
        raise TercetError("the kind novelty needs at least two attack types to train on")
    by_size = present[np.argsort(-counts, kind="stable")]
    return [by_size[first::rounds] for first in range(min(rounds, len(present)))]


def _some(rows: Ints, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(rows)[:_TRIED_A_TYPE]
