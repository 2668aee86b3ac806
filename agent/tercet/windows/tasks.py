"""Who made a call: its origin, its process, and the program that the process is running."""

from dataclasses import dataclass, field

from tercet.batch import NO_TIME, Scope
from tercet.programs import Program

NEVER = 1 << 62
MAX_LINEAGE = 12

# How much of a task's sequence begins or ends with a run.
GOES_ON, PROGRAM, SEQUENCE = range(3)
# Where in its life a task is. A branch is the beginning of a child that runs its parent's program.
STEADY, STARTUP, BRANCH, BUSY = range(4)
SAME_PHASE = -1
PHASE_NAMES = ("steady", "start-up", "branch", "busy")
UNKNOWN_PROFILE, NO_PROFILE = -2, -1


@dataclass(slots=True, eq=False)
class Coverage:
    """From which position in the input every call of a program is known to be recorded."""

    since: int = NEVER
    calls: int = 0  # seen while that was not known


@dataclass(slots=True, eq=False)
class Origin:
    scope: Scope = "thread"
    path: str = ""
    host: str = ""
    selective: bool = False
    coverage: dict[str, Coverage] = field(default_factory=dict)  # by executable
    tasks: set[int] = field(default_factory=set)
    unbroken: dict[int, None] = field(default_factory=dict)  # tasks that have made a call since the last gap
    trace_image: "Image" = field(default_factory=lambda: Image(None))  # of every task that is a file of its own


@dataclass(slots=True, eq=False)
class Image:
    """One start of a program, shared by the threads and forked children that go on running it."""

    program: Program | None
    coverage: Coverage | None = None  # None if every call is recorded
    unit: str = ""
    owner: "Process | None" = None  # for a go-between such as `sh -c`: who answers for what it starts
    started: int = NO_TIME
    # Set by the baseline:
    profile: int = UNKNOWN_PROFILE
    standing: int = 0


@dataclass(slots=True, eq=False)
class Process:
    """A process while it runs one image. An execve makes a new one with the same number."""

    number: int
    origin: Origin
    image: Image
    path: str
    pid: int = 0
    born: int = NO_TIME
    parent_pid: int = 0
    parent_program: Program | None = None
    lineage: tuple[int, ...] = ()  # numbers of its nearest ancestors, parent first
    incidents: int = 0


@dataclass(slots=True, eq=False)
class Task:
    process: Process
    slot: int
    id: int  # the thread id or pid; 0 if the input gives none
    phase: int = STEADY  # that its next run begins with
    opens: int = SEQUENCE
    run: int = -1  # its latest run, counted from the start of the input
    acts_for: Process | None = None  # the parent, for a forked child that has no program of its own yet
    # Set by the baseline:
    current_phase: int = STEADY
    age: int = 0  # calls since its phase was last set


def covered_since(image: Image) -> int:
    """Calls after this position are a sequence; before it, they may be a selection."""
    return -1 if image.coverage is None else image.coverage.since
