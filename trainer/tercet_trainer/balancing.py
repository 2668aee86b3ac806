"""Evening out the classes of the training part."""

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler

from tercet.arrays import Floats, Ints

_NEIGHBOURS = 5


def balance(method: str, x: Floats, y: Ints, seed: int) -> tuple[Floats, Ints]:
    if method == "none":
        return x, y
    if method == "smote":
        # SMOTE draws between a sample and its neighbours, so a class with too few is first padded with copies.
        scarce = {label: _NEIGHBOURS + 1 for label, count in enumerate(np.bincount(y)) if 0 < count <= _NEIGHBOURS}
        if scarce:
            x, y = RandomOverSampler(sampling_strategy=scarce, random_state=seed).fit_resample(x, y)
        sampler = SMOTE(k_neighbors=_NEIGHBOURS, random_state=seed)
    else:
        sampler = {"oversample": RandomOverSampler, "undersample": RandomUnderSampler}[method](random_state=seed)
    x, y = sampler.fit_resample(x, y)
    return x, y
