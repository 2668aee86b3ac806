"""ADFA-LD: one trace a process, read by the agent's own reader, with folds that keep an attack run together."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from tercet.arrays import Bytes, Calls
from tercet.errors import TercetError
from tercet.sequences import read_sequences

CLASSES = ("Normal", "Adduser", "Hydra_FTP", "Hydra_SSH", "Java_Meterpreter", "Meterpreter", "Web_Shell")
FOLDS = 5
BYSTANDER_FAMILIES = 3

_PARTS = ("Training_Data_Master", "Validation_Data_Master", "Attack_Data_Master")
_TRACE = re.compile(
    rf"(?:^|/)(?P<id>(?:{_PARTS[0]}|{_PARTS[1]})/[^/]+"
    rf"|{_PARTS[2]}/(?P<family>{'|'.join(CLASSES[1:])})_(?P<run>\d+)/[^/]*?(?P<pid>\d*)\.txt)$"
)


@dataclass(frozen=True, eq=False)
class Trace:
    id: str  # the path inside the dataset
    label: int  # an index into CLASSES
    calls: Calls
    tokens: Bytes
    fold: int | None  # None for a repeat of an earlier trace, and for a sequence that is both normal and attack
    pid: str | None = None  # of an attack trace: the number that ends its name
    bystander: bool = False  # a long-lived process that was merely running during attacks of several families


def load_adfa(path: Path) -> list[Trace]:
    """Every trace, in the order training, validation, attack. `path` is the archive, its folder, or it unpacked."""
    traces = []
    for sequence in read_sequences([str(_locate(path))], format="adfa"):
        if place := _TRACE.search(sequence.path):
            if place["family"]:
                label, fold = CLASSES.index(place["family"]), (int(place["run"]) - 1) // 2
            else:
                label, fold = 0, int(hashlib.sha256(place["id"].encode()).hexdigest(), 16) % FOLDS
            traces.append(Trace(place["id"], label, sequence.calls, sequence.tokens, fold, place["pid"]))
    if len({trace.label == 0 for trace in traces}) < 2:
        raise TercetError(f"{path}: not ADFA-LD: expected traces under {_PARTS[0]} and {_PARTS[2]}")
    traces.sort(key=lambda trace: (_PARTS.index(trace.id.partition("/")[0]), trace.id))
    return _mark_bystanders(_unfold_repeats(traces))


def _locate(path: Path) -> Path:
    """One copy of the dataset, where a folder may hold the archive, its contents, both, and other files."""
    if not path.exists():
        raise TercetError(f"{path}: no such file or folder (`tercet-train fetch adfa-ld` downloads the dataset)")
    if path.is_file():
        return path.resolve()
    for pattern in (_PARTS[2], f"*/{_PARTS[2]}"):
        for attacks in sorted(path.glob(pattern)):
            return attacks.parent.resolve()
    for archive in sorted(path.glob("ADFA-LD*.zip")):
        return archive.resolve()
    raise TercetError(f"{path}: holds neither ADFA-LD.zip nor a folder {_PARTS[2]}")


def _unfold_repeats(traces: list[Trace]) -> list[Trace]:
    """Leave one copy of each sequence in the folds, so that no model is tested on what it trained on."""
    copies = defaultdict(list)
    for trace in traces:
        copies[trace.calls.tobytes()].append(trace)
    kept = {same[0] for same in copies.values() if len({trace.label == 0 for trace in same}) == 1}
    return [trace if trace in kept else replace(trace, fold=None) for trace in traces]


def _mark_bystanders(traces: list[Trace]) -> list[Trace]:
    families = defaultdict(set)
    for trace in traces:
        families[trace.pid].add(trace.label)
    return [replace(trace, bystander=len(families[trace.pid]) >= BYSTANDER_FAMILIES) for trace in traces]
