"""The networks that `adfa-folds` compares on whole traces. Each yields one fitted model for each of its settings."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import keras
import numpy as np
from keras import layers
from pydantic import Field

from tercet.arrays import Floats, Ints
from tercet_trainer.fitting import Training, fit, seed_everything
from tercet_trainer.settings import Count, Positive, Settings, Share

Choices = Annotated[list[Positive], Field(min_length=1)]
_JITTER = 0.01  # keeps near-identical centres from taking huge weights of opposite sign
_LEAST_PROBABILITY = 1e-20
_SHARPNESS = 8  # turns least-squares outputs, which are near 0 and 1, into logits


class Mlp(Settings):
    kind: Literal["mlp"]
    units: Count
    dropout: Share
    epochs: Count
    learning_rate: Positive

    def settings(self) -> list[dict[str, float]]:
        return [{}]

    def fitted(
        self, x: Floats, y: Ints, classes: int, seed: int, settings: list[dict[str, float]]
    ) -> Iterator[keras.Model]:
        seed_everything(seed)
        hidden = [layers.Dense(self.units, "relu"), layers.Dropout(self.dropout)]
        model = keras.Sequential([keras.Input(x.shape[1:]), *hidden, layers.Dense(classes, "softmax")])
        fit(model, x, y, None, Training(self.epochs, 128, self.learning_rate, patience=None))
        yield model


class FloatOutput(layers.Layer):  # type: ignore[misc]
    """A dense layer that the converter leaves unquantized, for weights so large and opposed that they nearly cancel."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.units = units

    def build(self, shape: tuple[int, int]) -> None:
        self.kernel = self.add_weight((shape[1], self.units), "zeros")

    def call(self, x: Any) -> Any:
        return keras.ops.sum(x[:, :, None] * self.kernel, axis=1)


class Rbf(Settings):
    """A radial basis network: each hidden unit responds to traces like one training trace, its centre.

    The vectors have one length, so a Gaussian of their distance is the exponential of their product. The output
    layer is solved for by ridge regression.
    """

    kind: Literal["rbf"]
    units: Count
    gammas: Choices
    ridges: Choices

    def settings(self) -> list[dict[str, float]]:
        return [{"gamma": gamma, "ridge": ridge} for gamma in self.gammas for ridge in self.ridges]

    def fitted(
        self, x: Floats, y: Ints, classes: int, seed: int, settings: list[dict[str, float]]
    ) -> Iterator[keras.Model]:
        """One model is yielded again and again, with new weights."""
        centres = np.argsort(np.random.default_rng(seed).random(len(y)) - (y != 0))[: self.units]  # the attacks first
        products = (x @ x[centres].T).astype(np.float64)
        peak = products.max()
        hidden = layers.Dense(len(centres), "exponential", kernel_initializer="zeros")
        output = FloatOutput(classes)
        model = keras.Sequential([keras.Input(x.shape[1:]), hidden, output, layers.Softmax()])
        for setting in settings:
            gamma = setting["gamma"]
            responses = np.exp(gamma * (products - peak))
            penalty = setting["ridge"] * responses[centres] + _JITTER * np.eye(len(centres))
            weights = np.linalg.solve(responses.T @ responses + penalty, responses.T @ np.eye(classes)[y])
            model.set_weights([gamma * x[centres].T, np.full(len(centres), -gamma * peak), _SHARPNESS * weights])
            yield model


class Pair(Settings):
    """One network with both as branches, whose log-probabilities are averaged.

    The radial basis branch decides the close cases. It scores all clear ones alike, and there the MLP sets the order.
    """

    kind: Literal["pair"]
    rbf: Rbf
    mlp: Mlp
    mlp_share: Share

    def settings(self) -> list[dict[str, float]]:
        return self.rbf.settings()

    def fitted(
        self, x: Floats, y: Ints, classes: int, seed: int, settings: list[dict[str, float]]
    ) -> Iterator[keras.Model]:
        (mlp,) = self.mlp.fitted(x, y, classes, seed, self.mlp.settings())
        vectors = keras.Input(x.shape[1:])
        for rbf in self.rbf.fitted(x, y, classes, seed, settings):
            near, far = (keras.ops.log(branch(vectors) + _LEAST_PROBABILITY) for branch in (rbf, mlp))
            yield keras.Model(vectors, keras.ops.softmax((1 - self.mlp_share) * near + self.mlp_share * far))


class Choice(Settings):
    """In each fold, whichever of the recipe's other models does best inside the training folds."""

    kind: Literal["choice"]


Network = Mlp | Rbf | Pair
Candidate = Annotated[Network | Choice, Field(discriminator="kind")]
