"""What the daemon asks of a source; and the two that are not followed logs: the kernel, and a replay."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tercet.batch import Batch, Close, Origins, coalesce, split
from tercet.daemon.config import KernelConfig
from tercet.errors import TercetError
from tercet.sources.formats import Reading

if TYPE_CHECKING:
    from tercet.sources.kernel import KernelSource

INTERVAL = 0.5  # seconds; waking up costs more than judging a few thousand calls
_RETRY = 30.0


class Source(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.interval = 0.0  # seconds until it wants the next poll; zero while it has a backlog
        self.problem = ""  # why it is blind
        self.remarks: list[str] = []  # of calls that may be missing
        self.ended = False
        self.rereadable = False  # after a restart it can go on where the checkpoint left it
        self.bytes_read = self.rotations = 0

    @abstractmethod
    def poll(self) -> list[Batch]: ...

    @abstractmethod
    def close(self) -> None: ...

    def flush(self) -> list[Batch]:
        """Get ready for a checkpoint. Returns the calls that are held back, which it would not keep."""
        return []

    def last_batches(self) -> Iterable[Batch]:
        """What must be judged before a stop."""
        return self.flush()

    @property
    def origins(self) -> set[int]:
        """Those that go on."""
        return set()

    @property
    def holding(self) -> bool:
        return False

    @property
    def behind(self) -> int:
        """Bytes waiting."""
        return 0

    @property
    def unread(self) -> int:
        """Lines that made no sense."""
        return 0


class Kernel(Source):
    def __init__(self, config: KernelConfig, origins: Origins) -> None:
        super().__init__("the kernel")
        self._config, self._origins = config, origins
        self._capture: KernelSource | None = None
        self._start()

    @property
    def origins(self) -> set[int]:
        return {self._capture.origin} if self._capture else set()

    def poll(self) -> list[Batch]:
        if not self._capture and time.monotonic() - self._tried > _RETRY:
            self._start()
        if not self._capture:
            return []
        batches = self._capture.poll()
        self.interval = self._capture.interval
        wanted = ", ".join(self._config.units + self._config.cgroups)
        self.problem = "" if self._capture.watching else f"none of {wanted} is running"
        return batches

    def last_batches(self) -> Iterable[Batch]:
        if self._capture:
            self._capture.stop()
            while batches := self._capture.poll():
                yield from batches
            yield Batch(marks=[Close(0, self._capture.origin)])

    def close(self) -> None:
        if self._capture:
            self._capture.close()

    def _start(self) -> None:
        from tercet.sources.kernel import KernelSource

        self._tried, self.interval = time.monotonic(), INTERVAL
        try:
            self._capture = KernelSource(self._origins, self._config.units, self._config.cgroups)
        except TercetError as error:
            self.problem = str(error)


class Replay(Source):
    def __init__(self, path: str, reading: Reading, rate: float | None) -> None:
        super().__init__(path)
        self._reading, self._rate = reading, rate
        self._batches = coalesce(reading.batches([path]))
        self._rest: Batch | None = None
        self._began = 0.0
        self._given = 0
        self.is_timed = False

    @property
    def unread(self) -> int:
        return self._reading.unread.count

    def poll(self) -> list[Batch]:
        self._began = self._began or time.monotonic()
        batch, self._rest = self._rest or next(self._batches, None), None
        if batch is None:
            self.ended = True
            return []
        self.is_timed |= batch.time is not None and batch.time.max(initial=0) > 0
        due = len(batch) if self._rate is None else int((time.monotonic() - self._began) * self._rate) - self._given
        self.interval = 0 if due >= len(batch) else INTERVAL
        if due < len(batch):
            batch, self._rest = split(batch, due)
        self._given += len(batch)
        return [batch]

    def close(self) -> None:
        del self._batches
