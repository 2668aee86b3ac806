"""Encoding and scaling of columns."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from tercet.arrays import Ints
from tercet_trainer.preparation.step import Step


class Encode(Step):
    """Categories become numbers, and missing or infinite numbers are filled in.

    A category that training never saw sets no one-hot column, or takes the label after the last.
    """

    step: Literal["encode"]
    one_hot_up_to: NonNegativeInt = 0  # a column with more categories is label-encoded
    fill: Literal["mean", "zero"] = "mean"

    fills: dict[str, float] = Field(default_factory=dict)
    categories: dict[str, list[str]] = Field(default_factory=dict)

    def fit(self, samples: pd.DataFrame, labels: Ints, seed: int) -> Self:
        fills, categories = {}, {}
        for name, column in samples.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                categories[name] = sorted({category.casefold() for category in column.unique()})
            else:
                finite = column[np.isfinite(column)].to_numpy(np.float64)
                fills[name] = float(finite.mean()) if self.fill == "mean" and len(finite) else 0.0
        return self.model_copy(update={"fills": fills, "categories": categories})

    def apply(self, samples: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name, fill in self.fills.items():
            with np.errstate(over="ignore"):
                numbers = samples[name].to_numpy(np.float32)
            columns[name] = np.where(np.isfinite(numbers), numbers, np.float32(fill))
        for name, known in self.categories.items():
            places = {category: place for place, category in enumerate(known)}
            met = samples[name].cat
            codes = np.array([places.get(each.casefold(), len(known)) for each in met.categories], np.float32)[
                met.codes
            ]
            if len(known) <= self.one_hot_up_to:
                columns |= {f"{name}={each}": (codes == place).astype(np.float32) for each, place in places.items()}
            else:
                columns[name] = codes
        return pd.DataFrame(columns)


class Scale(Step):
    step: Literal["scale"]
    method: Literal["standard", "min-max", "log"] = "standard"

    offsets: list[float] = Field(default_factory=list)
    factors: list[float] = Field(default_factory=list)

    def fit(self, samples: pd.DataFrame, labels: Ints, seed: int) -> Self:
        if self.method == "log":
            return self
        x = samples.to_numpy(np.float64)
        if self.method == "standard":
            scaler = StandardScaler().fit(x)
            offsets, factors = scaler.mean_, 1 / scaler.scale_
        else:
            scaler = MinMaxScaler().fit(x)
            offsets, factors = scaler.data_min_, scaler.scale_
        return self.model_copy(update={"offsets": offsets.tolist(), "factors": factors.tolist()})

    def apply(self, samples: pd.DataFrame) -> pd.DataFrame:
        x = samples.to_numpy(np.float64)
        scaled = np.sign(x) * np.log1p(np.abs(x)) if self.method == "log" else (x - self.offsets) * self.factors
        # No real sample lies this far out, and an absurd one must not overflow a network into NaN.
        return pd.DataFrame(scaled.clip(-1e9, 1e9).astype(np.float32), columns=samples.columns, copy=False)
