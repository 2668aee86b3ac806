"""A baseline as a file: JSON lines in gzip, whose checksum shows damage. Calls are stored by name."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from os import PathLike
from typing import Any

import numpy as np

from tercet.arrays import Flags, Ints
from tercet.detectors.baseline import grams
from tercet.detectors.baseline.habits import Habits, Lesson
from tercet.detectors.baseline.profiles import MAX_PROFILES, PACE_SPANS, Baseline, Profile
from tercet.errors import TercetError
from tercet.files import gzipped, write_atomically
from tercet.syscalls.vocabulary import TOKENS, token_of
from tercet.windows.tasks import PHASE_NAMES

FORMAT, VERSION = "tercet-baseline", 1
MAX_LINE = 32 << 20
_PLAIN_FIELDS = {
    **dict.fromkeys(("name", "scope", "user"), str),
    **dict.fromkeys(("calls", "waits", "runs", "life", "since"), int),
    **dict.fromkeys(("traces", "sampled", "startup_seen", "enforced"), bool),
}
_LISTS = ("aliases", "units", "builds")

Json = dict[str, Any]


def save(baseline: Baseline, path: str | PathLike[str], mode: int | None = None, durable: bool = True) -> None:
    write_atomically(path, gzipped(lambda text: text.writelines(lines(baseline))), mode, durable)


def load(path: str | PathLike[str]) -> Baseline:
    try:
        with gzip.open(path) as file:
            baseline = from_lines(iter(lambda: file.readline(MAX_LINE), b""))
    except TercetError as error:
        raise TercetError(f"baseline {path}: {error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, RecursionError) as error:
        raise TercetError(f"baseline {path}: damaged, or not made by `tercet learn` ({error})") from None
    except OSError as error:
        raise TercetError(f"baseline {path}: {error.strerror}") from None
    for profile in baseline.profiles:
        profile.since = 0  # it was on another clock
    return baseline


def lines(baseline: Baseline) -> Iterator[str]:
    """A header, then a line for each profile, so that only one is ever in memory as text."""
    lists = {"accepted": baseline.accepted, "others": list(baseline.others)}
    header = {"format": FORMAT, "version": VERSION, "profiles": len(baseline.profiles), **lists}
    for stored in chain([header], map(_profile_to_json, baseline.profiles)):
        yield json.dumps(stored, separators=(",", ":")) + "\n"


def from_lines(stored: Iterator[bytes]) -> Baseline:
    header = json.loads(next(stored, b""))
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise TercetError("this is not a baseline")
    if header.get("version") != VERSION:
        raise TercetError(f"its format has version {header.get('version')}, and this release reads {VERSION}; upgrade")
    baseline = Baseline()
    try:
        baseline.accepted = [str(alert) for alert in header["accepted"]]
        baseline.others = dict.fromkeys(map(str, header["others"]))
        for line in islice(stored, 2 * MAX_PROFILES):
            baseline.add(_profile(json.loads(line)))
        if len(baseline.profiles) != header["profiles"]:
            raise ValueError("profiles are missing")
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise TercetError(f"damaged: {error!r:.200}") from None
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
    stored = {"threshold": habits.threshold, "calls": habits.calls, **_counted_to_json(habits.grams, habits.ceilings)}
    if lesson := habits.lesson:
        found, counts, places = lesson.unpacked()
        facts = {"calls": lesson.calls, "tasks": lesson.tasks, "places": places.astype(">u4").tobytes().hex()}
        stored["lesson"] = facts | _counted_to_json(found, counts)
    return stored


def _habits(stored: Json) -> Habits:
    habits = Habits(threshold=float(stored["threshold"]), calls=int(stored["calls"]), lesson=None)
    habits.allow(*_counted(stored))
    if lesson := stored.get("lesson") if habits.threshold > 0 else stored["lesson"]:
        habits.lesson = Lesson(calls=int(lesson["calls"]), tasks=int(lesson["tasks"]))
        habits.lesson.add(*_counted(lesson), np.frombuffer(bytes.fromhex(lesson["places"]), ">u4").astype(np.int64))
    return habits


def _counted_to_json(found: Ints, counts: Ints) -> Json:
    """Two strings take a fraction of the memory of two lists."""
    parts = np.array_split(found, len(found) // 4096 + 1)
    names = ",".join(",".join(map(grams.name, part.tolist())) for part in parts)
    return {"grams": names, "counts": counts.astype(np.uint8).tobytes().hex()}


def _counted(stored: Json) -> tuple[Ints, Ints]:
    found = np.fromiter((grams.named(name[0]) for name in re.finditer("[^,]+", stored["grams"])), np.int64)
    return found, np.frombuffer(bytes.fromhex(stored["counts"]), np.uint8).astype(np.int64).reshape(found.shape)


def _token_names(flags: Flags) -> list[str]:
    return [TOKENS[token] for token in np.flatnonzero(flags).tolist()]
