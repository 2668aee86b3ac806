"""Running an exported model with LiteRT, as a device would."""

import time

import numpy as np

from tercet.arrays import Floats
from tercet.detectors.accelerator import Runner, silenced

_TIMED_BATCHES = 16


class LiteModel:
    def __init__(self, content: bytes) -> None:
        with silenced():
            self._runner = Runner(content)

    def __call__(self, x: Floats) -> Floats:
        return self._runner(x)

    def microseconds(self, x: Floats) -> float:
        """CPU time a row, in full batches, once warm."""
        rows = x[np.arange(_TIMED_BATCHES * self._runner.input_shape[0]) % len(x)]
        self(x[:1])
        started = time.thread_time()
        self(rows)
        return (time.thread_time() - started) / len(rows) * 1e6
