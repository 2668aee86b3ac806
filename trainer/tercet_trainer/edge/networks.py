"""The networks of a bundle. Each turns a part's counts into a short vector, then reads the parts in order."""

from typing import Any, Literal

import keras
import numpy as np
from keras import layers

from tercet.arrays import Bytes, Floats

Kind = Literal["rnn", "lstm", "cnn"]


class RootCounts(layers.Layer):  # type: ignore[misc]
    """Damps large counts as a logarithm would, in a third of the time."""

    def call(self, counts: Any) -> Any:
        return keras.ops.sqrt(counts)


def rarity(counts: Bytes) -> Floats:
    """Each column's inverse document frequency, which gives a rare gram the larger say."""
    windows = counts.any(axis=1).sum(axis=0)
    return np.asarray((np.log(len(counts) / (1 + windows)) + 1) / 10, np.float32)


def build(
    kind: Kind, parts: int, width: int, classes: int, units: int, dropout: float, scale: Floats | None
) -> keras.Model:
    """`scale` multiplies the columns while training; `serving` folds it into the weights."""
    counts = keras.Input((parts, width))
    x = RootCounts()(counts)
    if scale is not None:
        x = layers.Rescaling(scale)(x)
    x = layers.Dropout(dropout)(layers.Dense(units, "relu")(x))
    if kind == "rnn":
        x = layers.SimpleRNN(units, "relu", recurrent_initializer="identity", unroll=True)(x)
    elif kind == "lstm":
        x = layers.LSTM(units, unroll=True)(x)
    else:
        x = layers.GlobalMaxPooling1D()(layers.Conv1D(units, 2, activation="relu")(x))
    return keras.Model(counts, layers.Dense(classes, "softmax")(x))


def serving(trained: keras.Model, unscaled: keras.Model, scale: Floats) -> keras.Model:
    """Give `unscaled` the behaviour of `trained`, and save the device a pass over every input."""
    first, *others = trained.get_weights()
    unscaled.set_weights([first * scale[:, None], *others])
    return unscaled
