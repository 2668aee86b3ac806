"""The daemon's config. Loading it checks the file alone, not what it names, and imports neither numpy nor OpenSSL."""

import glob
import os
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

from tercet.daemon import DEFAULT_CONFIG
from tercet.daemon.settings import Setting, read_settings
from tercet.outputs.targets import Target
from tercet.programs import Program
from tercet.sources.units import DEFAULT_UNITS, unit_name

STATE_DIR = Path("/var/lib/tercet")
RUNTIME_DIR = Path("/run/tercet")
STANDARD_INPUT = "-"
_MODELS = ("default", "none", "rnn", "lstm", "cnn")

T = TypeVar("T")


@dataclass(frozen=True)
class LogConfig:
    format: str  # audit or strace
    path: str  # STANDARD_INPUT, or an absolute pattern for `glob`


@dataclass(frozen=True)
class KernelConfig:
    units: tuple[str, ...] = ()
    cgroups: tuple[str, ...] = ()


@dataclass(frozen=True)
class BaselineConfig:
    learn_for: float = 86400.0  # seconds
    path: Path | None = None  # if set, this one is enforced and nothing is learned


@dataclass(frozen=True)
class Suppression:
    program: str
    starts: str | None = None
    detector: str | None = None
    until: float | None = None  # seconds since 1970
    reason: str = ""

    def has_expired(self, now: float) -> bool:
        return self.until is not None and now > self.until

    def matches(self, program: Program | str | None, starts: Program | str | None, detector: str, now: float) -> bool:
        """`starts` is the started program, for an alert about one."""
        return (
            not self.has_expired(now)
            and self.detector in (None, detector)
            and _fits(self.program, program or "")
            and (self.starts is None or (bool(starts) and _fits(self.starts, starts or "")))
        )


@dataclass(frozen=True)
class Config:
    path: Path
    state_dir: Path
    runtime_dir: Path  # for files that are rewritten often; in memory for the installed service
    sources: tuple[LogConfig | KernelConfig, ...] = ()  # at most one is the kernel
    model: str = "default"
    accelerator: str = "cpu"
    baseline: BaselineConfig | None = BaselineConfig()
    outputs: tuple[Target, ...] = (Target(syslog="/dev/log"),)
    heartbeat: float = 3600.0  # seconds
    metrics_file: Path | None = None
    suppress: tuple[Suppression, ...] = ()


def load_config(path: str | os.PathLike[str], installed_as: Path | None = None) -> Config:
    """With `installed_as`, the file is read as if it had been copied there."""
    readers: dict[str, Callable[[Setting], Any]] = {
        "state_dir": Setting.path,
        "runtime_dir": Setting.path,
        "sources": _sources,
        "model": lambda setting: setting.word_or_path(*_MODELS),
        "accelerator": lambda setting: setting.word_or_path("cpu", "gpu"),
        "baseline": _baseline,
        "outputs": _outputs,
        "heartbeat": Setting.seconds,
        "metrics_file": Setting.path,
        "suppress": lambda setting: tuple(map(_suppression, setting.items("a suppression"))),
    }
    file = installed_as or Path(os.path.abspath(path))
    given = read_settings(Path(path), file.parent, "the config").keys(*readers)
    values = {key: readers[key](setting) for key, setting in given.items()}
    state_dir = values.setdefault("state_dir", STATE_DIR)
    values.setdefault("runtime_dir", RUNTIME_DIR if file == DEFAULT_CONFIG or state_dir == STATE_DIR else state_dir)
    config = Config(file, **values)
    if config.model == "none" and config.baseline is None:
        raise given["baseline"].error("with neither a model nor a baseline, nothing could raise an alert")
    return config


def _fits(pattern: str, program: Program | str) -> bool:
    """Any of a program's paths will do. A pattern with no slash is for the file's name."""
    paths = (
        [program] if isinstance(program, str) else filter(None, (program.executable, program.script, program.invoked))
    )
    return any(fnmatchcase(path if "/" in pattern else posixpath.basename(path), pattern) for path in paths)


def _required(setting: Setting, given: dict[str, Setting], key: str) -> Setting:
    if key not in given:
        raise setting.error(f"{setting.name} needs the key {key}")
    return given[key]


def _distinct(settings: list[Setting], read: Callable[[Setting], T], key: Callable[[T], str]) -> list[T]:
    values: dict[str, T] = {}
    for setting in settings:
        value = read(setting)
        if values.setdefault(key(value), value) is not value:
            raise setting.error(f"{key(value)} is listed twice")
    return list(values.values())


def _sources(setting: Setting) -> tuple[LogConfig | KernelConfig, ...]:
    def name(source: LogConfig | KernelConfig) -> str:
        return source.path if isinstance(source, LogConfig) else "the kernel source, which takes any number of units,"

    return tuple(_distinct(setting.items("a source"), _source, name))


def _source(setting: Setting) -> LogConfig | KernelConfig:
    given = setting.keys("format", "path", "units", "cgroups")
    if _required(setting, given, "format").text().lower() == "adfa":
        raise given["format"].error("ADFA-LD traces are not followed; give them to `tercet run --replay`")
    format = given["format"].choice("kernel", "audit", "strace")
    for key in ("path",) if format == "kernel" else ("units", "cgroups"):
        if key in given:
            raise given[key].error(f"{key} does not apply to the format {format}")
    if format != "kernel":
        return LogConfig(format, _pattern(_required(setting, given, "path")))
    if given.keys() == {"format"}:
        return KernelConfig(DEFAULT_UNITS)
    units = tuple(map(_unit, given["units"].items("a unit"))) if "units" in given else ()
    cgroups = tuple(map(Setting.text, given["cgroups"].items("a cgroup"))) if "cgroups" in given else ()
    if not units and not cgroups:
        raise setting.error("the kernel source lists no unit or cgroup to watch")
    return KernelConfig(units, cgroups)


def _pattern(setting: Setting) -> str:
    if setting.text() == STANDARD_INPUT:
        return STANDARD_INPUT
    folder = glob.escape(str(setting.folder))
    return os.path.normpath(os.path.join(folder, os.path.expanduser(setting.text())))


def _unit(setting: Setting) -> str:
    name = setting.text()
    with setting.blamed():
        return unit_name(name)


def _baseline(setting: Setting) -> BaselineConfig | None:
    if not setting.is_mapping:
        if setting.text().lower() != "none":
            raise setting.error("baseline must be {learn_for: 24h}, {path: FILE} or none")
        return None
    given = setting.keys("learn_for", "path")
    if len(given) != 1:
        raise setting.error("baseline takes either learn_for or path")
    return (
        BaselineConfig(path=given["path"].path()) if "path" in given else BaselineConfig(given["learn_for"].seconds())
    )


def _outputs(setting: Setting) -> tuple[Target, ...]:
    targets = _distinct(setting.items("an output"), _output, lambda target: target.name)
    if not targets:
        raise setting.error("outputs is empty, so alerts would go nowhere; leave it out to use the local syslog")
    return tuple(targets)


def _output(setting: Setting) -> Target:
    given = setting.keys("syslog", "file", "ca_file", "cert_file", "key_file", "verify")
    values: dict[str, Any] = {
        key: value.flag() if key == "verify" else str(value.path()) for key, value in given.items()
    }
    if "syslog" in given and ":" in given["syslog"].text():
        values["syslog"] = given["syslog"].text()
    with setting.blamed():
        return Target(**values)


def _suppression(setting: Setting) -> Suppression:
    given = setting.keys("program", "starts", "detector", "until", "reason")
    return Suppression(
        _required(setting, given, "program").text(),
        given["starts"].text() if "starts" in given else None,
        given["detector"].choice("baseline", "classifier") if "detector" in given else None,
        given["until"].end_time() if "until" in given else None,
        given["reason"].text() if "reason" in given else "",
    )
