"""Models that remember training samples and judge a new one by its distance to them."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors

from tercet.arrays import Floats, Ints
from tercet_trainer.models.specs import Kernel, Neighbours
from tercet_trainer.models.stored import Blob
from tercet_trainer.settings import Settings
from tercet_trainer.splitting import sample

_CLOSEST = 1e-3  # added to a distance, so that an exact copy has a large vote and not an infinite one
_ROWS_AT_ONCE = 2048


class Memory(Settings):
    samples: Blob

    def size(self) -> dict[str, int]:
        return {"remembered": len(self._arrays["x"])}

    def nearest(self, x: Floats, neighbours: int) -> tuple[Floats, Ints]:
        distances, indices = self._index.kneighbors(x, min(neighbours, len(self._arrays["x"])))
        return distances, indices

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        return self.samples.arrays()

    @cached_property
    def _index(self) -> NearestNeighbors:
        return NearestNeighbors(algorithm="brute").fit(self._arrays["x"])


class NeighboursModel(Memory):
    """The nearest samples vote, each by the inverse of its distance."""

    kind: Literal["neighbours"] = "neighbours"
    neighbours: int

    def __call__(self, x: Floats) -> Floats:
        distances, indices = self.nearest(x, self.neighbours)
        return _shares((self._arrays["votes"][indices] / (distances[..., None] + _CLOSEST)).sum(axis=1))


class KernelModel(Memory):
    """Kernel ridge regression on the classes. The kernel, exp(-distance / reach), peaks sharply at near copies."""

    kind: Literal["kernel"] = "kernel"
    reach: float

    def __call__(self, x: Floats) -> Floats:
        parts = (x[start : start + _ROWS_AT_ONCE] for start in range(0, len(x), _ROWS_AT_ONCE))
        likeness = (np.exp(-euclidean_distances(part, self._arrays["x"]) / self.reach) for part in parts)
        return _shares(np.concatenate([part @ self._arrays["votes"] for part in likeness]))


def fit_neighbours(spec: Neighbours, x: Floats, y: Ints, classes: int, seed: int, name: str) -> NeighboursModel:
    rows = sample(y, np.arange(len(y)), spec.rows, seed)
    votes = np.eye(classes, dtype=np.float32)[y[rows]]
    return NeighboursModel(samples=Blob.of_arrays(name, x=x[rows], votes=votes), neighbours=spec.neighbours)


def fit_kernel(spec: Kernel, x: Floats, y: Ints, classes: int, seed: int, name: str) -> KernelModel:
    rows = sample(y, np.arange(len(y)), spec.rows, seed)
    distances = euclidean_distances(x[rows])
    reach = max(float(np.median(distances)) / 2, _CLOSEST)
    likeness = np.exp(distances / -reach, dtype=np.float64)
    likeness[np.diag_indices(len(rows))] += spec.ridge
    votes = scipy.linalg.solve(likeness, np.eye(classes)[y[rows]], overwrite_a=True).astype(np.float32)
    return KernelModel(samples=Blob.of_arrays(name, x=x[rows], votes=votes), reach=reach)


def _shares(votes: NDArray[Any]) -> Floats:
    """Votes as probabilities. A sample far from everything gets equal ones."""
    positive = np.maximum(votes, 1e-12)
    return np.asarray(positive / positive.sum(axis=1, keepdims=True), np.float32)
