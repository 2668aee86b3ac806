"""`tercet accept`, on both sides. The daemon keeps what each alert would teach; accepting moves that file."""

import os
import re
from collections import deque
from contextlib import suppress
from pathlib import Path

from tercet.alerts.incidents import Incident
from tercet.detectors.baseline import file
from tercet.detectors.baseline.profiles import Baseline
from tercet.detectors.baseline.teaching import allowance
from tercet.errors import TercetError

MAX_KEPT = 1000
RAISED, ACCEPTED = "alerts", "accepted"
_ID = re.compile(r"[0-9a-f]{16}")
_MAX_GROWING = 64


class Acceptance:
    def __init__(self, state_dir: Path) -> None:
        self._raised, self._accepted = state_dir / RAISED, state_dir / ACCEPTED
        self._kept = deque(sorted(_listed(self._raised), key=lambda name: (self._raised / name).stat().st_mtime))
        self._growing: dict[Incident, int] = {}  # how many of its findings are on disk
        self._refused: set[str] = set()

    def offer(self, incident: Incident) -> None:
        self._growing[incident] = 0

    def store(self, baseline: Baseline) -> None:
        """Write what is new. An incident may gain findings after its alert has left."""
        for incident, stored in self._growing.items():
            if incident.findings and stored < len(incident.findings):
                self._growing[incident] = len(incident.findings)
                taught = allowance(incident.findings, baseline)
                taught.accepted = [incident.id]
                with suppress(OSError):  # a full disk is reported by the checkpoint
                    for folder in self._raised, self._accepted:
                        folder.mkdir(0o700, exist_ok=True)
                    file.save(taught, self._raised / incident.id, mode=0o600, durable=False)
                    if not stored and incident.id not in self._kept:
                        self._kept.append(incident.id)
        for incident in list(self._growing)[:-_MAX_GROWING]:
            del self._growing[incident]
            incident.findings = None
        while len(self._kept) > MAX_KEPT:
            with suppress(OSError):
                (self._raised / self._kept.popleft()).unlink()

    def forget(self) -> None:
        """Call when the baseline is replaced, since findings name their profiles by number."""
        self._growing.clear()

    def teach(self, baseline: Baseline) -> tuple[list[str], list[str]]:
        """Merge the accepted alerts that it lacks. Returns their ids, and the errors of those that are damaged."""
        taught, errors = [], []
        for name in sorted(set(_listed(self._accepted)).difference(baseline.accepted, self._refused)):
            try:
                baseline.merge(file.load(self._accepted / name), strict=False)
                taught.append(name)
            except TercetError as error:
                errors.append(str(error))
            if name not in baseline.accepted:
                self._refused.add(name)
        return taught, errors


def accept(state_dir: Path, alert_id: str) -> bool:
    """False if it had been accepted before."""
    if not _ID.fullmatch(alert_id):
        raise TercetError(f"{alert_id} is not an alert's event.id, which has 16 hexadecimal digits")
    raised, accepted = state_dir / RAISED / alert_id, state_dir / ACCEPTED / alert_id
    try:
        if accepted.exists():
            return False
        with raised.open("rb") as stored:
            os.fsync(stored.fileno())
    except FileNotFoundError:
        raise TercetError(f"no alert {alert_id} is among the last {MAX_KEPT:,} in {state_dir}") from None
    except PermissionError:
        raise TercetError(f"cannot read {state_dir}: run this as root, or as the service's user") from None
    file.load(raised)
    raised.rename(accepted)
    os.sync()
    return True


def _listed(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if _ID.fullmatch(name)]
    except FileNotFoundError:
        return []
