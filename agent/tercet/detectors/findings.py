"""What detectors report. Findings become incidents; a notice is passed on as it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tercet.arrays import Bytes
from tercet.batch import NO_TIME
from tercet.programs import Program
from tercet.windows.tasks import STEADY, Process

Rule = Literal["classifier", "habits", "burst", "pace", "call", "start"]
RULES: tuple[Rule, ...] = ("classifier", "habits", "burst", "pace", "call", "start")  # the most telling last

ATTENTION = 40  # the severity from which a notice asks for a person


@dataclass(slots=True)
class Finding:
    position: int  # how many calls had been read when it was decided
    time: int
    process: Process  # who misbehaved
    rule: Rule
    score: float
    threshold: float
    thread: int = 0
    child: Process | None = None  # what was started
    tokens: bytes = b""  # the window, or the one call
    phase: int = STEADY  # for the rule "pace", the index of its span
    family: str = ""

    @property
    def detector(self) -> str:
        return "classifier" if self.rule == "classifier" else "baseline"

    @property
    def started(self) -> Program | None:
        return self.child.image.program if self.child else None

    @property
    def strength(self) -> tuple[int, float]:
        return RULES.index(self.rule), self.score / self.threshold


@dataclass(slots=True)
class Notice:
    action: str
    message: str
    time: int = NO_TIME
    process: Process | None = None
    severity: int = 0
    position: int = 0


def windows_of(findings: Sequence[Finding], size: int) -> Bytes:
    """A row each, of this size even if the model has changed since."""
    joined = b"".join(finding.tokens[-size:].rjust(size, b"\0") for finding in findings)
    return np.frombuffer(joined, np.uint8).reshape(-1, size)
