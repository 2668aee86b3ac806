"""The classifier: a bundle's model, which scores each window of calls on its own."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from tercet.arrays import Bytes, Floats, Ints
from tercet.detectors.accelerator import Runner, accelerate, silenced
from tercet.detectors.bundle import Bundle, locate, read_bundle
from tercet.errors import TercetError
from tercet.windows.vectors import FIRST_GRAM, Evidence, Vectorizer

Remark = Callable[[str], None]

_GRAMS_TRIED, _GRAMS_EXPLAINED = 8, 3
_WINDOWS_AT_ONCE = 256


def _ignore(_: str) -> None:
    pass


class Classifier:
    """Holds no state between calls: a window's score depends on that window alone."""

    def __init__(self, bundle: Bundle) -> None:
        features = bundle.features
        self.name = bundle.name
        self.terms = bundle.terms
        self.accelerator = "cpu"
        self.size = features.window
        self.stride = features.stride
        self.threshold = bundle.threshold
        self.families = tuple(bundle.classes[1:])
        self._bundle = bundle
        self._remark: Remark = _ignore
        grams = features.split_grams()
        self._vectorizer = Vectorizer(grams, features.folds, features.window, features.parts)
        self._evidence = Evidence(grams, features.folds, features.fewest_calls, features.fewest_kinds)
        self._gram_lengths = np.array([0] * FIRST_GRAM + [len(gram) for gram in grams])
        try:
            with silenced():
                self._runner = self._cpu = Runner(bundle.model)
        except (ValueError, RuntimeError) as error:
            raise TercetError(f"model {self.name}: LiteRT cannot load it: {' '.join(str(error).split())}") from None
        self._batch = self._cpu.input_shape[0]
        expected = (self._batch, features.parts, self._vectorizer.width), (self._batch, len(bundle.classes))
        if (self._cpu.input_shape, self._cpu.output_shape) != expected:
            raise TercetError(f"model {self.name}: damaged bundle: the model's shapes are not those of its manifest")

    def accelerate(self, accelerator: str, remark: Remark = _ignore) -> None:
        """Move to an accelerator, or raise the reason why not. Should it fail later, the CPU takes over."""
        self._runner = accelerate(self._bundle.model, self._cpu, accelerator)
        self.accelerator = accelerator
        self._remark = remark

    def score(self, windows: Bytes) -> tuple[Floats, Ints]:
        """Each window's probability of an attack (0 where it is no evidence), and its likeliest of `families`."""
        attacks = np.zeros((len(windows), len(self.families)), np.float32)
        rows = np.flatnonzero(self._evidence(windows))
        for start in range(0, len(rows), _WINDOWS_AT_ONCE):
            some = rows[start : start + _WINDOWS_AT_ONCE]
            attacks[some] = self._probabilities(self._vectorizer.counts(windows[some]))[:, 1:]
        return np.minimum(attacks.sum(axis=1), 1), attacks.argmax(axis=1)

    def explain(self, windows: Bytes) -> list[list[str]]:
        """Of each window's most frequent trigrams (or pairs, with none listed), those it looks most normal without."""
        counts = self._vectorizer.counts(windows)
        totals = counts.sum(axis=1, dtype=np.int16)
        totals *= self._gram_lengths == (self._gram_lengths * (totals > 0)).max(axis=1, keepdims=True)
        totals[:, :FIRST_GRAM] = 0
        columns = np.argsort(-totals, axis=1, kind="stable")[:, :_GRAMS_TRIED]
        without = counts.repeat(columns.shape[1], axis=0)
        without[np.arange(columns.size), :, columns.ravel()] = 0
        normal = self._probabilities(without)[:, 0].reshape(columns.shape)
        normal[np.take_along_axis(totals, columns, axis=1) == 0] = -1
        best = np.argsort(-normal, axis=1, kind="stable")[:, :_GRAMS_EXPLAINED]
        drivers = np.take_along_axis(np.where(normal < 0, 0, columns), best, axis=1)
        names = self._bundle.features.grams
        return [[names[column - FIRST_GRAM] for column in row if column] for row in drivers.tolist()]

    def _probabilities(self, counts: Bytes) -> Floats:
        try:
            return self._runner(counts)
        except RuntimeError as error:
            if self._runner is self._cpu:
                raise
            self._remark(f"accelerator {self.accelerator} failed, so the model now runs on the CPU: {error}")
            self._runner, self.accelerator = self._cpu, "cpu"
            return self._probabilities(counts)


def load_classifier(model: str, accelerator: str = "cpu", remark: Remark = _ignore) -> Classifier | None:
    """`model` is "default", a shipped name, a bundle's folder, or "none". `accelerator` may be a delegate's path."""
    if model == "none":
        return None
    if find_spec("ai_edge_litert") is None:
        if model != "default":
            raise TercetError(f"model {model}: LiteRT (ai-edge-litert) is not installed; use the model none")
        remark("LiteRT (ai-edge-litert) is not installed, so the classifier is off and only a baseline can alert")
        return None
    classifier = Classifier(read_bundle(locate(model)))
    if accelerator != "cpu":
        try:
            classifier.accelerate(accelerator, remark)
        except TercetError as error:
            remark(f"accelerator {accelerator} is not used, and the model runs on the CPU: {error}")
    return classifier
