"""Findings in, one alert for each incident out. What comes again later is counted into a summary."""

import os
from _blake2 import blake2b  # hashlib would load OpenSSL, which takes megabytes
from dataclasses import dataclass, field
from typing import TypeVar

from tercet.batch import NO_TIME, SECOND
from tercet.detectors.baseline.names import Launcher, launcher
from tercet.detectors.findings import Finding
from tercet.windows.tasks import Process

HOLD, HOLD_CALLS = SECOND // 2, 4096  # an alert waits so long for better evidence
PAUSE, PAUSE_CALLS = 5 * SECOND, 65536  # findings closer than this are one event; in calls where there is no time
HOUR = 3600 * SECOND
BURST = 100  # alerts that are alike but for the process, before they are held to one an hour
_MAX_REMEMBERED = 2048
_MAX_FINDINGS = 32
_MAX_PER_PROCESS = 16

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass(slots=True, eq=False)
class Incident:
    id: str
    first: Finding
    best: Finding
    last: Finding
    counted: Finding  # the latest that counted as a repeat
    signatures: set[str]
    findings: list[Finding] | None  # a sample to learn from if its alert is accepted, for as long as one is wanted
    repeats: int = 0  # since the last summary
    repeating_since: int = NO_TIME


@dataclass(slots=True)
class Alert:
    incident: Incident
    finding: Finding
    repeats: int = 0  # if not zero, this is a summary


@dataclass
class Incidents:
    held: dict[str, Incident] = field(default_factory=dict)
    repeating: dict[str, Incident] = field(default_factory=dict)
    # By process number:
    own: dict[int, list[Incident]] = field(default_factory=dict)
    of_children: dict[int, list[Incident]] = field(default_factory=dict)
    flagged: dict[int, Incident] = field(default_factory=dict)  # started against habit; all that they do belongs there
    # By input and signature: the alerts left of the burst, and the latest incident.
    bursts: dict[tuple[str, str, str], tuple[float, Incident]] = field(default_factory=dict)
    ids: dict[str, None] = field(default_factory=dict)

    def take(self, finding: Finding, sampled: bool = False) -> list[Alert]:
        """Findings come in order of position. Returns what was due before this one."""
        due = self.due(finding.position, finding.time) if self.held or self.repeating else []
        signature = _signature(finding)
        if incident := self.descends_from(finding):
            if finding.rule != "start":
                return due
        elif incident := self._related(finding, signature) or self._past_burst(finding, signature):
            is_again = not _within_pause(incident.counted, finding)
            is_again |= finding.rule == "start" and signature in incident.signatures
            is_graver = incident.id not in self.held and finding.strength[0] > incident.best.strength[0]
            if finding is not incident.counted and (is_again or is_graver):
                self._count_repeat(incident, finding)
            if finding.strength > incident.best.strength:
                incident.best = finding
        else:
            incident = self._open(finding, signature)
            incident.findings = [] if sampled else None
        self._join(incident, finding, signature)
        return due

    def due(self, position: int, time: int) -> list[Alert]:
        """What has waited long enough, now that the input has come so far."""
        alerts = []
        for incident in self.held.values():
            first = incident.first
            if position - first.position <= HOLD_CALLS and (NO_TIME in (time, first.time) or time - first.time <= HOLD):
                break
            alerts.append(Alert(incident, incident.best))
        for alert in alerts:
            del self.held[alert.incident.id]
        while self.repeating:
            incident = next(iter(self.repeating.values()))
            if len(self.repeating) <= _MAX_REMEMBERED and (time == NO_TIME or time - incident.repeating_since < HOUR):
                break
            alerts.append(self._summary(incident))
        return alerts

    def release(self) -> list[Alert]:
        alerts = [Alert(incident, incident.best) for incident in self.held.values()]
        self.held.clear()
        return alerts

    def summaries(self) -> list[Alert]:
        return [self._summary(incident) for incident in list(self.repeating.values())]

    def descends_from(self, finding: Finding) -> Incident | None:
        """The incident whose flagged child this process is, or descends from."""
        if not self.flagged:
            return None
        process = finding.child or finding.process
        return next((self.flagged[n] for n in (process.number, *process.lineage) if n in self.flagged), None)

    def _related(self, finding: Finding, signature: str) -> Incident | None:
        process = finding.process
        parent = process.lineage[0] if process.lineage and process.image.program else 0
        by = launcher(process.parent_program)
        siblings = self.of_children.get(parent, []) if by != Launcher.INIT else []
        family = [*self.own.get(process.number, ()), *self.of_children.get(process.number, ())]
        if parent:
            family += [incident for ancestor in process.lineage for incident in self.own.get(ancestor, ())]
            family += siblings if by in (Launcher.NONE, Launcher.SHELL) else ()
        for incident in (*family, *siblings):
            if signature in incident.signatures and (finding.time - incident.last.time < HOUR):
                return incident
        # Something new must not hide in an incident that has been going on for long.
        is_new_kind = finding.rule in ("start", "call")
        return next((i for i in family if _within_pause(i.first if is_new_kind else i.last, finding)), None)

    def _past_burst(self, finding: Finding, signature: str) -> Incident | None:
        left, latest = self.bursts.get(_burst_key(finding, signature), (BURST, None))
        if latest and left + (finding.time - latest.first.time) / HOUR < 1:
            self._count_repeat(latest, finding)
            return latest
        return None

    def _open(self, finding: Finding, signature: str) -> Incident:
        process = finding.process
        incident = Incident(self._new_id(process), finding, finding, finding, finding, set(), None)
        self.held[incident.id] = incident
        if process.image.program:
            key = _burst_key(finding, signature)
            left, latest = self.bursts.get(key, (BURST, incident))
            regained = max(finding.time - latest.first.time, 0) / HOUR
            _remember(self.bursts, key, (min(left + regained, BURST) - 1, incident))
        return incident

    def _join(self, incident: Incident, finding: Finding, signature: str) -> None:
        process = finding.process
        incident.last = finding
        is_new = signature not in incident.signatures and len(incident.signatures) < _MAX_FINDINGS
        if is_new:
            incident.signatures.add(signature)
        if incident.findings is not None and (is_new or len(incident.findings) < _MAX_FINDINGS):
            incident.findings.append(finding)
        _register(self.own, process.number, incident)
        if process.lineage and process.image.program:
            _register(self.of_children, process.lineage[0], incident)
        if finding.rule == "start" and finding.child:
            _remember(self.flagged, finding.child.number, incident)

    def _count_repeat(self, incident: Incident, finding: Finding) -> None:
        if not incident.repeats:
            incident.repeating_since = finding.time
            self.repeating[incident.id] = incident
        incident.repeats += 1
        incident.counted = finding

    def _summary(self, incident: Incident) -> Alert:
        del self.repeating[incident.id]
        repeats, incident.repeats = incident.repeats, 0
        return Alert(incident, incident.best, repeats)

    def _new_id(self, process: Process) -> str:
        """From the process and how many incidents it had before, so that reading a log again gives the same id."""
        place = os.path.abspath(process.path) if process.born == NO_TIME else process.origin.host
        while True:
            process.incidents += 1
            facts = place, process.pid, process.born, process.image.started, process.incidents
            made = blake2b(ascii(facts).encode(), digest_size=8).hexdigest()
            if made not in self.ids:
                _remember(self.ids, made, None)
                return made


def _signature(finding: Finding) -> str:
    """Equal for findings that tell a person the same thing."""
    program, child = finding.process.image.program, finding.started
    detail = child.name if child else finding.tokens.hex() if finding.rule == "call" else ""
    return f"{finding.rule}\0{program.name if program else ''}\0{detail}"


def _burst_key(finding: Finding, signature: str) -> tuple[str, str, str]:
    return finding.process.origin.host, finding.process.path, signature


def _within_pause(earlier: Finding, later: Finding) -> bool:
    if NO_TIME in (earlier.time, later.time):
        return later.position - earlier.position <= PAUSE_CALLS
    return later.time - earlier.time <= PAUSE


def _register(table: dict[int, list[Incident]], number: int, incident: Incident) -> None:
    known = table.get(number, [])
    if not known or known[0] is not incident:
        _remember(table, number, [incident, *(other for other in known if other is not incident)][:_MAX_PER_PROCESS])


def _remember(table: dict[Key, Value], key: Key, value: Value) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > _MAX_REMEMBERED:
        del table[next(iter(table))]
