"""Seeded fitting of a Keras model."""

import time
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tercet.arrays import Floats
from tercet_trainer.progress import bar

_STEPS_PER_CALL = 32  # a small network's step costs less than a return to Python, but only there is Ctrl-C heard
_SCORING_BATCH = 512


@dataclass(frozen=True)
class Training:
    epochs: int = 10
    batch: int = 32
    learning_rate: float = 0.001
    patience: int | None = 3  # epochs without a better validation loss; None never stops early
    weight_decay: float | None = None


@dataclass(frozen=True)
class Fit:
    seconds: float  # of CPU time
    epochs: int


def seed_everything(seed: int) -> None:
    """Call before building a model: its weights and dropout then depend on the seed alone, not on earlier models."""
    tf.get_logger().setLevel("ERROR")  # it takes the tracing of each new model for a mistake
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()


def fit(
    model: keras.Model,
    x: Floats,
    y: NDArray[Any],
    validation: tuple[Floats, NDArray[Any]] | None,
    training: Training,
    *,
    title: str = "fit",
) -> Fit:
    """Fit with Adam to class indices. Early stopping needs `validation`, and keeps the best epoch's weights."""
    started = time.process_time()
    model.compile(
        keras.optimizers.Adam(training.learning_rate, weight_decay=training.weight_decay),
        "binary_crossentropy" if model.output_shape[-1] == 1 else "sparse_categorical_crossentropy",
        steps_per_execution=_STEPS_PER_CALL,
        jit_compile=False,
    )
    with bar(title, training.epochs, "epoch") as progress:
        callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: progress.update())]
        if validation is not None and training.patience is not None:
            callbacks.append(keras.callbacks.EarlyStopping(patience=training.patience, restore_best_weights=True))
        history = model.fit(
            _batches((x, y), training.batch, shuffle=True),
            validation_data=None if validation is None else _batches(validation, _SCORING_BATCH, shuffle=False),
            epochs=training.epochs,
            callbacks=callbacks,
            shuffle=False,
            verbose=0,
        )
    return Fit(time.process_time() - started, len(history.epoch))


def predict(model: keras.Model, x: Floats) -> Floats:
    """The float model's outputs, without the cost of tracing a graph that would run once."""
    starts = range(0, len(x), 4 * _SCORING_BATCH)
    return np.concatenate([model(x[start : start + starts.step], training=False).numpy() for start in starts])


def trainable_parameters(model: keras.Model) -> int:
    return sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)


def _batches(columns: tuple[NDArray[Any], ...], size: int, shuffle: bool) -> tf.data.Dataset:
    """Gather whole batches by index. Keras's own adapter copies the arrays and builds a longer pipeline."""
    rows = len(columns[0])
    tensors = [tf.constant(column) for column in columns]
    order = tf.data.Dataset.range(rows)
    if shuffle:
        order = order.shuffle(rows)
    return order.batch(size).map(lambda index: tuple(tf.gather(tensor, index) for tensor in tensors))
