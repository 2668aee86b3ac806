"""The calls of chosen units and cgroups, as batches."""

import mmap
import os
import struct
import time
from collections.abc import Sequence
from pathlib import Path

from tercet.batch import Batch, Gap, Open, Origins
from tercet.errors import TercetError
from tercet.sources.kernel import checks
from tercet.sources.kernel.cgroups import Selection, mount, own_cgroup
from tercet.sources.kernel.libbpf import FIRST, Probe
from tercet.sources.kernel.records import CAUSE, Decoder
from tercet.sources.kernel.ring import CELL, Ring

_BATCH_CALLS = 1 << 16
_BATCH_MARKS = 2048
_LONGEST_WAIT = 0.25  # the ring takes a sudden 1.5 M calls/s for this long
_SHORTEST_WAIT = 0.01
_PRESENCE_SECONDS = 10.0


class KernelSource:
    """Capture starts when this is made. Raises TercetError with the cause and its fix where it cannot."""

    def __init__(
        self, origins: Origins, units: Sequence[str] = (), cgroups: Sequence[str | os.PathLike[str]] = ()
    ) -> None:
        if (lacking := checks.missing()) or (root := mount()) is None:
            raise TercetError("cannot capture: {}; {}".format(*lacking[0]))
        self._selection = Selection(root, units, cgroups)
        rules = self._selection.rules()
        try:
            self._probe = Probe()
            try:
                for rule, verdict in rules.items():
                    self._probe.write("rules", rule, verdict)
                self._probe.write(".data.settings", FIRST, _settings(root))
                self._losses = mmap.mmap(self._probe.descriptor(".data.lost"), mmap.PAGESIZE, prot=mmap.PROT_READ)
                self._ring: Ring | None = Ring(self._probe.descriptor("ring"), self._probe.capacity("ring"))
                self._probe.attach()
            except OSError:
                self._probe.close()
                raise
        except OSError as error:
            raise TercetError("cannot capture: {}; {}".format(*checks.refusal(error))) from None
        self.interval = _SHORTEST_WAIT  # seconds until the next poll is wanted
        self.lost = 0
        self._decoder = Decoder(origins.new())
        self._opening = [Open(0, self._decoder.origin, "thread")]
        self._polled = time.monotonic()
        self._present: tuple[float, list[str]] = (-_PRESENCE_SECONDS, [])

    @property
    def origin(self) -> int:
        return self._decoder.origin

    @property
    def watching(self) -> list[str]:
        """The units and cgroups that exist, as of a few seconds ago."""
        if time.monotonic() - self._present[0] >= _PRESENCE_SECONDS or not self._present[1]:
            self._present = time.monotonic(), self._selection.present()
        return self._present[1]

    def poll(self) -> list[Batch]:
        """What has happened since the last poll. If more is waiting than one batch holds, `interval` is 0."""
        if self._ring is None:
            return []
        waiting, now = self._ring.waiting(), time.monotonic()
        batch = self._decoder.batch(self._ring.read(_BATCH_CALLS, _BATCH_MARKS)) if waiting else Batch()
        batch.marks[:0], self._opening = self._opening, []
        lost, last_task = struct.unpack_from("QQ", self._losses)
        if lost > self.lost:
            batch.marks.append(Gap(len(batch), self.origin, CAUSE, lost - self.lost, self._decoder.base | last_task))
            self.lost = lost
        # The next poll is timed to find half a batch, and a wait at most doubles, since load comes in bursts.
        filling = (now - self._polled) * _BATCH_CALLS / 2 * CELL / max(waiting, 1)
        self.interval = min(max(min(filling, 2 * self.interval), _SHORTEST_WAIT), _LONGEST_WAIT)
        if waiting > _BATCH_CALLS * CELL or len(batch.marks) >= _BATCH_MARKS:
            self.interval = 0
        self._polled = now
        return [batch] if len(batch) or batch.marks else []

    def stop(self) -> None:
        """Capture no more. Polls still return what is in the ring, until one returns nothing."""
        self._probe.detach()

    def close(self) -> None:
        self._ring = None
        self._losses.close()
        self._probe.close()


def _settings(root: Path) -> bytes:
    """How the program knows the mount's root, and the agent: by its pid, and as a service by its whole cgroup."""
    own = own_cgroup(root)
    is_service = os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid()) and own.suffix == ".service"
    namespace = os.stat("/proc/self/ns/pid")
    device = os.major(namespace.st_dev) << 20 | os.minor(namespace.st_dev)
    return struct.pack(
        "5Q", root.stat().st_ino, own.stat().st_ino if is_service else 0, device, namespace.st_ino, os.getpid()
    )
