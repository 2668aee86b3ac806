"""Whole sequences, one for each task, for training and evaluation. Unlike the pipeline, this keeps them in memory."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tercet.arrays import Bytes, Calls
from tercet.batch import coalesce
from tercet.programs import Program
from tercet.sources.formats import Reading
from tercet.syscalls.calls import TOKEN_OF
from tercet.windows.tasks import SEQUENCE
from tercet.windows.tracker import Tracker


@dataclass(frozen=True, slots=True)
class Sequence:
    path: str  # ARCHIVE/MEMBER for a file in an archive
    pid: int  # of the task; 0 if the input gives none
    program: Program | None  # the last that it ran
    calls: Calls
    tokens: Bytes


def read_sequences(
    paths: Iterable[str | os.PathLike[str]], format: str | None = None, arch: str | None = None
) -> Iterator[Sequence]:
    """The sequences that the classifier would see, each as it ends."""
    tracker = Tracker()
    parts: dict[int, list[Calls]] = {}
    for batch in coalesce(Reading(format, arch).batches(os.fspath(path) for path in paths)):
        runs = tracker.take(batch)
        ends = np.cumsum(runs.lengths)
        going: dict[int, list[Calls]] = {}
        for run, process in enumerate(runs.processes):
            slot = runs.slots.item(run)
            so_far = [] if runs.opens[run] == SEQUENCE else (going if slot in going else parts).pop(slot)
            so_far.append(runs.calls[ends[run] - runs.lengths[run] : ends[run]])
            if runs.closes[run] == SEQUENCE:
                calls = np.concatenate(so_far)
                yield Sequence(process.path, runs.ids.item(run), process.image.program, calls, TOKEN_OF.take(calls))
            else:
                (going if runs.lengths[run] else parts)[slot] = so_far
        parts |= going
