import keras
import numpy as np

from tercet_trainer.fitting import Training, fit, predict, seed_everything

X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
Y = (X[:, 0] > 0).astype(np.int64)


def network():
    seed_everything(1)
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, activation="softmax")])


def test_early_stopping_goes_back_to_the_best_epoch():
    stopped = network()
    assert fit(stopped, X, Y, (X, 1 - Y), Training(epochs=20, learning_rate=0.1, patience=2)).epochs == 3
    fit(once := network(), X, Y, (X, 1 - Y), Training(epochs=1, learning_rate=0.1))
    assert np.array_equal(predict(stopped, X), predict(once, X))
