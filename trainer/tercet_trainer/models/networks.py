"""Building and fitting the papers' networks."""

import keras
from keras import layers

from tercet.arrays import Floats, Ints
from tercet_trainer.fitting import Fit, Training, fit, seed_everything
from tercet_trainer.models.specs import Network

_MOMENTUM = 0.9  # Keras's 0.99 needs a thousand steps to settle, more than a small dataset gives


def build(spec: Network, features: int, classes: int) -> keras.Model:
    stack: list[keras.Layer] = []

    def regularise(batch_norm: bool) -> None:
        stack.extend([layers.BatchNormalization(momentum=_MOMENTUM)] if batch_norm else [])
        stack.extend([layers.Dropout(spec.dropout)] if spec.dropout else [])

    if spec.kind != "dense":
        if padding := -features % spec.step_width:
            stack += [layers.Reshape((features, 1)), layers.ZeroPadding1D((0, padding))]
        stack.append(layers.Reshape(((features + padding) // spec.step_width, spec.step_width)))
    for number, filters in enumerate(spec.filters, 1):
        stack.append(layers.Conv1D(filters, spec.kernel, padding="same", activation="relu"))
        if number % spec.pool_every == 0:
            stack.extend([layers.BatchNormalization(momentum=_MOMENTUM)] if spec.batch_norm else [])
            stack.append(layers.MaxPooling1D(padding="same"))
            regularise(batch_norm=False)
    for number, cells in enumerate(spec.cells, 1):
        more = number < len(spec.cells)
        stack.append((layers.SimpleRNN if spec.kind == "rnn" else layers.LSTM)(cells, return_sequences=more))
        if more:
            regularise(batch_norm=False)
    if spec.kind == "cnn":
        stack.append(layers.Flatten())
    for units in spec.units:
        stack.append(layers.Dense(units, activation="relu"))
        if not spec.filters:
            regularise(spec.batch_norm)
    stack.append(layers.Dense(1, activation="sigmoid") if classes == 2 else layers.Dense(classes, activation="softmax"))
    return keras.Sequential([keras.Input((features,)), *stack])


def fit_network(
    spec: Network, x: Floats, y: Ints, validation: tuple[Floats, Ints], classes: int, seed: int, title: str
) -> tuple[keras.Model, Fit]:
    seed_everything(seed)
    model = build(spec, x.shape[1], classes)
    batch = max(1, min(spec.batch, len(x) // spec.least_steps))
    return model, fit(
        model, x, y, validation, Training(spec.epochs, batch, spec.learning_rate, spec.patience), title=title
    )
