"""Choosing features by a random forest's importances."""

from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.ensemble import RandomForestClassifier

from tercet.arrays import Ints
from tercet_trainer.preparation.step import Step
from tercet_trainer.settings import Count
from tercet_trainer.splitting import sample


class Select(Step):
    """Keeps the most important features, passing over any that merely repeats a more important one."""

    step: Literal["select"]
    features: Count
    correlation: Annotated[float, Field(gt=0, le=1)] | None = None  # above this, a feature is a repeat
    trees: Count = 100
    rows: Count = 200_000

    kept: list[str] = Field(default_factory=list)  # most important first

    def fit(self, samples: pd.DataFrame, labels: Ints, seed: int) -> Self:
        rows = sample(labels, np.arange(len(labels)), self.rows, seed)
        x = samples.iloc[rows].to_numpy(np.float32)
        forest = RandomForestClassifier(self.trees, random_state=seed, n_jobs=-1).fit(x, labels[rows])
        ranked = np.argsort(-forest.feature_importances_, kind="stable").tolist()
        if self.correlation is not None:
            with np.errstate(invalid="ignore", divide="ignore"):  # a constant column correlates with nothing
                repeats = np.abs(np.atleast_2d(np.corrcoef(x, rowvar=False))) > self.correlation
            distinct: list[int] = []
            for column in ranked:
                if not repeats[column, distinct].any():
                    distinct.append(column)
            ranked = distinct
        return self.model_copy(update={"kept": samples.columns[ranked[: self.features]].tolist()})

    def apply(self, samples: pd.DataFrame) -> pd.DataFrame:
        return samples[self.kept]
