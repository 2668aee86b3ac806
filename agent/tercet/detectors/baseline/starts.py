"""Give each started program its profile, and judge who started it and how fast."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from tercet.batch import NO_TIME, SECOND, Scope
from tercet.detectors.baseline import names
from tercet.detectors.baseline.names import Launcher
from tercet.detectors.baseline.profiles import MAX_PROFILES, MAX_STARTS, PACE_SPANS, Baseline, Profile, scope_refusal
from tercet.detectors.findings import ATTENTION, Finding, Notice
from tercet.programs import Program
from tercet.windows.runs import Start
from tercet.windows.tasks import NO_PROFILE, UNKNOWN_PROFILE, Process

# An image's standing. Only one that is held to its habits is learned or judged.
HELD, LAUNCHING, WITH_PERSON, WITH_INSTALLER, FLAGGED = range(5)
_AT_LARGE = WITH_PERSON, WITH_INSTALLER
PROFILES_FULL = "too many programs"
PACE_FACTOR, PACE_ALLOWANCE = 8, 20
_MAX_REMEMBERED = 4096
_MAX_ATTRIBUTES = 16


@dataclass
class Starts:
    baseline: Baseline
    refuse: Callable[[str], None]
    learning: bool = False  # every program is being learned, so none is news
    now: int = 0  # the observed time of the latest review
    build_of: Callable[[Program], str] | None = None  # for programs of this host whose source does not tell
    reopened: bool = False  # some profile was, since this was last cleared
    findings: list[Finding] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    # By origin, profile and child: the time of the latest start, then a decaying count for each of PACE_SPANS.
    paces: dict[tuple[str, int, str], list[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._resolved: dict[tuple[Program | None, str, Scope, bool], int] = {}

    def profile_of(self, process: Process) -> int:
        """The number of a process's profile. One whose start was not seen gets it now."""
        image = process.image
        if image.profile == UNKNOWN_PROFILE:
            self._bind(Start(-1, NO_TIME, process, None), None)
        return image.profile

    def take(self, start: Start) -> None:
        owner, image = start.owner, start.process.image
        number = self.profile_of(owner) if owner else NO_PROFILE
        profile = self.baseline.profiles[number] if number >= 0 else None
        if owner and (owner.image.standing == FLAGGED or (profile and not self._may_start(start, owner, profile))):
            image.profile, image.standing = NO_PROFILE, FLAGGED
        else:
            self._bind(start, profile)

    def _may_start(self, start: Start, owner: Process, profile: Profile) -> bool:
        program = start.process.image.program
        kind = _launcher(owner, profile)
        if program is None or not (kind == Launcher.DOOR or (owner.image.standing == HELD and not kind)):
            return True
        known_as = names.known_as(program)
        child = profile.start_of(known_as)
        if child is None and profile.enforced:
            child = profile.start_of([self.baseline.profiles[n].name for n in self.baseline.of_program(known_as)])
        if child is None and profile.enforced and not kind:
            if start.process.number == owner.number and names.alike(known_as[0], profile.name):
                return True  # it restarted itself, as daemons do after an upgrade
            self.findings.append(Finding(start.position, start.time, owner, "start", 1, 1, child=start.process))
            return False
        child = child or known_as[0]
        if not profile.enforced and len(profile.starts) < MAX_STARTS:
            profile.starts.setdefault(child, [0.0] * len(PACE_SPANS))
        if start.time != NO_TIME and not (kind and program.is_shell):
            self._keep_pace(start, owner, profile, child)
        return True

    def _keep_pace(self, start: Start, owner: Process, profile: Profile, child: str) -> None:
        key = owner.origin.host, owner.image.profile, child
        last, *counts = self.paces.pop(key, None) or [0.0] * (1 + len(PACE_SPANS))
        elapsed = (start.time - last) / SECOND
        elapsed = math.inf if elapsed < -1 else max(elapsed, 0)
        counts = [count * math.exp(-elapsed / span) + 1 for count, span in zip(counts, PACE_SPANS, strict=True)]
        self.paces[key] = [start.time, *counts]
        if len(self.paces) > _MAX_REMEMBERED:
            del self.paces[next(iter(self.paces))]
        ceilings = profile.starts.get(child) or [0.0] * len(PACE_SPANS)
        for span, count in enumerate(counts):
            limit = max(PACE_FACTOR * ceilings[span], ceilings[span] + PACE_ALLOWANCE)
            if not profile.enforced:
                ceilings[span] = max(ceilings[span], round(count, 1))
            elif count > limit and profile.life >= PACE_SPANS[span] * SECOND and _is_paced(owner, profile):
                found = Finding(start.position, start.time, owner, "pace", count, limit, 0, start.process, phase=span)
                self.findings.append(found)
                break

    def _bind(self, start: Start, user: Profile | None) -> None:
        process, owner = start.process, start.owner
        image, program = process.image, process.image.program
        by = _launcher(owner, user) if owner else Launcher.NONE
        image.standing = _standing(process, owner, by)
        is_used = user and not by and image.standing == HELD and names.is_system_tool(names.known_as(program)[0])
        if program and not program.build and self.build_of and not process.origin.host:
            program = program._replace(build=self.build_of(program))
        key = program, user.name if user and is_used else "", process.origin.scope, image.standing in _AT_LARGE
        if key not in self._resolved:
            if len(self._resolved) >= _MAX_REMEMBERED:
                self._resolved.clear()
            is_news = not self.learning and bool(by or not owner or (owner.image.standing in _AT_LARGE and not key[-1]))
            self._resolved[key] = self._resolve(start, *key, is_news=is_news)
        image.profile = self._resolved[key]
        if image.profile != NO_PROFILE:
            profile = self.baseline.profiles[image.profile]
            if image.standing in _AT_LARGE and profile.enforced and profile.serves:
                image.standing = HELD
            if image.standing not in _AT_LARGE:
                self._note_start(start, profile)

    def _resolve(
        self, start: Start, program: Program | None, user: str, scope: Scope, is_at_large: bool, is_news: bool
    ) -> int:
        known_as, baseline = names.known_as(program), self.baseline
        known = baseline.of_program(known_as)
        usable = [n for n in known if baseline.profiles[n].scope == scope]
        enforced = [baseline.profiles[n] for n in known if baseline.profiles[n].enforced]
        if enforced and not usable and not is_at_large:
            self.refuse(scope_refusal(enforced[0], scope))
        if program and not known and known_as[0] not in baseline.others and is_news:
            fate = "runs for a person or a package manager" if is_at_large else "is now being learned"
            self._notify(start, "new-program", f"{program.name} is not in the baseline, and {fate}")
        number = next((n for n in usable if names.alike(baseline.profiles[n].user, user)), None)
        if number is None:  # a server does the same whoever starts it
            number = next((n for n in usable if baseline.profiles[n].enforced and baseline.profiles[n].serves), None)
        if number is None and is_at_large:
            baseline.note_other(known_as[0])
            return NO_PROFILE
        if number is None:
            is_trace = start.process.image is start.process.origin.trace_image
            number = self._add(Profile(known_as[0], scope, user, since=self.now, traces=is_trace))
        if program and number != NO_PROFILE:
            self._note_version(start, program, number)
        return number

    def _add(self, profile: Profile) -> int:
        """In a full baseline it takes the place of a program that ran too seldom to be learned, the oldest first."""
        profiles = self.baseline.profiles
        if len(profiles) < MAX_PROFILES:
            return self.baseline.add(profile)
        stale = [
            (old.since, number) for number, old in enumerate(profiles) if not old.enforced and old.since < self.now
        ]
        if not stale:
            self.dropped[PROFILES_FULL] += 1
            return NO_PROFILE
        self._resolved.clear()
        return self.baseline.replace(min(stale)[1], profile)

    def _note_version(self, start: Start, program: Program, number: int) -> None:
        profile, known_as = self.baseline.profiles[number], names.known_as(program)
        new_names = [name for name in known_as if name != profile.name and name not in profile.aliases]
        moved = known_as[0] in new_names and names.is_other_version(known_as[0], profile.name)
        rebuilt = bool(program.build and profile.builds) and program.build not in profile.builds
        if (moved or rebuilt) and profile.enforced:
            profile.reopen(self.now)
            self.reopened = True
            twins = [self.baseline.profiles[other] for other in self.baseline.of_program(known_as)]
            is_told = any(program.build in twin.builds if rebuilt else known_as[0] in twin.aliases for twin in twins)
            if not is_told:
                message = f"{program.name} was upgraded or replaced; it is still watched while it is learned again"
                self._notify(start, "program-changed", message, ATTENTION)
        if program.build and program.build not in profile.builds:
            profile.builds = [*profile.builds, program.build][-_MAX_ATTRIBUTES:]
        profile.aliases = [*profile.aliases, *new_names][-_MAX_ATTRIBUTES:]
        self.baseline.index(number)

    def _note_start(self, start: Start, profile: Profile) -> None:
        image = start.process.image
        if image.unit and image.unit not in profile.units and len(profile.units) < _MAX_ATTRIBUTES:
            profile.units.append(image.unit)
        if not profile.enforced:
            profile.runs += start.owner is not None
            profile.startup_seen |= start.position >= 0
            profile.sampled |= image.coverage is not None

    def _notify(self, start: Start, action: str, message: str, severity: int = 0) -> None:
        time = start.process.born if start.time == NO_TIME else start.time
        self.notices.append(Notice(action, message, time, start.process, severity, start.position))


def _standing(process: Process, owner: Process | None, by: Launcher) -> int:
    program = process.image.program
    if names.launcher(program):
        return LAUNCHING
    if owner is None or program is None:
        return HELD
    if by == Launcher.INSTALLER or owner.image.standing == WITH_INSTALLER:
        return WITH_INSTALLER
    is_with_person = by in (Launcher.DOOR, Launcher.SHELL) or owner.image.standing == WITH_PERSON
    if (is_with_person and names.is_system_tool(names.known_as(program)[0])) or (by and names.is_utility(program)):
        return WITH_PERSON
    return HELD


def _launcher(process: Process, profile: Profile | None) -> Launcher:
    kind = names.launcher(process.image.program)
    return Launcher.SCHEDULER if not kind and profile and len(profile.starts) >= MAX_STARTS else kind


def _is_paced(owner: Process, profile: Profile) -> bool:
    return profile.is_service or names.launcher(owner.image.program) == Launcher.DOOR
