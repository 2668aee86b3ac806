"""Quantized TFLite export, refused where it detects less or alarms more than the Keras model."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tercet.arrays import Flags, Floats, Ints
from tercet.detectors.accelerator import silenced
from tercet.errors import TercetError
from tercet_trainer.errors import ExportRefused
from tercet_trainer.evaluation import class_probabilities
from tercet_trainer.fitting import predict
from tercet_trainer.lite import LiteModel

FORMS = ("int8", "int8-weights")
MOST_RECALL_LOST = 0.01
MOST_FALSE_ALARMS_ADDED = 0.002
MOST_ACCURACY_LOST = 0.005  # past this, a later form is preferred
SMALL_SHIFTS = (0.02, -0.02, 0.05, -0.05, 0.1, -0.1, 0.2, -0.2)  # 0.2 moves a probability of 0.5 to 0.55
_COARSEST_STEP = 0.1  # of the inputs' mean standard deviation
_CALIBRATION_ROWS = 1024
_ROUNDING = 1e-9

Decide = Callable[[Floats], Ints | Flags]


@dataclass(frozen=True)
class Check:
    """What one quantized form costs on validation data, as shares of the attack, normal and all samples."""

    form: str
    recall_lost: float
    false_alarms_added: float
    accuracy_lost: float
    shift: float = 0.0  # added to the log-odds of normal, which moves the export's threshold

    @property
    def passed(self) -> bool:
        return (
            self.recall_lost <= MOST_RECALL_LOST + _ROUNDING
            and self.false_alarms_added <= MOST_FALSE_ALARMS_ADDED + _ROUNDING
        )


@dataclass(frozen=True)
class Export:
    content: bytes
    form: str
    checks: tuple[Check, ...]  # of every form tried
    float_bytes: int
    float_microseconds: float
    microseconds: float

    def summary(self) -> dict[str, Any]:
        return {
            "form": self.form,
            "bytes": len(self.content),
            "microseconds": self.microseconds,
            "float_bytes": self.float_bytes,
            "float_microseconds": self.float_microseconds,
            "checks": [asdict(check) | {"passed": check.passed} for check in self.checks],
        }


def forms_for(x: Floats) -> tuple[str, ...]:
    """Full int8 gives all inputs one grid of 256 levels. Where outliers stretch it, it blurs the ordinary values.

    The check can miss that: validation data full of repeats passes, and traffic that differs a little then fails.
    """
    step = (x.max() - x.min()) / 255
    return FORMS if step <= _COARSEST_STEP * x[:: max(1, len(x) // 100_000)].std(axis=0).mean() else FORMS[1:]


def likeliest(outputs: Floats) -> Ints:
    return np.asarray(class_probabilities(outputs).argmax(axis=1), np.int64)


def export(
    model: keras.Model,
    calibration: Floats,
    validation: Floats,
    labels: Ints | Flags,
    decide: Decide = likeliest,
    *,
    forms: Sequence[str] = FORMS,
    batch: int = 64,
    shifts: Sequence[float] = (),
    name: str = "model",
) -> Export:
    """The first of `forms` that passes the check and keeps the accuracy, or else the most accurate that passes.

    `decide` turns the outputs for `validation` into one verdict for each of `labels`, where 0 is normal. It may pool
    rows, as a trace's windows are pooled. Input and output stay float32, and so does a final softmax.

    On a small validation set, two borderline samples that rounding tips over are enough to fail the check. If every
    form fails, the last gets a threshold of its own: the first of `shifts` with which it passes is built into it.
    """
    converter = _Converter(model, batch, calibration)
    reference = decide(predict(model, validation))
    tried: dict[Check, bytes] = {}
    for form in forms:
        content = converter.convert(form)
        outputs = LiteModel(content)(validation)
        check = compare(form, labels, reference, decide(outputs))
        tried[check] = content
        if check.passed and check.accuracy_lost <= MOST_ACCURACY_LOST:
            break
    if not any(check.passed for check in tried):
        promising = (
            each for each in shifts if compare(form, labels, reference, decide(_shifted(outputs, each))).passed
        )
        if (shift := next(promising, None)) is not None:
            with _shifted_bias(model, shift):
                content = _Converter(model, batch, calibration).convert(form)
            check = compare(form, labels, reference, decide(LiteModel(content)(validation)))
            tried[replace(check, shift=shift)] = content
    passed = [check for check in tried if check.passed]
    if not passed:
        costs = "; ".join(
            f"{check.form} loses {check.recall_lost * 100:.2f} points of attack recall "
            f"and adds {check.false_alarms_added * 100:.2f} of false alarms"
            for check in tried
        )
        raise ExportRefused(
            f"{name}: export refused: on validation data {costs} "
            f"(the limits are {MOST_RECALL_LOST * 100:g} and {MOST_FALSE_ALARMS_ADDED * 100:g})"
        )
    chosen = min(passed, key=lambda check: check.accuracy_lost)
    unquantized = converter.convert("float")
    speeds = (LiteModel(content).microseconds(validation) for content in (unquantized, tried[chosen]))
    return Export(tried[chosen], chosen.form, tuple(tried), len(unquantized), *speeds)


def compare(form: str, labels: Ints | Flags, reference: Ints | Flags, verdicts: Ints | Flags) -> Check:
    attack = labels != 0
    if attack.all() or not attack.any():
        raise TercetError("an export cannot be checked: the validation data needs both normal and attack samples")
    alarms_added = (verdicts != 0).astype(np.float64) - (reference != 0)
    truth = attack if verdicts.dtype == np.bool_ else labels
    accuracy_lost = np.mean(reference == truth) - np.mean(verdicts == truth)
    recall_lost = 0.0 - alarms_added[attack].mean()
    return Check(form, float(recall_lost), float(alarms_added[~attack].mean()), float(accuracy_lost))


def _shifted(outputs: Floats, shift: float) -> Floats:
    probabilities = class_probabilities(outputs).copy()
    probabilities[:, 0] *= np.exp(shift)
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True), np.float32)


@contextlib.contextmanager
def _shifted_bias(model: keras.Model, shift: float) -> Iterator[None]:
    """The model answers as `_shifted` does. Its last layer's first output is normal, or if it has only one, attack."""
    bias = model.layers[-1].bias
    original = bias.numpy()
    bias.assign(original + np.eye(len(original))[0] * (shift if len(original) > 1 else -shift))
    try:
        yield
    finally:
        bias.assign(original)


class _Converter:
    """One traced graph of a model, converted to any form with builtin operators only."""

    def __init__(self, model: keras.Model, batch: int, calibration: Floats) -> None:
        self._model = _unrolled(model)
        shape = (batch, *model.input_shape[1:])
        serve = tf.function(lambda x: self._model(x, training=False), autograph=False)
        self._graph = serve.get_concrete_function(tf.TensorSpec(shape, tf.float32))
        count = max(1, _CALIBRATION_ROWS // batch) * batch
        spread = np.linspace(0, len(calibration) - 1, count).astype(np.int64)
        self._calibration = calibration[spread].astype(np.float32).reshape(-1, 1, *shape)

    def convert(self, form: str) -> bytes:
        with silenced(), contextlib.redirect_stdout(None), warnings.catch_warnings(action="ignore"):
            converter = tf.lite.TFLiteConverter.from_concrete_functions([self._graph])
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
            if form != "float":
                converter.optimizations = [tf.lite.Optimize.DEFAULT]
            if form != "int8":
                return bytes(converter.convert())
            converter.representative_dataset = lambda: (list(inputs) for inputs in self._calibration)
            # An int8 softmax has 256 levels, too few to set a threshold near 1. Only the debugger can leave it out.
            options = tf.lite.experimental.QuantizationDebugOptions(
                denylisted_ops=["SOFTMAX"], denylisted_nodes=["Identity"]
            )
            debugger = tf.lite.experimental.QuantizationDebugger(
                converter=converter, debug_dataset=converter.representative_dataset, debug_options=options
            )
            return bytes(debugger.get_nondebug_quantized_model())


def _unrolled(model: keras.Model) -> keras.Model:
    """Recurrent layers train faster as loops, but only unrolled do they convert to plain, quantizable operators."""
    if not any(isinstance(layer, keras.layers.RNN) and not layer.unroll for layer in model.layers):
        return model

    def clone(layer: keras.Layer) -> keras.Layer:
        config = layer.get_config()
        return type(layer).from_config(config | {"unroll": True} if "unroll" in config else config)

    copy = keras.models.clone_model(model, clone_function=clone)
    copy.set_weights(model.get_weights())
    return copy
