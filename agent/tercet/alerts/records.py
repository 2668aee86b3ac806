"""Say what an incident or a notice is about, as an ECS record. It names programs and scripts, never other arguments."""

import posixpath
from collections.abc import Sequence

from tercet.alerts import ecs
from tercet.alerts.ecs import Record
from tercet.alerts.incidents import Alert
from tercet.batch import EPOCH_FLOOR
from tercet.detectors.baseline.profiles import PACE_SPANS
from tercet.detectors.findings import ATTENTION, Finding, Notice
from tercet.printable import printable
from tercet.programs import Program
from tercet.syscalls.vocabulary import TOKENS
from tercet.windows.tasks import PHASE_NAMES, Process

_SEVERITIES = {"classifier": 50, "habits": 55, "burst": 60, "pace": 60, "call": 75, "start": 73}
_SHELL_SEVERITY = 85


def of_alert(alert: Alert, calls: Sequence[str], model: str = "") -> Record:
    """`calls` are those that drove the score."""
    finding, incident = alert.finding, alert.incident
    child = finding.started
    if finding.rule in ("call", "burst"):
        calls = [TOKENS[finding.tokens[0]]]
    elif child:
        calls = ["execve"]
    message = _sentence(finding, child.name if child else ", ".join(calls))
    details = {
        "detector": finding.detector,
        "rule": finding.rule,
        "score": round(finding.score, 4 if finding.rule == "classifier" else 1),
        "threshold": round(finding.threshold, 4 if finding.rule == "classifier" else 1),
        "calls": list(calls),
        "phase": PHASE_NAMES[finding.phase] if finding.rule in ("habits", "call") else None,
        "model": model if finding.rule == "classifier" else None,
        "family": finding.family,
        "started": {"pid": finding.child.pid or None, **_program(child)} if finding.child else None,
    }
    if alert.repeats:
        times = "once more" if alert.repeats == 1 else f"{alert.repeats:,} more times"
        message = f"{times} since alert {incident.id}: {message}"
        at = _date(incident.counted.time)
        record = ecs.notice("repeated", message, ATTENTION, at, alert_id=incident.id, repeats=alert.repeats, **details)
    else:
        record = ecs.notice(finding.rule, message, _severity(finding, child), _date(finding.time), **details)
        record["event"] |= {"kind": "alert", "id": incident.id}
    return _about(record, finding.process, finding.thread)


def of_notice(notice: Notice) -> Record:
    record = ecs.notice(notice.action, notice.message, notice.severity, _date(notice.time))
    return _about(record, notice.process) if notice.process else record


def _sentence(finding: Finding, what: str) -> str:
    process = finding.process
    program = process.image.program
    who = f"process {process.pid}" if process.pid else posixpath.basename(process.path)
    who = printable(posixpath.basename(program.name) if program else who)
    match finding.rule:
        case "start":
            return f"{who} started {what}, which it never did while learning"
        case "call":
            return f"{who} called {what}, which it never did in its {PHASE_NAMES[finding.phase]} phase while learning"
        case "pace":
            rate = f"{finding.score:.0f} times in about {PACE_SPANS[finding.phase]} s"
            return f"{who} started {what} {rate}, far faster than while learning"
        case "burst":
            return f"{who} called {what} {finding.score:.0f} times without waiting, far more than while learning"
        case "habits":
            return f"{who} made calls far more often than while learning: {what}"
        case "classifier":
            return f"{who} made calls that look like an attack, perhaps {finding.family}: {what}"


def _severity(finding: Finding, child: Program | None) -> int:
    if finding.rule == "start" and child and child.is_shell:
        return _SHELL_SEVERITY
    excess = (
        min(int(5 * finding.score / finding.threshold) - 5, 14) if finding.rule in ("habits", "burst", "pace") else 0
    )
    return _SEVERITIES[finding.rule] + excess


def _about(record: Record, process: Process, thread: int = 0) -> Record:
    program, parent = process.image.program, process.parent_program
    about = {
        "process": {
            "pid": process.pid or None,
            "executable": program and program.executable,
            "name": program and posixpath.basename(program.name),
            "thread": {"id": thread} if thread not in (0, process.pid) else None,
            "parent": {"pid": process.parent_pid or None, "executable": parent and parent.executable},
        },
        "host": {"name": process.origin.host},
        "log": {"file": {"path": process.path}},
        "tercet": {**record.pop("tercet", {}), "script": program and program.script, "unit": process.image.unit},
    }
    return record | ecs.without_blanks(about)


def _program(program: Program | None) -> Record:
    return {"executable": program.executable, "script": program.script} if program else {}


def _date(time: int) -> int | None:
    return time if time >= EPOCH_FLOOR else None
