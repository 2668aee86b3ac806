"""What a preparation step is."""

from abc import abstractmethod
from typing import Self

import pandas as pd

from tercet.arrays import Ints
from tercet_trainer.settings import Settings


class Step(Settings):
    """Its settings come from a recipe. `fit` returns a copy that also holds what it learned."""

    @abstractmethod
    def fit(self, samples: pd.DataFrame, labels: Ints, seed: int) -> Self: ...

    @abstractmethod
    def apply(self, samples: pd.DataFrame) -> pd.DataFrame: ...
