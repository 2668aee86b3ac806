"""What every dataset is read into."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from tercet.arrays import Flags, Ints, Words


@dataclass(frozen=True)
class Dataset:
    samples: pd.DataFrame  # the columns of a flow, or for traces the one column `calls`
    labels: Ints  # indices into `names`
    names: tuple[str, ...]  # the finest labels; the first is normal
    families: Mapping[str, str]  # the coarser class of each name
    fingerprints: Words  # equal where a sample and its label repeat
    ids: Callable[[Ints], NDArray[Any]]  # made on demand, since millions of strings outweigh the samples
    published_test: Flags  # the rows of the dataset's own test file
    groups: Mapping[str, Flags] = field(default_factory=dict)  # rows whose accuracy is also reported apart
