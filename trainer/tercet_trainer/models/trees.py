"""Forests and boosted trees."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np
import xgboost
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree._tree import NODE_DTYPE, Tree

from tercet.arrays import Floats, Ints
from tercet.errors import TercetError
from tercet_trainer.models.specs import Boosting, Forest
from tercet_trainer.models.stored import Blob
from tercet_trainer.progress import bar
from tercet_trainer.settings import Settings

_GROWN_AT_ONCE = 32
_SPLIT_FIELDS = ("left_child", "right_child", "feature", "threshold")


class ForestModel(Settings):
    """The nodes of all trees as plain arrays. scikit-learn's own tree walks them, many times faster than numpy can."""

    kind: Literal["forest"] = "forest"
    features: int
    nodes: Blob

    def __call__(self, x: Floats, trees: int | None = None) -> Floats:
        x = np.ascontiguousarray(x)
        chosen = self._trees[:trees]
        votes = np.zeros((len(x), chosen[0][1].shape[1]), np.float32)
        for tree, shares in chosen:
            votes += shares.take(tree.apply(x), axis=0)
        return votes / np.float32(len(chosen))

    def size(self) -> dict[str, int]:
        return {"nodes": sum(len(shares) for _, shares in self._trees)}

    @cached_property
    def _trees(self) -> list[tuple[Tree, Floats]]:
        return list(self._rebuild())

    def _rebuild(self) -> Iterator[tuple[Tree, Floats]]:
        arrays = self.nodes.arrays()
        for start, end in zip(arrays["starts"], arrays["starts"][1:], strict=False):
            nodes = np.zeros(end - start, NODE_DTYPE)
            for name in _SPLIT_FIELDS:
                nodes[name] = arrays[name][start:end]
            # The walk is unchecked C, so every split must name a real feature and lead forward within the tree.
            inner = np.flatnonzero(nodes["left_child"] != -1)
            children = np.stack([nodes["left_child"][inner], nodes["right_child"][inner]])
            known = np.isin(nodes["feature"][inner], np.arange(self.features))
            if not (len(nodes) and known.all() and ((inner < children) & (children < len(nodes))).all()):
                raise TercetError(f"{self.nodes.file}: damaged: not a tree")
            tree = Tree(self.features, np.ones(1, np.intp), 1)
            values = np.zeros((len(nodes), 1, 1))
            tree.__setstate__({"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": values})
            yield tree, arrays["shares"][start:end]


def fit_forest(spec: Forest, x: Floats, y: Ints, classes: int, seed: int, name: str) -> ForestModel:
    kind = RandomForestClassifier if spec.kind == "forest" else ExtraTreesClassifier
    forest = kind(max_depth=spec.depth, min_samples_leaf=spec.least_leaf, random_state=seed, n_jobs=-1, warm_start=True)
    with bar(name, spec.trees, "tree") as progress:
        for grown in range(0, spec.trees, _GROWN_AT_ONCE):
            forest.set_params(n_estimators=min(spec.trees, grown + _GROWN_AT_ONCE)).fit(x, y)
            progress.update(forest.n_estimators - grown)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    starts = np.cumsum([0, *(tree.node_count for tree in trees)])
    shares = np.zeros((starts[-1], classes), np.float32)
    for tree, start in zip(trees, starts, strict=False):
        leaves = np.flatnonzero(tree.children_left == -1)
        shares[np.ix_(start + leaves, forest.classes_)] = tree.value[leaves, 0]
    splits = {field: np.concatenate([tree.__getstate__()["nodes"][field] for tree in trees]) for field in _SPLIT_FIELDS}
    return ForestModel(features=x.shape[1], nodes=Blob.of_arrays(name, starts=starts, shares=shares, **splits))


class BoostedModel(Settings):
    kind: Literal["xgboost"] = "xgboost"
    booster: Blob

    def __call__(self, x: Floats, trees: int | None = None) -> Floats:
        outputs = self._booster.inplace_predict(x, iteration_range=(0, trees or 0))
        return np.asarray(outputs, np.float32).reshape(len(x), -1)

    def size(self) -> dict[str, int]:
        return {"nodes": sum(tree.count("\n") for tree in self._booster.get_dump())}

    @cached_property
    def _booster(self) -> xgboost.Booster:
        return xgboost.Booster(model_file=bytearray(self.booster.content))


def fit_boosting(spec: Boosting, x: Floats, y: Ints, classes: int, seed: int, name: str) -> BoostedModel:
    objective = (
        {"objective": "binary:logistic"} if classes == 2 else {"objective": "multi:softprob", "num_class": classes}
    )
    settings = {"max_depth": spec.depth, "eta": spec.learning_rate, "colsample_bytree": spec.columns, "seed": seed}
    data = xgboost.QuantileDMatrix(x, y)
    booster = xgboost.Booster(objective | settings | {"tree_method": "hist"}, [data])
    with bar(name, spec.trees, "round") as progress:
        for number in range(spec.trees):
            booster.update(data, number)
            progress.update()
    return BoostedModel(booster=Blob.of(f"{name}.ubj", bytes(booster.save_raw("ubj"))))
