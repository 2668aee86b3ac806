import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from tercet.errors import TercetError
from tercet_trainer.models.specs import Boosting, Forest
from tercet_trainer.models.stored import Blob
from tercet_trainer.models.trees import ForestModel, fit_boosting, fit_forest

X = np.random.default_rng(0).normal(size=(300, 5)).astype(np.float32)
Y = np.where(X[:, 0] + X[:, 1] > 0, 2, 0)  # class 1 is absent from training
PREPARE = [{"step": "encode"}]


def test_the_stored_forest_is_scikit_learns():
    stored = fit_forest(Forest(kind="forest", trees=40, prepare=PREPARE), X[:200], Y[:200], 3, 7, "f")
    original = RandomForestClassifier(40, random_state=7).fit(X[:200], Y[:200])
    assert stored(X)[:, [0, 2]] == pytest.approx(original.predict_proba(X), abs=1e-6)


@pytest.mark.parametrize(("kind", "name", "fit"), [(Forest, "forest", fit_forest), (Boosting, "xgboost", fit_boosting)])
def test_the_first_trees_are_the_smaller_model(kind, name, fit):
    small, large = (fit(kind(kind=name, trees=trees, prepare=PREPARE), X, Y, 3, 7, "f") for trees in (5, 40))
    assert np.array_equal(large(X, 5), small(X))
    assert not np.array_equal(large(X), small(X))


@pytest.mark.parametrize(("field", "value"), [("left_child", 0), ("right_child", 10**6), ("feature", 5)])
def test_nodes_that_are_no_tree_are_refused(field, value):
    arrays = fit_forest(Forest(kind="forest", trees=1, prepare=PREPARE), X, Y, 3, 7, "f").nodes.arrays()
    arrays[field][0] = value
    with pytest.raises(TercetError, match="not a tree"):
        ForestModel(features=5, nodes=Blob.of_arrays("f", **arrays))(X)
