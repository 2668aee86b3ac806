"""The datasets that a recipe can name."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tercet.arrays import Calls
from tercet_trainer.datasets import adfa, cic, kdd
from tercet_trainer.datasets.labelled import Dataset
from tercet_trainer.datasets.tables import Layout


@dataclass(frozen=True)
class Entry:
    load: Callable[[Path], Dataset]
    layout: Layout | None  # None for traces of system calls


def trace_samples(traces: Iterable[Calls]) -> pd.DataFrame:
    return pd.DataFrame({"calls": pd.Series(list(traces), dtype=object)})


def _load_traces(path: Path) -> Dataset:
    traces = adfa.load_adfa(path)
    ids = np.array([trace.id for trace in traces], object)
    digests = b"".join(hashlib.sha256(bytes([trace.label]) + trace.calls.tobytes()).digest()[:8] for trace in traces)
    labels = np.array([trace.label for trace in traces])
    bystanders = np.array([trace.bystander for trace in traces])
    return Dataset(
        trace_samples(trace.calls for trace in traces),
        labels,
        adfa.CLASSES,
        {name: name for name in adfa.CLASSES},
        np.frombuffer(digests, np.uint64),
        lambda rows: ids[rows],
        np.zeros(len(traces), np.bool_),
        {"bystander attack traces": bystanders, "other attack traces": (labels != 0) & ~bystanders},
    )


DATASETS = {
    "adfa-ld": Entry(_load_traces, None),
    "nsl-kdd": Entry(kdd.load_nsl_kdd, kdd.LAYOUT),
    "kdd99": Entry(kdd.load_kdd99, kdd.LAYOUT),
    "cic-ids2018": Entry(cic.load_cic_ids2018, cic.LAYOUT),
}
