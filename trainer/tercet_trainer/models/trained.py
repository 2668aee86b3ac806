"""Trained models, from raw samples to class probabilities, and their `model.json`. Scoring needs no TensorFlow."""

import json
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter
from scipy.special import expit

from tercet.arrays import Floats, Ints
from tercet.errors import TercetError
from tercet_trainer.evaluation import attack_score, class_probabilities
from tercet_trainer.lite import LiteModel
from tercet_trainer.models.memories import KernelModel, Memory, NeighboursModel
from tercet_trainer.models.stored import Blob
from tercet_trainer.models.trees import BoostedModel, ForestModel
from tercet_trainer.preparation.pipeline import AnyStep, apply_steps
from tercet_trainer.settings import Settings, parse

MANIFEST = "model.json"
FORMAT = 1


class NetworkModel(Settings):
    kind: Literal["tflite"] = "tflite"
    network: Blob
    parameters: int

    def __call__(self, x: Floats) -> Floats:
        return self._lite(x)

    def size(self) -> dict[str, int]:
        return {"parameters": self.parameters}

    @cached_property
    def _lite(self) -> LiteModel:
        return LiteModel(self.network.content)


Predictor = NetworkModel | ForestModel | BoostedModel | NeighboursModel | KernelModel


class SingleModel(Settings):
    kind: Literal["single"] = "single"
    prepare: list[AnyStep]
    predictor: Annotated[Predictor, Field(discriminator="kind")]

    def probabilities(self, samples: pd.DataFrame, rows: Ints) -> Floats:
        return class_probabilities(self.predictor(apply_steps(self.prepare, samples, rows)))


class EnsembleModel(Settings):
    kind: Literal["ensemble"] = "ensemble"
    members: list[SingleModel]
    weights: list[float]

    @property
    def prepare(self) -> list[AnyStep]:
        return [step for member in self.members for step in member.prepare]

    def probabilities(self, samples: pd.DataFrame, rows: Ints) -> Floats:
        each = [member.probabilities(samples, rows) for member in self.members]
        return np.asarray(np.average(each, axis=0, weights=self.weights), np.float32)


class NoveltyModel(Settings):
    """Adds up how rare a sample's classifier score and its distance from normal data are among normal samples."""

    kind: Literal["novelty"] = "novelty"
    classifier: SingleModel
    prepare: list[AnyStep]
    normal: Memory
    neighbours: int
    references: Blob  # both measures on held-out normal samples
    threshold: float
    slope: float

    def probabilities(self, samples: pd.DataFrame, rows: Ints) -> Floats:
        references = self.references.arrays()
        scores = attack_score(self.classifier.probabilities(samples, rows))
        distances = distance(self.normal, apply_steps(self.prepare, samples, rows), self.neighbours)
        evidence = rarity(scores, references["scores"]) + rarity(distances, references["distances"])
        return class_probabilities(expit(self.slope * (evidence - self.threshold))[:, None])


def distance(normal: Memory, x: Floats, neighbours: int) -> Floats:
    return np.asarray(normal.nearest(x, neighbours)[0].mean(axis=1), np.float32)


def rarity(values: Floats, references: Floats) -> Floats:
    """Minus the log of the share of `references` that is at least as high as each value."""
    as_high = len(references) - np.searchsorted(np.sort(references), values)
    return np.asarray(-np.log((as_high + 1) / (len(references) + 1)), np.float32)


Model = SingleModel | EnsembleModel | NoveltyModel


class Saved(Settings):
    format: int = FORMAT
    dataset: str
    classes: list[str]
    model: Annotated[Model, Field(discriminator="kind")]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MANIFEST).write_text(self.model_dump_json(indent=1, context=folder) + "\n", encoding="utf-8")

    @staticmethod
    def load(folder: Path) -> "Saved":
        path = folder / MANIFEST
        try:
            manifest = json.loads(path.read_bytes())
        except ValueError as error:
            raise TercetError(f"{path}: damaged: {error}") from None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise TercetError(f"{path}: this version reads models of format {FORMAT}")
        return parse(TypeAdapter(Saved), manifest, f"{path}: damaged", folder)
