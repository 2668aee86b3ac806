"""Nested cross-validation on the folds of ADFA-LD: no choice made for a fold has seen that fold."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter
from sklearn.metrics import f1_score, roc_auc_score

from tercet.arrays import Floats, Ints
from tercet.errors import TercetError
from tercet_trainer.datasets.adfa import CLASSES, FOLDS, load_adfa
from tercet_trainer.edge.candidates import Candidate, Choice, Network
from tercet_trainer.edge.profiles import Profiles
from tercet_trainer.evaluation import Result, attack_score, detected_at
from tercet_trainer.export import export
from tercet_trainer.fitting import predict
from tercet_trainer.job import Job
from tercet_trainer.lite import LiteModel
from tercet_trainer.progress import bar
from tercet_trainer.settings import Count, Name, Settings, Share, parse


class FoldsRecipe(Settings):
    title: str = ""
    note: str = ""
    engine: str
    columns: Count
    balances: Annotated[list[Share], Field(min_length=1)]
    models: dict[Name, Candidate]


@dataclass(frozen=True)
class Outcome:
    """One model on one test fold."""

    merit: float  # inside the training folds
    scores: Floats
    predicted: Ints
    content: bytes
    details: dict[str, Any]


def run(job: Job) -> Iterator[Result]:
    recipe = parse(TypeAdapter(FoldsRecipe), job.recipe, job.name)
    choosing = any(isinstance(recipe.models[name], Choice) for name in job.models)
    candidates = {
        name: model
        for name, model in recipe.models.items()
        if not isinstance(model, Choice) and (choosing or name in job.models)
    }
    if not candidates:
        raise TercetError(f"{job.name}: there is no model to choose from")
    traces = [trace for trace in load_adfa(job.data) if trace.fold is not None]
    labels, folds = np.array([trace.label for trace in traces]), np.array([trace.fold for trace in traces])
    if len(set(zip(folds, labels == 0, strict=True))) < 2 * FOLDS:
        raise TercetError(f"{job.data}: part of ADFA-LD is missing: every fold needs normal traces and attacks")
    nested = Nested(Profiles([trace.calls for trace in traces], recipe.columns), labels, folds, recipe, job.seed)
    outcomes = {name: nested.outcomes(name, candidate) for name, candidate in candidates.items()}
    for name in job.models:
        rivals = [outcomes[name]] if name in outcomes else list(outcomes.values())
        chosen = [max(alike, key=lambda outcome: outcome.merit) for alike in zip(*rivals, strict=True)]
        scores, predicted = np.empty(len(traces), np.float32), np.empty(len(traces), np.int64)
        (job.out / name).mkdir(exist_ok=True)
        for fold, outcome in enumerate(chosen):
            scores[folds == fold], predicted[folds == fold] = outcome.scores, outcome.predicted
            (job.out / name / f"fold-{fold}.tflite").write_bytes(outcome.content)
        details = {"folds": [outcome.details for outcome in chosen]}
        yield Result(name, CLASSES, [trace.id for trace in traces], labels, predicted, scores, details)


@dataclass(frozen=True)
class Nested:
    profiles: Profiles
    labels: Ints
    folds: Ints
    recipe: FoldsRecipe
    seed: int

    def outcomes(self, name: str, candidate: Network) -> list[Outcome]:
        """A model fitted without two folds is an inner model for both, so ten fits serve all twenty inner folds."""
        settings = candidate.settings()
        inner = np.zeros((FOLDS, len(settings), len(self.labels), len(CLASSES)), np.float32)
        pairs = list(combinations(range(FOLDS), 2))
        outcomes = []
        with bar(name, len(pairs) + FOLDS, "fit") as progress:
            for pair in pairs:
                training = ~np.isin(self.folds, pair)
                x = self.profiles.vectors(training)
                models = candidate.fitted(x[training], self.labels[training], len(CLASSES), self.seed, settings)
                for number, model in enumerate(models):
                    for outer, validation in (pair, pair[::-1]):
                        inner[outer, number, self.folds == validation] = predict(model, x[self.folds == validation])
                progress.update()
            for fold in range(FOLDS):
                outcomes.append(self._outcome(name, candidate, fold, inner[fold][:, self.folds != fold]))
                progress.update()
        return outcomes

    def _outcome(self, name: str, candidate: Network, fold: int, inner: Floats) -> Outcome:
        training = self.folds != fold
        labels = self.labels[training]
        shares = np.bincount(labels, minlength=len(CLASSES)).clip(1) / len(labels)

        def classes(outputs: Floats, balance: float) -> Ints:
            return np.asarray((outputs / shares**balance).argmax(axis=1), np.int64)

        def merit(outputs: Floats, balance: float) -> float:
            """Halving the shortfall of any of the three reported figures counts the same."""
            attack, scores = labels != 0, attack_score(outputs)
            macro_f1 = f1_score(labels, classes(outputs, balance), average="macro")
            figures = np.array([roc_auc_score(attack, scores), detected_at(attack, scores), macro_f1])
            return float(1 - np.cbrt(np.prod(1 - figures)))

        best, number, balance = max(
            (merit(outputs, balance), number, balance)
            for number, outputs in enumerate(inner)
            for balance in self.recipe.balances
        )
        setting = candidate.settings()[number]
        x = self.profiles.vectors(training)
        (model,) = candidate.fitted(x[training], labels, len(CLASSES), self.seed, [setting])
        # The test fold may not judge the export, and the model has used every other trace.
        exported = export(
            model,
            x[training],
            x[training],
            labels,
            lambda outputs: classes(outputs, balance),
            forms=("int8-weights",),
            name=name,
        )
        outputs = LiteModel(exported.content)(x[~training])
        details = {"model": name, **setting, "balance": balance, "inner_merit": best, "export": exported.summary()}
        return Outcome(best, attack_score(outputs), classes(outputs, balance), exported.content, details)
