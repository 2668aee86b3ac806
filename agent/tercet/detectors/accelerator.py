"""Running a model with LiteRT: on the CPU, on its GPU accelerator, or through a vendor's delegate library.

A driver can crash or miscompute, so anything but the CPU is first tried in a child process: this module, run as a
program, which reads a pickle-free archive of model and inputs, and writes the outputs.
"""

import io
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tercet.arrays import Bytes, Floats
from tercet.errors import TercetError

TOLERANCE = 0.05  # in any probability; the CPU rounds activations to eight bits, and an accelerator need not
TRIAL_SECONDS = 60
_PROBE_ROUNDS = 150


@contextmanager
def silenced() -> Iterator[None]:
    """The interpreter and drivers write notes straight to standard error, and have no switch for them."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


class Runner:
    """A model with a fixed batch size, on the CPU or a delegate. A call takes any number of rows."""

    def __init__(self, model: bytes, delegate: str | None = None) -> None:
        from ai_edge_litert.interpreter import Interpreter, load_delegate

        delegates = [load_delegate(delegate)] if delegate else None
        self._interpreter = cast(Any, Interpreter)(model_content=model, experimental_delegates=delegates, num_threads=1)
        self._interpreter.allocate_tensors()
        (given,), (taken,) = self._interpreter.get_input_details(), self._interpreter.get_output_details()
        self.input_shape: tuple[int, ...] = tuple(given["shape"].tolist())
        self.output_shape: tuple[int, ...] = tuple(taken["shape"].tolist())
        self._input = self._interpreter.tensor(given["index"])
        self._output = self._interpreter.tensor(taken["index"])
        self._input()[:] = 0

    def __call__(self, rows: NDArray[Any]) -> Floats:
        outputs = np.empty((len(rows), *self.output_shape[1:]), np.float32)
        for start in range(0, len(rows), self.input_shape[0]):
            some = rows[start : start + self.input_shape[0]]
            self._input()[: len(some)] = some
            outputs[start : start + len(some)] = self._run()[: len(some)]
        return outputs

    def _run(self) -> Any:
        self._interpreter.invoke()
        return self._output()


class GpuRunner(Runner):
    def __init__(self, model: bytes) -> None:
        from ai_edge_litert.compiled_model import CompiledModel
        from ai_edge_litert.environment import Environment, LogSeverity
        from ai_edge_litert.hardware_accelerator import HardwareAccelerator
        from ai_edge_litert.options import GpuOptions, Options

        super().__init__(model)
        options = Options(hardware_accelerators=HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=True))
        quiet = Environment.create(min_logger_severity=LogSeverity.ERROR)  # or it announces its end on standard error
        try:
            self._compiled = CompiledModel.from_buffer(model, environment=quiet, options=options)
        except RuntimeError:  # its message holds only places in LiteRT's source
            raise RuntimeError("LiteRT found no GPU that takes the model (it needs a recent Vulkan driver)") from None
        if not self._compiled.is_fully_accelerated():
            raise RuntimeError("the GPU cannot run every operator of the model")
        self._buffers: Any = self._compiled.create_input_buffers(0), self._compiled.create_output_buffers(0)

    def _run(self) -> Any:
        (given,), (taken,) = self._buffers
        given.write(self._input())
        self._compiled.run_by_index(0, *self._buffers)
        return taken.read(self._output().size, np.float32).reshape(self.output_shape)


def accelerate(model: bytes, cpu: Runner, accelerator: str) -> Runner:
    """The model on "gpu" or on a delegate's path, once a child process has got the CPU's answers from it."""
    if accelerator != "gpu" and not os.path.isfile(accelerator):
        raise TercetError("it is neither cpu, gpu nor the path of a delegate library")
    probes = _probes(cpu)
    difference = np.abs(_trial(model, accelerator, probes) - cpu(probes)).max()
    if not difference <= TOLERANCE:
        raise TercetError(f"its probabilities differ from the CPU's by up to {difference:.2f}")
    try:
        with silenced():
            runner = _open(model, accelerator)
            runner(probes)
    except (RuntimeError, ValueError, OSError) as error:
        raise TercetError(_one_line(error)) from None
    return runner


def _open(model: bytes, accelerator: str) -> Runner:
    return GpuRunner(model) if accelerator == "gpu" else Runner(model, os.path.abspath(accelerator))


def _probes(cpu: Runner) -> Bytes:
    """Inputs that the model scores from 0 to 1, found by hill climbing. On arbitrary ones it always says "normal"."""
    chance = np.random.default_rng(0)
    goals = np.linspace(0.02, 0.98, cpu.input_shape[0])
    probes = np.zeros(cpu.input_shape, np.uint8)
    misses = np.full(len(goals), np.inf)
    for _ in range(_PROBE_ROUNDS):
        trials = probes + (chance.random(probes.shape, np.float32) < 0.002)
        missed = np.abs(np.log(cpu(trials)[:, 1:].sum(axis=1) / goals + 1e-30))
        closer = missed < misses
        probes[closer], misses[closer] = trials[closer], missed[closer]
    return probes


def _trial(model: bytes, accelerator: str, probes: Bytes) -> Floats:
    question = io.BytesIO()
    np.savez(question, model=np.frombuffer(model, np.uint8), probes=probes)
    command = [sys.executable, "-P", "-m", __name__, accelerator]
    try:
        child = subprocess.run(command, input=question.getvalue(), capture_output=True, timeout=TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        raise TercetError(f"it gave no answer in {TRIAL_SECONDS} s") from None
    if child.returncode < 0:
        raise TercetError(f"it crashed a trial process ({signal.strsignal(-child.returncode)})")
    if child.returncode or not child.stdout:
        raise TercetError(child.stdout.decode(errors="replace") or f"a trial process left with {child.returncode}")
    outputs: Floats = np.load(io.BytesIO(child.stdout))
    return outputs


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def _answer_trial(accelerator: str) -> None:
    with open(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # a driver may print
        question = np.load(io.BytesIO(sys.stdin.buffer.read()))
        outputs = io.BytesIO()
        try:
            np.save(outputs, _open(question["model"].tobytes(), accelerator)(question["probes"]))
        except (RuntimeError, ValueError, OSError, AttributeError, ImportError) as error:
            answer.write(_one_line(error).encode())
            sys.exit(1)
        answer.write(outputs.getvalue())


if __name__ == "__main__":
    _answer_trial(sys.argv[1])
