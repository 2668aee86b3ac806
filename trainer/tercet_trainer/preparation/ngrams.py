"""Whole traces as counts of their commonest n-grams. Calls keep the kernel's names, unfolded, as papers count them."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from tercet.arrays import Calls, Ints, Words
from tercet.errors import TercetError
from tercet.syscalls.calls import call_id, name_of
from tercet_trainer.preparation.step import Step
from tercet_trainer.settings import Count

_BITS = 16  # a call in a key, so that a key holds four
_LENGTH_WEIGHT = 0.25  # keeps the log of the length from outweighing all shares in a distance


class Ngrams(Step):
    step: Literal["ngrams"]
    sizes: list[Annotated[int, Field(ge=1, le=4)]] = Field(default=[3], min_length=1)
    top: Count = 100
    values: Literal["count", "root-share"] = "count"
    length: bool = False

    grams: list[str] = Field(default_factory=list)  # commonest first

    def fit(self, samples: pd.DataFrame, labels: Ints, seed: int) -> Self:
        every = [keys for calls in samples["calls"] for keys in self._keys(calls)]
        keys, counts = np.unique(np.concatenate(every), return_counts=True)
        if not len(keys):
            raise TercetError(f"no training trace has {min(self.sizes)} calls")
        # Ties go by name: ids depend on the order in which this process met the calls.
        common = counts >= np.sort(counts)[-self.top :][0]
        ranked = sorted(zip((-counts[common]).tolist(), map(_spell, keys[common].tolist()), strict=True))
        return self.model_copy(update={"grams": [gram for _, gram in ranked[: self.top]]})

    def apply(self, samples: pd.DataFrame) -> pd.DataFrame:
        wanted = pd.Index(np.array([_pack(map(call_id, gram.split())) for gram in self.grams], np.uint64))
        counts = np.empty((len(samples), len(wanted)), np.float32)
        for row, calls in enumerate(samples["calls"]):
            columns = wanted.get_indexer(np.concatenate(list(self._keys(calls))))
            counts[row] = np.bincount(columns[columns >= 0], minlength=len(wanted))
        lengths = np.maximum(samples["calls"].map(len).to_numpy(np.float32), 1)
        if self.values == "root-share":
            counts = np.sqrt(counts / lengths[:, None])
        vectors = pd.DataFrame(counts, columns=self.grams, copy=False)
        return vectors.assign(length=np.log(lengths) * _LENGTH_WEIGHT) if self.length else vectors

    def _keys(self, calls: Calls) -> Iterator[Words]:
        """The key of every n-gram. Ids are packed plus one, so that grams of different sizes never meet."""
        digits = keys = calls.astype(np.int64) + 1
        for size in range(1, max(self.sizes) + 1):
            if size in self.sizes:
                yield keys.view(np.uint64)
            keys = keys[:-1] << _BITS | digits[size:]


def _pack(calls: Iterable[int]) -> int:
    key = 0
    for call in calls:
        key = key << _BITS | call + 1
    return key


def _spell(key: int) -> str:
    earlier, last = divmod(key, 1 << _BITS)
    return f"{_spell(earlier)} {name_of(last - 1)}" if earlier else name_of(last - 1)
