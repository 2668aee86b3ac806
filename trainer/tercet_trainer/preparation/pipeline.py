"""Steps in a row."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from tercet.arrays import Floats, Ints
from tercet_trainer.preparation.columns import Encode, Scale
from tercet_trainer.preparation.ngrams import Ngrams
from tercet_trainer.preparation.selection import Select
from tercet_trainer.splitting import sample

AnyStep = Annotated[Ngrams | Encode | Select | Scale, Field(discriminator="step")]

_FITTED_ROWS = 1_000_000  # means and ranges are settled long before this, and each step copies its input
_APPLIED_ROWS = 100_000


def fit_steps(steps: Sequence[AnyStep], samples: pd.DataFrame, labels: Ints, rows: Ints, seed: int) -> list[AnyStep]:
    """Fit on `rows` alone."""
    rows = sample(labels, rows, _FITTED_ROWS, seed)
    current = samples.iloc[rows]
    fitted: list[AnyStep] = []
    for step in steps:
        if fitted:
            current = fitted[-1].apply(current)
        fitted.append(step.fit(current, labels[rows], seed))
    return fitted


def apply_steps(steps: Sequence[AnyStep], samples: pd.DataFrame, rows: Ints) -> Floats:
    matrix = np.empty((0, 0), np.float32)
    for start in range(0, len(rows), _APPLIED_ROWS):
        current = samples.iloc[rows[start : start + _APPLIED_ROWS]]
        for step in steps:
            current = step.apply(current)
        if start == 0:
            matrix = np.empty((len(rows), current.shape[1]), np.float32)
        matrix[start : start + len(current)] = current.to_numpy(np.float32)
    return matrix
