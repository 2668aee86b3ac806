import numpy as np
import pytest

from tercet_trainer.balancing import balance
from tercet_trainer.splitting import sample, split

LABELS = np.repeat([0, 1, 2, 3], [1000, 100, 2, 1])
ROWS = np.arange(len(LABELS))


@pytest.mark.parametrize("seed", range(3))
def test_the_parts_are_disjoint_and_stratified(seed):
    parts = split(LABELS, ROWS, 0.15, 0.15, seed)
    assert sorted([*parts.training, *parts.validation, *parts.test]) == list(ROWS)
    assert list(np.bincount(LABELS[parts.training])) == [700, 70, 2, 1]
    assert list(np.bincount(LABELS[parts.test])) == list(np.bincount(LABELS[parts.validation])) == [150, 15]


def test_a_sample_keeps_the_rare_classes():
    assert list(np.bincount(LABELS[sample(LABELS, ROWS, 55, 0)])) == [50, 10, 2, 1]


def test_smote_takes_a_class_of_one():
    x, y = balance("smote", (ROWS * 1.0)[:, None], LABELS, 0)
    assert list(np.bincount(y)) == [1000] * 4
    assert len(np.unique(x[y == 1])) > 900
    assert (x[y == 1].min(), x[y == 1].max()) == (1000, 1099)
