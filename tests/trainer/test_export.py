import keras
import numpy as np
import pytest

from tercet_trainer.errors import ExportRefused
from tercet_trainer.evaluation import attack_score
from tercet_trainer.export import SMALL_SHIFTS, compare, export, forms_for
from tercet_trainer.fitting import predict, seed_everything
from tercet_trainer.lite import LiteModel

X = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
ATTACK = X[:, 0] > 0


def above(threshold):
    return lambda outputs: attack_score(outputs) >= threshold


def reading_column_zero(activation="softmax", features=4):
    outputs = 2 if activation == "softmax" else 1
    model = keras.Sequential([keras.Input((features,)), keras.layers.Dense(outputs, activation=activation)])
    weights = np.zeros((features, outputs))
    weights[0, -1] = 8
    model.set_weights([weights, np.zeros(outputs)])
    return model


def with_margin(x):
    return x + np.sign(x) * np.float32(0.2)


@pytest.mark.parametrize("activation", ["softmax", "sigmoid"])
def test_full_int8_keeps_scores_finer_than_256_levels(activation):
    x = with_margin(X)
    exported = export(reading_column_zero(activation), x, x, ATTACK.astype(int))
    scores = LiteModel(exported.content)(x)[:, -1]
    assert exported.form == "int8"
    assert scores.dtype == np.float32
    assert len(np.unique(scores[scores > 255 / 256])) > 20


def test_int8_weights_take_over_where_an_outlier_ruins_full_int8():
    calibration = X * np.float32([1, 5000, 1, 1])
    exported = export(reading_column_zero(), calibration, with_margin(X), ATTACK, above(0.6))
    assert [(check.form, check.passed) for check in exported.checks] == [("int8", False), ("int8-weights", True)]
    assert exported.form == "int8-weights"


def test_full_int8_is_not_offered_for_inputs_with_far_outliers():
    assert forms_for(X) == ("int8", "int8-weights")
    assert forms_for(np.vstack([np.tile(X, (100, 1)), [[0, 200, 0, 0]]])) == ("int8-weights",)


def test_an_export_that_loses_recall_is_refused():
    calibration = X * np.float32([1, 5000, 1, 1])
    with pytest.raises(ExportRefused, match=r"mine: export refused: .*int8 loses 100\.00 points of attack recall"):
        export(
            reading_column_zero(),
            calibration,
            with_margin(X),
            ATTACK,
            above(0.6),
            forms=["int8"],
            shifts=SMALL_SHIFTS,
            name="mine",
        )


@pytest.mark.parametrize(("missed", "alarms", "passed"), [(10, 2, True), (11, 0, False), (0, 3, False)])
def test_the_limits_are_one_point_of_recall_and_a_fifth_of_a_point_of_false_alarms(missed, alarms, passed):
    labels = np.repeat([0, 1], 1000)
    verdicts = labels.copy()
    verdicts[:alarms] = 1
    verdicts[1000 : 1000 + missed] = 0
    assert compare("int8", labels, labels, verdicts).passed == passed


def test_a_recurrent_layer_is_unrolled_with_its_weights():
    seed_everything(0)
    layers = [keras.layers.Reshape((4, 1)), keras.layers.LSTM(8), keras.layers.Dense(2, activation="softmax")]
    model = keras.Sequential([keras.Input((4,)), *layers])
    exported = export(model, X, X, ATTACK, above(2))
    assert b"while" not in exported.content
    assert LiteModel(exported.content)(X[:70]) == pytest.approx(predict(model, X[:70]), abs=0.01)


@pytest.mark.parametrize("activation", ["softmax", "sigmoid"])
def test_borderline_samples_get_the_export_a_threshold_of_its_own(activation):
    """One weight is too small for int8, and it alone keeps some normal samples under the threshold."""
    model = reading_column_zero(activation, features=1024)  # a smaller matrix would not be quantized
    weights, bias = model.get_weights()
    weights[1, -1] = 0.02
    model.set_weights([weights, bias])
    x = np.zeros((60, 1024), np.float32)
    x[:20, 0], x[20:40, 0], x[40:, 1] = 1, -1, -1
    attack, before = x[:, 0] > 0, predict(model, x)
    with pytest.raises(ExportRefused, match=r"adds 50\.00 of false alarms"):
        export(model, x, x, attack, above(0.499), forms=["int8-weights"])
    exported = export(model, x, x, attack, above(0.499), forms=["int8-weights"], shifts=SMALL_SHIFTS)
    assert np.array_equal(LiteModel(exported.content)(x)[:, -1] >= 0.499, attack)
    assert exported.checks[-1].shift == 0.02
    assert np.array_equal(predict(model, x), before)
