"""From labelled samples to a bundle: fit, find the healthy windows that it gets wrong, fit again, and export."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import keras
import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from tercet.arrays import Bytes, Flags, Floats, Ints
from tercet.detectors.bundle import MOST_GRAMS, Bundle, Features
from tercet.errors import TercetError
from tercet.syscalls.vocabulary import PADDING, TOKENS
from tercet.windows.vectors import FIRST_GRAM, Evidence, Vectorizer
from tercet_trainer.edge import networks
from tercet_trainer.edge.grams import choose_grams
from tercet_trainer.edge.imitations import Imitator, padded
from tercet_trainer.edge.samples import Sample, Windows, lab_samples, windows_of
from tercet_trainer.errors import ExportRefused
from tercet_trainer.evaluation import attack_score
from tercet_trainer.export import Export, export
from tercet_trainer.fitting import Training, fit, predict, seed_everything, trainable_parameters
from tercet_trainer.progress import say
from tercet_trainer.settings import Count, Name, Positive, Settings, Share

BATCH = 16  # of the exported model: its input stays in the processor's cache, and a lone window wastes little
_STEP_WINDOWS = 256
_SCORED_AT_ONCE = 2048
_LAB_HELD_BACK = 10  # every tenth of the lab's stretches helps to set the threshold
_GAPS_CONSIDERED = 3


class Network(Settings):
    kind: networks.Kind
    units: Count = 32
    dropout: Share = 0.3


class BundleRecipe(Settings):
    """The recipe `own-recordings` explains each setting."""

    title: str = ""
    note: str = ""
    engine: str
    terms: str
    window: Count
    stride: Count
    parts: Annotated[int, Field(ge=4)]
    columns: Annotated[int, Field(ge=64, le=MOST_GRAMS)]
    fewest_calls: Count
    fewest_kinds: Count
    folds: dict[str, str] = Field(default_factory=dict)
    crops: NonNegativeInt
    imitations: NonNegativeInt
    rounds: Count
    epochs: Count
    learning_rate: Positive
    weight_decay: Share
    false_alarms: Share
    lowest_threshold: Annotated[float, Field(gt=0, lt=1)]
    models: dict[Name, Network]

    def features(self, grams: list[str]) -> Features:
        return Features(self.window, self.stride, self.parts, self.fewest_calls, self.fewest_kinds, self.folds, grams)

    @model_validator(mode="after")
    def _servable(self) -> Self:
        for token in sorted({*self.folds, *self.folds.values()} - set(TOKENS[1:])):
            raise ValueError(f"folds: {token!r} is not a token")
        if fault := self.features([]).fault():
            raise ValueError(fault)
        return self


@dataclass(frozen=True)
class Corpus:
    classes: list[str]
    windows: Bytes  # to train on
    labels: Ints  # of those windows
    validation: list[Sample]
    description: dict[str, Any]  # for the manifest


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    merit: tuple[float, float]  # on validation data: the share of attacks detected, then of normal samples left alone
    details: dict[str, Any]  # for metrics.json


class Trainer:
    """Prepares a corpus once, for any number of networks."""

    def __init__(self, recipe: BundleRecipe, corpus: Corpus, seed: int) -> None:
        self._recipe, self._corpus, self._seed = recipe, corpus, seed
        lab = lab_samples()
        held_back = lab[::_LAB_HELD_BACK]
        del lab[::_LAB_HELD_BACK]
        healthy = windows_of(lab, recipe.window, recipe.stride).tokens
        suspects, normal = corpus.windows[corpus.labels != 0], corpus.windows[corpus.labels == 0]
        self._features = recipe.features(
            choose_grams((suspects, normal, healthy), recipe.folds, recipe.columns - FIRST_GRAM)
        )
        grams = self._features.split_grams()
        self._vectorizer = Vectorizer(grams, recipe.folds, recipe.window, recipe.parts)
        self._evidence = Evidence(grams, recipe.folds, recipe.fewest_calls, recipe.fewest_kinds)

        imitator = Imitator(healthy, suspects, seed)
        imitations = [imitator.windows(recipe.imitations) for _ in range(recipe.rounds)]
        self._pools = [pool[self._evidence(pool)] for pool in imitations]
        chance = np.random.default_rng(seed)
        cropped = np.repeat(
            np.arange(len(corpus.labels)), np.where(corpus.labels != 0, recipe.crops, recipe.crops // 6)
        )
        quiet = np.concatenate((healthy, self._pools[0][: recipe.imitations // 5]))
        windows = np.concatenate((corpus.windows, _crops(corpus.windows[cropped], chance), quiet))
        labels = np.concatenate((corpus.labels, corpus.labels[cropped], np.zeros(len(quiet), np.int64)))
        worth = self._evidence(windows)
        self._windows, self._labels = windows[worth], labels[worth]
        self._validation = self._worth_scoring(corpus.validation)
        self._held_back = self._worth_scoring(held_back)
        if not self._labels.any() or not self._validation.labels[self._validation.owners].any():
            raise TercetError(
                f"the attacks hold nothing to learn from: no task of {recipe.fewest_calls} calls "
                f"with {recipe.fewest_kinds} distinct calls in a window"
            )

    def train(self, name: str) -> Trained:
        model, seconds = self._fit(name)
        validation = self._validation
        attack = validation.labels != 0
        scores = validation.worst(self._scores(model, validation.tokens))
        floor = max(self._recipe.lowest_threshold, self._scores(model, self._held_back.tokens).max(initial=0))
        threshold, exported = self._export(model, thresholds(scores, attack, self._recipe.false_alarms, floor), name)
        detected, alarms = (float(np.mean(scores[part] >= threshold)) for part in (attack, ~attack))
        say(f"{name}: threshold {threshold:.3f}; on validation data {detected:.1%} detected, {alarms:.2%} false alarms")
        bundle = Bundle(
            name,
            self._recipe.terms,
            self._corpus.classes,
            threshold,
            self._features,
            exported.content,
            self._corpus.description
            | {"seed": self._seed, "network": self._recipe.models[name].model_dump(), "form": exported.form},
            {"validation": {"detected": detected, "false_alarms": alarms}},
        )
        cost = {
            "training_seconds": seconds,
            "parameters": trainable_parameters(model),
            "microseconds": exported.microseconds,
        }
        return Trained(
            bundle, (detected, 1 - alarms), {"cost": cost, "export": exported.summary(), "threshold": threshold}
        )

    def _export(self, model: keras.Model, candidates: list[float], name: str) -> tuple[float, Export]:
        """At the first threshold that passes the check, which one borderline sample can fail."""
        validation = self._validation
        counts = self._vectorizer.counts(validation.tokens).astype(np.float32)
        threshold, *others = candidates

        def decide(outputs: Floats) -> Flags:
            return validation.worst(attack_score(outputs)) >= threshold

        try:
            # Full int8 crashes LiteRT's GPU accelerator in an LSTM, and leaves too few levels for small counts.
            return threshold, export(
                model, counts, counts, validation.labels != 0, decide, forms=("int8-weights",), batch=BATCH, name=name
            )
        except ExportRefused:
            if not others:
                raise
            return self._export(model, others, name)

    def _fit(self, name: str) -> tuple[keras.Model, float]:
        recipe, network = self._recipe, self._recipe.models[name]
        counts: Any = self._vectorizer.counts(self._windows)  # as bytes, a quarter of the memory; Keras casts a batch
        labels = self._labels
        scale = networks.rarity(counts)
        shape = (recipe.parts, self._vectorizer.width, len(self._corpus.classes))
        seed_everything(self._seed)
        model = networks.build(network.kind, *shape, network.units, network.dropout, scale)
        seconds = 0.0
        for number, pool in enumerate(self._pools):
            if number:
                hardest = np.argsort(-self._scores(model, pool), kind="stable")[: len(pool) // 25]
                counts = np.concatenate((counts, self._vectorizer.counts(pool[hardest])))
                labels = np.pad(labels, (0, len(hardest)))
            steps = recipe.epochs * -(-len(labels) // _STEP_WINDOWS)
            rate = keras.optimizers.schedules.CosineDecay(recipe.learning_rate, steps)
            training = Training(recipe.epochs, _STEP_WINDOWS, rate, patience=None, weight_decay=recipe.weight_decay)
            seconds += fit(model, counts, labels, None, training, title=f"{name}, round {number + 1}").seconds
        unscaled = networks.build(network.kind, *shape, network.units, network.dropout, None)
        return networks.serving(model, unscaled, scale), seconds

    def _scores(self, model: keras.Model, windows: Bytes) -> Floats:
        chunks = (windows[start : start + _SCORED_AT_ONCE] for start in range(0, len(windows), _SCORED_AT_ONCE))
        scores = (attack_score(predict(model, self._vectorizer.counts(chunk).astype(np.float32))) for chunk in chunks)
        return np.concatenate([np.empty(0, np.float32), *scores])

    def _worth_scoring(self, samples: list[Sample]) -> Windows:
        windows = windows_of(samples, self._recipe.window, self._recipe.stride)
        worth = self._evidence(windows.tokens)
        return replace(windows, tokens=windows.tokens[worth], owners=windows.owners[worth])


def thresholds(scores: Floats, attack: Flags, false_alarms: float, floor: float) -> list[float]:
    """Above `floor`, and above all but a share `false_alarms` of the normal scores.

    They lie amid the next few gaps between scores. The widest comes first: there a small drift changes no verdict.
    """
    normal = np.sort(scores[~attack])[::-1]
    lowest = max(floor, normal[int(false_alarms * len(normal))])
    edges = np.unique([lowest, *scores[scores > lowest], 1.0])[: _GAPS_CONSIDERED + 1]
    return [float(edges[gap : gap + 2].mean()) for gap in np.argsort(-np.diff(edges), kind="stable")] or [1.0]


def _crops(windows: Bytes, chance: np.random.Generator) -> Bytes:
    """Most of each window. Half lose their ends, as when cut elsewhere; half lose short runs, as in a lossy log."""
    crops = []
    for window in windows:
        calls = window[window != PADDING]
        if chance.random() < 0.5:
            length = int(len(calls) * chance.uniform(0.6, 1))
            calls = calls[chance.integers(len(calls) - length + 1) :][:length]
        else:
            calls = calls[(chance.random(len(calls)) > 0.25).repeat(4)[: len(calls)]]
        crops.append(calls.tobytes())
    return padded(crops, windows.shape[1])
