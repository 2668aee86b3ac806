"""Running an exported model with LiteRT, as a device would."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tercet.arrays import Floats

_TIMED_BATCHES = 16


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """The converter and the runtime write notes straight to the standard descriptors, past any logger."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with open(os.devnull, "w") as null, contextlib.redirect_stdout(null), contextlib.redirect_stderr(null):
            for descriptor in saved:
                os.dup2(null.fileno(), descriptor)
            yield
    finally:
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


class LiteModel:
    """A `.tflite` model with one input of a fixed batch size, which takes any number of rows."""

    def __init__(self, content: bytes) -> None:
        with silenced():
            self._interpreter = Interpreter(model_content=content, num_threads=1)
            self._interpreter.allocate_tensors()
        (self._input,) = self._interpreter.get_input_details()
        (self._output,) = self._interpreter.get_output_details()
        self._batch = np.zeros(self._input["shape"], np.float32)

    def __call__(self, x: Floats) -> Floats:
        outputs = np.empty((len(x), *self._output["shape"][1:]), np.float32)
        for start in range(0, len(x), len(self._batch)):
            rows = x[start : start + len(self._batch)]
            self._batch[: len(rows)] = rows
            self._interpreter.set_tensor(self._input["index"], self._batch)
            self._interpreter.invoke()
            outputs[start : start + len(rows)] = self._interpreter.get_tensor(self._output["index"])[: len(rows)]
        return outputs

    def microseconds(self, x: Floats) -> float:
        """CPU time a row, in full batches, once warm."""
        rows = x[np.arange(_TIMED_BATCHES * len(self._batch)) % len(x)]
        self(x[:1])
        started = time.thread_time()
        self(rows)
        return (time.thread_time() - started) / len(rows) * 1e6
