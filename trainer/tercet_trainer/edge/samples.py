"""What a bundle is trained on and judged by, cut into windows as the agent cuts them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tercet.arrays import Bytes, Floats, Ints
from tercet.sequences import read_sequences
from tercet.syscalls.vocabulary import CLOCK_READS, TOKENS
from tercet.windows.sliding import cut

LAB = Path(__file__).with_name("healthy.tar.xz")  # made by `python -m lab.distil`

_IS_CLOCK = np.isin(TOKENS, list(CLOCK_READS))


@dataclass(frozen=True, eq=False)
class Sample:
    """A trace or a recording. It raises an alert if any window of any of its tasks does."""

    id: str
    label: int  # 0 is normal
    tasks: Sequence[Bytes]

    def without_clock_reads(self) -> "Sample":
        """As a system with a vDSO would show it."""
        return Sample(self.id, self.label, [task[~_IS_CLOCK[task]] for task in self.tasks])


@dataclass(frozen=True)
class Windows:
    tokens: Bytes
    owners: Ints  # the sample that each is from
    labels: Ints  # of the samples

    def worst(self, scores: Floats) -> Floats:
        """Each sample's highest score."""
        worst = np.zeros(len(self.labels), np.float32)
        np.maximum.at(worst, self.owners, scores)
        return worst


def windows_of(samples: Sequence[Sample], size: int, stride: int) -> Windows:
    cuts = [_stacked((cut(task, size, stride) for task in sample.tasks), size) for sample in samples]
    owners = np.repeat(np.arange(len(samples)), [len(windows) for windows in cuts])
    return Windows(_stacked(cuts, size), owners, np.array([sample.label for sample in samples], np.int64))


def lab_samples() -> list[Sample]:
    """Stretches of the healthy programs that the lab records for tuning."""
    return [Sample(sequence.path, 0, [sequence.tokens]) for sequence in read_sequences([str(LAB)], format="adfa")]


def _stacked(windows: Iterable[Bytes], size: int) -> Bytes:
    return np.concatenate([np.empty((0, size), np.uint8), *windows])
