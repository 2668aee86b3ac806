"""A model's answers on test data, the scores that follow from them, and the two files that hold both."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics

from tercet.arrays import Flags, Floats, Ints
from tercet_trainer.report.results import FORMAT


@dataclass(frozen=True)
class Result:
    name: str  # of its folder: NAME, or NAME-TASK
    classes: Sequence[str]  # the first is normal
    ids: Sequence[str] | NDArray[Any]
    labels: Ints  # indices into `classes`
    predicted: Ints
    scores: Floats  # the probability of an attack
    details: dict[str, Any] = field(default_factory=dict)  # further entries of metrics.json


def class_probabilities(outputs: Floats) -> Floats:
    """One column a class, also for a network that ends in a single sigmoid."""
    return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs


def attack_score(outputs: Floats) -> Floats:
    """The attack columns are summed: one minus the normal column would round small scores to ties."""
    return np.asarray(np.clip(class_probabilities(outputs)[:, 1:].sum(axis=1), 0, 1), np.float32)


def detected_at(attack: Flags, scores: Floats, false_alarms: float = 0.01) -> float:
    """The highest point of the ROC curve within a rate of false alarms."""
    alarms, detected, _ = metrics.roc_curve(attack, scores, drop_intermediate=False)
    return float(detected[alarms <= false_alarms].max())


def measure(result: Result) -> dict[str, Any]:
    """Precision, recall and F1 are the attack's for two classes and weighted by support for more, as in the papers."""
    labels, predicted = result.labels, result.predicted
    indices = np.arange(len(result.classes))
    each = np.array(metrics.precision_recall_fscore_support(labels, predicted, labels=indices, zero_division=0))
    support = each[3]
    overall = each[:3, 1] if len(indices) == 2 else np.average(each[:3], axis=1, weights=support)
    binary = _attack_or_not(labels != 0, predicted != 0, result.scores)
    return {
        "samples": len(labels),
        "accuracy": float(np.mean(labels == predicted)),
        **dict(zip(("precision", "recall", "f1"), overall.tolist(), strict=True)),
        "weighted_f1": float(np.average(each[2], weights=support)),
        "macro_f1": float(each[2, np.union1d(labels, predicted)].mean()),
        "auc": binary["auc"],
        "always_normal": float(np.mean(labels == 0)),
        "binary": binary,
        "classes": list(result.classes),
        "per_class": {
            name: {"precision": precision, "recall": recall, "f1": f1, "support": int(count)}
            for name, (precision, recall, f1, count) in zip(result.classes, each.T.tolist(), strict=True)
        },
        "confusion": metrics.confusion_matrix(labels, predicted, labels=indices).tolist(),
    }


def _attack_or_not(attack: Flags, flagged: Flags, scores: Floats) -> dict[str, float | None]:
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        attack, flagged, average="binary", zero_division=0
    )
    both = attack.any() and not attack.all()
    return {
        "accuracy": float(np.mean(attack == flagged)),
        "precision": float(precision),
        "recall": float(recall),
        "f1": float(f1),
        "false_alarm_rate": None if attack.all() else float(flagged[~attack].mean()),
        "auc": float(metrics.roc_auc_score(attack, scores)) if both else None,
        "detected_at_1_percent": detected_at(attack, scores) if both else None,
    }


def write_result(out: Path, result: Result, recipe: str, seed: int) -> dict[str, Any]:
    """Write `metrics.json` and `predictions.csv` under `out/NAME`, and return the metrics."""
    folder = out / result.name
    folder.mkdir(parents=True, exist_ok=True)
    names = as_text(result.classes)
    columns = {"label": names[result.labels], "predicted": names[result.predicted], "score": result.scores}
    pd.DataFrame({"id": as_text(result.ids), **columns}).to_csv(folder / "predictions.csv", index=False)
    measured = {"format": FORMAT, "recipe": recipe, "name": result.name, "seed": seed} | measure(result)
    measured |= result.details
    (folder / "metrics.json").write_text(json.dumps(measured, indent=2) + "\n")
    return measured


def as_text(cells: Sequence[str] | NDArray[Any]) -> NDArray[Any]:
    """Keep a spreadsheet from reading a user's file name or label as a formula."""
    return np.array([f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) else cell for cell in cells], object)
