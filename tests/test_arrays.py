import numpy as np
import pytest

from tercet.arrays import equal_rows, map_distinct, numbered


@pytest.mark.parametrize("width", [64, 12])
def test_rows_are_only_taken_for_equal_ones(width):
    random = np.random.default_rng(0)
    rows = np.zeros((5000, width), np.uint8)
    rows[:, 7::8] = random.integers(0, 2, (5000, width // 8)) * 128  # what a sum of products tells apart worst
    labels = random.integers(-1, 2, 5000)
    distinct, which = numbered(equal_rows(rows, labels))
    assert np.array_equal(rows[distinct][which], rows)
    assert np.array_equal(labels[distinct][which], labels)


def test_equal_rows_share_one():
    rows = np.random.default_rng(0).integers(0, 200, (50, 64), np.uint8).repeat(20, axis=0)
    assert len(numbered(equal_rows(rows, np.zeros(1000, np.int64)))[0]) == 50


def test_python_sees_each_value_once():
    values, seen = np.random.default_rng(0).integers(0, 30000, 50000) << 20, []
    assert np.array_equal(
        map_distinct(values, lambda rows: seen.extend(rows) or (values[rows] + 1).tolist()), values + 1
    )
    assert len(seen) == len(set(values.tolist()))
