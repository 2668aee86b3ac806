"""A baseline is a list of profiles: one for each program, and for a system tool, one for each program that uses it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from tercet.arrays import Flags
from tercet.batch import SECOND, Scope
from tercet.detectors.baseline.habits import Habits, Lesson
from tercet.detectors.baseline.names import alike, file_name, is_system_tool
from tercet.errors import TercetError
from tercet.programs import is_interpreter
from tercet.syscalls.vocabulary import token_flags, tokens_named
from tercet.windows.tasks import PHASE_NAMES

MAX_PROFILES = 2048
MAX_STARTS = 24  # a program that starts this many others is a launcher
PACE_SPANS = (1, 60)  # seconds
_ENOUGH_CALLS, _ENOUGH_RUNS, _ENOUGH_WAITS = 64, 3, 16
_TOOL_LEEWAY = 2  # times the threshold: with a larger input, a tool does more of everything
_RESIDENT = 600 * SECOND
_LISTEN, _ACCEPT = tokens_named("listen accept")
IS_IDLING = token_flags("accept poll select epoll_wait nanosleep")


@dataclass(slots=True, eq=False)
class Profile:
    name: str  # empty for the one profile of all that names no program
    scope: Scope
    user: str = ""  # the name of the program that starts this tool
    aliases: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    builds: list[str] = field(default_factory=list)
    # The programs that it starts, each with the most starts seen within each of PACE_SPANS.
    starts: dict[str, list[float]] = field(default_factory=dict)
    habits: list[Habits] = field(default_factory=lambda: [Habits() for _ in PHASE_NAMES])
    tokens: Flags = field(default_factory=lambda: np.zeros(256, np.bool_))  # every kind of call that it made
    calls: int = 0
    waits: int = 0
    runs: int = 0  # starts by a known program
    life: int = 0  # of its longest process, in microseconds
    traces: bool = False  # it is learned from traces, which are of any program and any load
    sampled: bool = False  # its log held only selected calls
    startup_seen: bool = False  # before it was enforced
    enforced: bool = False
    since: int = 0  # the observed time at which its latest learning began
    excused: Flags = field(default_factory=lambda: np.zeros(256, np.bool_))  # in accepted alerts of the classifier

    @property
    def serves(self) -> bool:
        return self.tokens.item(_LISTEN) or self.tokens.item(_ACCEPT)

    @property
    def is_tool(self) -> bool:
        return is_system_tool(self.name) and not is_interpreter(self.name) and not self.serves

    @property
    def is_service(self) -> bool:
        """It waits for work again and again, unlike a job or a tool, which goes through any input at full speed."""
        return self.waits >= _ENOUGH_WAITS * max(self.runs, 1) and not self.is_tool and not self.traces

    def start_of(self, names: Sequence[str]) -> str | None:
        """The key in `starts` of a program with these names."""
        for name in names:
            if name in self.starts:
                return name
        return next((known for known in self.starts for name in names if alike(name, known)), None)

    def settle(self, period: int) -> bool:
        """Enforce whatever has been seen enough. Returns whether any habits changed."""
        if not self.enforced:
            # A job that ran once or twice may take another branch next time.
            familiar = not self.runs or self.runs >= _ENOUGH_RUNS or self.life >= min(period / 4, _RESIDENT)
            self.enforced = familiar and (self.calls >= _ENOUGH_CALLS or self.sampled or bool(self.starts))
        leeway = _TOOL_LEEWAY if self.is_tool else 1
        return self.enforced and sum(habits.settle(self.traces, leeway) for habits in self.habits) > 0

    def reopen(self, now: int) -> None:
        self.since = now
        for habits in self.habits:
            habits.lesson = habits.lesson or Lesson()

    def merge(self, other: "Profile") -> None:
        self.aliases = sorted({*self.aliases, *other.aliases, other.name} - {self.name})
        self.units = sorted({*self.units, *other.units})
        self.builds = sorted({*self.builds, *other.builds})
        for their_name, paces in other.starts.items():
            name = self.start_of([their_name]) or their_name
            self.starts[name] = [max(pair) for pair in zip(paces, self.starts.get(name, paces), strict=True)]
        self.traces |= other.traces
        for ours, theirs in zip(self.habits, other.habits, strict=True):
            ours.merge(theirs)
        self.tokens |= other.tokens
        self.calls += other.calls
        self.waits += other.waits
        self.runs += other.runs
        self.life = max(self.life, other.life)
        self.excused |= other.excused
        self.sampled |= other.sampled
        self.startup_seen |= other.startup_seen
        self.enforced |= other.enforced


class Baseline:
    def __init__(self) -> None:
        self.profiles: list[Profile] = []  # a profile keeps its number
        self.accepted: list[str] = []  # ids of the alerts that it was taught
        self.others: dict[str, None] = {}  # programs with no profile, that only people or package managers ran
        self._by_file_name: dict[str, list[int]] = {}

    def add(self, profile: Profile) -> int:
        self.profiles.append(profile)
        self.index(len(self.profiles) - 1)
        return len(self.profiles) - 1

    def replace(self, number: int, profile: Profile) -> int:
        old, self.profiles[number] = self.profiles[number], profile
        self.note_other(old.name)
        for name in {file_name(name) for name in (old.name, *old.aliases)}:
            self._by_file_name[name].remove(number)
            if not self._by_file_name[name]:
                del self._by_file_name[name]
        self.index(number)
        return number

    def note_other(self, name: str) -> None:
        self.others[name] = None
        if len(self.others) > MAX_PROFILES:
            del self.others[next(iter(self.others))]

    def index(self, number: int) -> None:
        """Call when a profile has a new alias."""
        profile = self.profiles[number]
        for name in (profile.name, *profile.aliases):
            if number not in (numbers := self._by_file_name.setdefault(file_name(name), [])):
                numbers.append(number)

    def of_program(self, names: Sequence[str]) -> list[int]:
        """The numbers of a program's profiles, for any user and scope; exact matches first."""
        found: dict[int, bool] = {}
        for name in names:
            for number in self._by_file_name.get(file_name(name), ()):
                known = self.profiles[number].name, *self.profiles[number].aliases
                if any(alike(name, other) for other in known):
                    found.setdefault(number, name != known[0])
        return sorted(found, key=found.__getitem__)

    def merge(self, other: "Baseline", strict: bool = True) -> None:
        """Allow what either allows. Unless `strict`, one program may have a profile for each scope."""
        for theirs in other.profiles:
            known = self.of_program([theirs.name, *theirs.aliases])
            same = [number for number in known if self.profiles[number].scope == theirs.scope]
            if known and not same and strict:
                raise TercetError(scope_refusal(self.profiles[known[0]], theirs.scope))
            number = next((n for n in same if alike(self.profiles[n].user, theirs.user)), None)
            if number is not None:
                self.profiles[number].merge(theirs)
                self.index(number)
            elif len(self.profiles) < MAX_PROFILES or not strict:
                self.add(deepcopy(theirs))
            else:
                raise TercetError(f"a baseline holds at most {MAX_PROFILES:,} profiles")
        for name in other.others:
            self.note_other(name)
        self.accepted = list(dict.fromkeys(self.accepted + other.accepted))


def scope_refusal(profile: Profile, scope: Scope) -> str:
    sources = {"thread": "strace, a trace or the kernel", "process": "an audit log"}
    return (
        f"the profile of {profile.name or 'unnamed programs'} was learned per {profile.scope}"
        f" (from {sources[profile.scope]}) and cannot be used per {scope} (with {sources[scope]}):"
        " threads that are mixed make other trigrams; learn it from the same kind of source"
    )
