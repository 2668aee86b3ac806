"""Training one model on one matrix: tuning, balancing, fitting and export."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.metrics import f1_score

from tercet.arrays import Floats, Ints
from tercet_trainer.balancing import balance
from tercet_trainer.errors import ExportRefused
from tercet_trainer.evaluation import class_probabilities
from tercet_trainer.models.memories import fit_kernel, fit_neighbours
from tercet_trainer.models.specs import AnySingle, Boosting, Forest, Kernel, Neighbours, Network, Range, Tune
from tercet_trainer.models.stored import Blob
from tercet_trainer.models.trained import Model, NetworkModel, SingleModel
from tercet_trainer.models.trees import fit_boosting, fit_forest
from tercet_trainer.problem import Problem
from tercet_trainer.progress import say
from tercet_trainer.splitting import sample
from tercet_trainer.tuning import Point, search

_FITTERS: dict[type, Callable[..., Any]] = {
    Forest: fit_forest,
    Boosting: fit_boosting,
    Neighbours: fit_neighbours,
    Kernel: fit_kernel,
}
_ATTEMPTS = 5  # how well a network bears rounding depends on its initial weights
_SEEDS_APART = 1_000_003
_TIMED_ROWS = 1024
_TIE_BREAK = 1e-6


M = TypeVar("M", bound=Model, covariant=True)


@dataclass(frozen=True)
class Trained(Generic[M]):
    model: M
    cost: dict[str, float]
    details: dict[str, Any] = field(default_factory=dict)
    unquantized: Callable[[Floats], Floats] | None = None  # a network's Keras model


def train_single(spec: AnySingle, problem: Problem, name: str) -> Trained[SingleModel]:
    prepared = problem.prepared(spec.prepare)
    x, y = prepared.training, problem.targets[problem.training]
    validation = (prepared.validation, problem.targets[problem.validation])
    classes = len(problem.classes)
    cost: dict[str, float] = {}
    details: dict[str, Any] = {}
    if spec.tune:
        started = time.process_time()
        point = _tuned(spec, spec.tune, (x, y), validation, problem, name)
        spec = spec.model_copy(update=point)
        cost["tuning_seconds"] = time.process_time() - started
        details["tuning"] = {"trials": spec.tune.trials if spec.tune else 0, "best": point}
    if not isinstance(spec, Network) and spec.with_validation:
        x, y = np.concatenate([x, validation[0]]), np.concatenate([y, validation[1]])
    x, y = balance(spec.balance, x, y, problem.seed)
    details |= {"features": x.shape[1], "training_samples": len(y)}
    unquantized = None
    if isinstance(spec, Network):
        # TensorFlow takes seconds to load, which a recipe of trees need not wait for.
        from tercet_trainer import export, fitting
        from tercet_trainer.models.networks import fit_network

        for attempt in range(_ATTEMPTS):
            network, fit = fit_network(spec, x, y, validation, classes, problem.seed + attempt * _SEEDS_APART, name)
            try:
                exported = export.export(
                    network, x, *validation, forms=export.forms_for(x), shifts=export.SMALL_SHIFTS, name=name
                )
                break
            except ExportRefused as refusal:
                if attempt + 1 == _ATTEMPTS:
                    raise
                say(f"{refusal}; training again from other initial weights")
        blob = Blob.of(f"{name}.tflite", exported.content)
        predictor = NetworkModel(network=blob, parameters=fitting.trainable_parameters(network))
        cost |= {"training_seconds": fit.seconds, "epochs": fit.epochs, "microseconds": exported.microseconds}
        details["export"] = exported.summary() | {"refused_before": attempt}
        unquantized = partial(fitting.predict, network)
    else:
        started = time.process_time()
        predictor = _FITTERS[type(spec)](spec, x, y, classes, problem.seed, name)
        cost["training_seconds"] = time.process_time() - started
        cost["microseconds"] = microseconds(predictor, prepared.validation)
    model = SingleModel(prepare=prepared.steps, predictor=predictor)
    return Trained(model, cost | predictor.size(), details, unquantized)


def microseconds(predictor: Callable[[Floats], object], x: Floats) -> float:
    """CPU time a sample, once warm."""
    predictor(x[:1])
    started = time.process_time()
    predictor(rows := x[:_TIMED_ROWS])
    return (time.process_time() - started) / len(rows) * 1e6


def merit(y: Ints, outputs: Floats) -> float:
    """Weighted F1. On easy data many candidates tie, and then the one with the lower loss wins."""
    probabilities = class_probabilities(outputs)
    loss = -np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-7)).mean()
    return float(f1_score(y, probabilities.argmax(axis=1), average="weighted")) - _TIE_BREAK * float(loss)


def _tuned(
    spec: AnySingle,
    tune: Tune,
    training: tuple[Floats, Ints],
    validation: tuple[Floats, Ints],
    problem: Problem,
    name: str,
) -> Point:
    """Trials train on a stratified sample of the training part, and are judged on one of the validation part."""
    seed, classes = problem.seed, len(problem.classes)

    def sampled(x: Floats, y: Ints) -> tuple[Floats, Ints]:
        rows = sample(y, np.arange(len(y)), tune.rows, seed)
        return x[rows], y[rows]

    x, y = balance(spec.balance, *sampled(*training), seed)
    held_x, held_y = sampled(*validation)

    @cache
    def largest() -> Any:
        sizes = tune.space["trees"]
        most = sizes.high if isinstance(sizes, Range) else max(int(str(size)) for size in sizes)
        return _FITTERS[type(spec)](spec.model_copy(update={"trees": most}), x, y, classes, seed, name)

    def score(point: Point) -> float:
        if list(point) == ["trees"]:  # the first trees of a larger model are the smaller model
            return merit(held_y, largest()(held_x, point["trees"]))
        trial = spec.model_copy(update=point)
        if not isinstance(trial, Network):
            return merit(held_y, _FITTERS[type(trial)](trial, x, y, classes, seed, name)(held_x))
        from tercet_trainer.fitting import predict
        from tercet_trainer.models.networks import fit_network

        short = trial.model_copy(update={"epochs": min(trial.epochs, tune.epochs or trial.epochs)})
        return merit(held_y, predict(fit_network(short, x, y, (held_x, held_y), classes, seed, name)[0], held_x))

    # A study is shared only by runs with the same settings and the same data.
    same = spec.model_dump_json(exclude={"tune": {"trials"}}).encode() + y.tobytes()
    same += problem.dataset.fingerprints[problem.training].sum().tobytes()
    study = f"{name}/{classes}-classes/seed-{seed}/{hashlib.sha256(same).hexdigest()[:12]}"
    return search(tune, score, study, problem.storage, seed)
