"""The checkpoint: one consistent picture of what was learned, how far each log was read, and the open windows."""

import fcntl
import gzip
import json
import os
import time
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from tercet.batch import Origins
from tercet.daemon import memory
from tercet.daemon.following import Log
from tercet.detectors.baseline import file
from tercet.detectors.baseline.bursts import Bursts
from tercet.detectors.baseline.profiles import Baseline
from tercet.errors import TercetError
from tercet.files import gzipped, write_atomically
from tercet.pipeline import Progress
from tercet.syscalls.vocabulary import PADDING, TOKENS, token_of
from tercet.windows.sliding import Slider

FORMAT, VERSION = "tercet-state", 1
CHECKPOINT, PREVIOUS = "checkpoint", "checkpoint.previous"
LEARNED, NO_BASELINE = "learned here", "none"
_DAMAGE = (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError, ImportError, TercetError)


@dataclass
class Learning:
    """Where the baseline came from, and how far its learning is."""

    source: str = NO_BASELINE  # LEARNED, NO_BASELINE, or a checksum of the configured file
    is_open: bool = False
    observed: int = 0  # microseconds, by the log's time or by `watched`, whichever is more
    watched: int = 0  # while the daemon ran with a source that worked


@dataclass
class Reading:
    """All that belongs to the config's sources. A replay leaves it as it is."""

    origins: Origins = field(default_factory=Origins)
    logs: list[Log] = field(default_factory=list)
    progress: Progress = field(default_factory=Progress)
    sliders: dict[str, Slider] = field(default_factory=dict)  # by detector
    bursts: Bursts = field(default_factory=Bursts)
    paces: dict[tuple[str, int, str], list[float]] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    baseline_source: str = NO_BASELINE  # that the tasks' profile numbers refer to
    until: float = 0  # when it was last known to be reading, in seconds since 1970


@dataclass
class State:
    baseline: Baseline | None = None
    learning: Learning = field(default_factory=Learning)
    reading: Reading = field(default_factory=Reading)


class NewerState(Exception):
    """It is not damaged, so it must not be set aside."""


class Store:
    """The state folder. One daemon at a time may hold it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TercetError(f"another tercet is running with the state_dir {folder}") from None
        except OSError as error:
            raise TercetError(f"cannot use the state_dir {folder}: {error.strerror}") from None
        for leftover in folder.glob(".*.new"):
            leftover.unlink()

    def load(self) -> tuple[State, list[str]]:
        """The latest state that is whole, and what was wrong with later ones."""
        faults: list[str] = []
        for path in self.folder / CHECKPOINT, self.folder / PREVIOUS:
            try:
                state = read(path)
            except FileNotFoundError:
                continue
            except PermissionError as error:
                raise TercetError(f"cannot read {path}: {error.strerror}") from None
            except NewerState as error:
                raise TercetError(str(error)) from None
            except _DAMAGE as error:
                aside = path.rename(path.with_name(f"{path.name}.damaged-{time.time_ns()}"))
                faults.append(f"{path} is damaged ({error}) and was set aside as {aside.name}")
            else:
                return state, [f"{fault}; going on from the checkpoint before it" for fault in faults]
        return State(), [f"{fault}; what was learned is lost, and learning starts again" for fault in faults]

    def save(self, state: State) -> int:
        """Returns the bytes written."""
        data = gzipped(partial(_write, state))
        with suppress(OSError):
            (self.folder / CHECKPOINT).stat()
            (self.folder / PREVIOUS).unlink(missing_ok=True)
            os.link(self.folder / CHECKPOINT, self.folder / PREVIOUS)
        write_atomically(self.folder / CHECKPOINT, data, 0o600)
        return len(data)

    def close(self) -> None:
        os.close(self._lock)


def _write(state: State, text: TextIO) -> None:
    """A line of header, a line of working memory, and the lines of the baseline."""
    header = {"format": FORMAT, "version": VERSION, "tokens": TOKENS, "learning": vars(state.learning)}
    print(json.dumps(header, separators=(",", ":")), file=text)
    memory.dump(state.reading, text.write)
    print(file=text)
    text.writelines(file.lines(state.baseline) if state.baseline else ())


def read(path: Path) -> State:
    with gzip.open(path) as lines:
        header = json.loads(lines.readline())
        if header["format"] == FORMAT and header["version"] > VERSION:
            lines.read()  # damage could make it look so, and shows only at the end
            raise NewerState(f"{path} is from a later release (format {header['version']}); upgrade, or move it away")
        stored = lines.readline()
        baseline = file.from_lines(iter(lines)) if lines.peek(1) else None
    reading: Reading = memory.unpack(json.loads(stored))
    todays_tokens = np.array([token_of(name) if name else PADDING for name in header["tokens"]], np.uint8)
    for slider in reading.sliders.values():
        slider.tails = todays_tokens[slider.tails]
    return State(baseline, Learning(**header["learning"]), reading)


def stored_baseline(folder: Path) -> Baseline:
    try:
        baseline = read(folder / CHECKPOINT).baseline
    except (NewerState, *_DAMAGE) as error:
        raise TercetError(f"cannot read the daemon's state in {folder}: {error}") from None
    if baseline is None:
        raise TercetError("the daemon runs without a baseline")
    return baseline
