"""A baseline as a file: JSON in gzip, whose checksum shows damage. Calls are stored by name."""

import gzip
import json
import zlib
from os import PathLike
from typing import Any

import numpy as np

from tercet.arrays import Flags, Ints
from tercet.detectors.baseline import grams
from tercet.detectors.baseline.habits import Habits, Lesson
from tercet.detectors.baseline.profiles import PACE_SPANS, Baseline, Profile
from tercet.errors import TercetError
from tercet.files import write_atomically
from tercet.syscalls.vocabulary import TOKENS, token_of
from tercet.windows.tasks import PHASE_NAMES

FORMAT, VERSION = "tercet-baseline", 1
MAX_BYTES = 64 << 20  # unpacked
_PLAIN_FIELDS = {
    **dict.fromkeys(("name", "scope", "user"), str),
    **dict.fromkeys(("calls", "waits", "runs", "life", "since"), int),
    **dict.fromkeys(("traces", "sampled", "startup_seen", "enforced"), bool),
}
_LISTS = ("aliases", "units", "builds")

Json = dict[str, Any]


def save(baseline: Baseline, path: str | PathLike[str], mode: int | None = None, durable: bool = True) -> None:
    text = json.dumps(to_json(baseline), separators=(",", ":"))
    write_atomically(path, gzip.compress(text.encode(), 6, mtime=0), mode, durable)


def load(path: str | PathLike[str]) -> Baseline:
    try:
        with gzip.open(path) as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise TercetError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
        baseline = from_json(json.loads(text))
    except TercetError as error:
        raise TercetError(f"baseline {path}: {error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, RecursionError) as error:
        raise TercetError(f"baseline {path}: damaged, or not made by `tercet learn` ({error})") from None
    except OSError as error:
        raise TercetError(f"baseline {path}: {error.strerror}") from None
    for profile in baseline.profiles:
        profile.since = 0  # it was on another clock
    return baseline


def to_json(baseline: Baseline) -> Json:
    profiles = [_profile_to_json(profile) for profile in baseline.profiles]
    lists = {"accepted": baseline.accepted, "others": list(baseline.others), "profiles": profiles}
    return {"format": FORMAT, "version": VERSION, **lists}


def from_json(stored: Any) -> Baseline:
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise TercetError("this is not a baseline")
    if stored.get("version") != VERSION:
        raise TercetError(f"its format has version {stored.get('version')}, and this release reads {VERSION}; upgrade")
    baseline = Baseline()
    try:
        baseline.accepted = [str(alert) for alert in stored["accepted"]]
        baseline.others = dict.fromkeys(map(str, stored["others"]))
        for profile in stored["profiles"]:
            baseline.add(_profile(profile))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise TercetError(f"damaged: {error!r}") from None
    return baseline


def _profile_to_json(profile: Profile) -> Json:
    return {
        **{name: getattr(profile, name) for name in (*_PLAIN_FIELDS, *_LISTS, "starts")},
        "tokens": _token_names(profile.tokens),
        "excused": _token_names(profile.excused),
        "habits": dict(zip(PHASE_NAMES, map(_habits_to_json, profile.habits), strict=True)),
    }


def _profile(stored: Json) -> Profile:
    plain = {name: kind(stored[name]) for name, kind in _PLAIN_FIELDS.items()}
    profile = Profile(**plain, **{name: [str(item) for item in stored[name]] for name in _LISTS})  # type: ignore[arg-type]
    if profile.scope not in ("thread", "process"):
        raise ValueError(f"unknown scope {profile.scope}")
    for name, paces in stored["starts"].items():
        profile.starts[name] = [float(pace) for pace, _ in zip(paces, PACE_SPANS, strict=True)]
    profile.tokens[[token_of(name) for name in stored["tokens"]]] = True
    profile.excused[[token_of(name) for name in stored["excused"]]] = True
    profile.habits = [_habits(stored["habits"][phase]) for phase in PHASE_NAMES]
    return profile


def _habits_to_json(habits: Habits) -> Json:
    ceilings = dict(zip(map(grams.name, habits.grams.tolist()), habits.ceilings.tolist(), strict=True))
    stored: Json = {"threshold": habits.threshold, "calls": habits.calls, "ceilings": ceilings}
    if lesson := habits.lesson:
        found, counts, places = (column.tolist() for column in lesson.unpacked())
        columns = {"grams": list(map(grams.name, found)), "counts": counts, "places": places}
        stored["lesson"] = {"calls": lesson.calls, "tasks": lesson.tasks, **columns}
    return stored


def _habits(stored: Json) -> Habits:
    habits = Habits(threshold=float(stored["threshold"]), calls=int(stored["calls"]), lesson=None)
    habits.allow(*_counted(stored["ceilings"], stored["ceilings"].values()))
    if lesson := stored.get("lesson") if habits.threshold > 0 else stored["lesson"]:
        habits.lesson = Lesson(calls=int(lesson["calls"]), tasks=int(lesson["tasks"]))
        habits.lesson.add(*_counted(lesson["grams"], lesson["counts"]), np.array(lesson["places"], np.uint32))
    return habits


def _counted(names: Any, counts: Any) -> tuple[Ints, Ints]:
    return np.fromiter(map(grams.named, names), np.int64), np.fromiter(counts, np.uint8).astype(np.int64)


def _token_names(flags: Flags) -> list[str]:
    return [TOKENS[token] for token in np.flatnonzero(flags).tolist()]
