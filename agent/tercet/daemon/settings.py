"""YAML values that know their line. Each is read as the type that its key calls for, so `no` or `1:30` stays text."""

import math
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

import yaml

from tercet.errors import TercetError

_LARGEST = 1 << 20
_UNITS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 604800),
}
_AMOUNT = r"(\d{1,12}(?:\.\d+)?) ?([a-z]+) ?"
_CURLY_QUOTES = tuple("\u2018\u2019\u201c\u201d\u201e")


class _Loader(yaml.SafeLoader):
    def peek(self, index: int = 0) -> str:
        """PyYAML refuses a tab even where YAML allows one, and takes a pasted no-break space for a letter."""
        character: str = super().peek(index)
        return " " if character in "\t\xa0" else character


@dataclass(frozen=True)
class Setting:
    file: Path
    folder: Path  # where relative paths start
    name: str
    node: yaml.Node

    def error(self, problem: str) -> TercetError:
        return TercetError(f"{self.file}, line {self.node.start_mark.line + 1}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives this place to an error from code that knows nothing of files."""
        try:
            yield
        except TercetError as error:
            raise self.error(str(error)) from None

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    def keys(self, *known: str) -> dict[str, "Setting"]:
        if not self.is_mapping:
            raise self.error(f"{self.name} must be `key: value` pairs, with keys from: {', '.join(known)}")
        found: dict[str, Setting] = {}
        for key_node, node in self.node.value:
            key = Setting(self.file, self.folder, "a key", key_node)
            name = key.text()
            if name in found:
                raise key.error(f"{name} is given twice; the first is on line {found[name].node.start_mark.line + 1}")
            if name not in known:
                raise key.error(f"unknown key {name!r} in {self.name}; {_advice(name, known)}")
            found[name] = Setting(self.file, self.folder, name, node)
        return found

    def items(self, name: str) -> list["Setting"]:
        """A list, of which one item may stand alone."""
        if isinstance(self.node, yaml.SequenceNode):
            return [Setting(self.file, self.folder, name, node) for node in self.node.value]
        return [] if self._is_null else [Setting(self.file, self.folder, name, self.node)]

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error(f"{self.name} must be a single value; put it in quotes if it holds brackets or colons")
        text: str = self.node.value.strip()
        if self._is_null or not text:
            raise self.error(f"{self.name} has no value")
        if text.startswith(_CURLY_QUOTES):
            raise self.error(f"{text} is in curly quotes; use straight ones")
        if "\0" in text:
            raise self.error(f"{self.name} holds a NUL character")
        return text

    def choice(self, *known: str) -> str:
        if self.text().lower() not in known:
            raise self.error(f"{self.name} cannot be {self.text()!r}; {_advice(self.text(), known)}")
        return self.text().lower()

    def flag(self) -> bool:
        return self.choice("true", "false", "yes", "no", "on", "off") in ("true", "yes", "on")

    def path(self) -> Path:
        return Path(os.path.normpath(self.folder / os.path.expanduser(self.text())))

    def word_or_path(self, *words: str) -> str:
        return self.text().lower() if self.text().lower() in words else str(self.path())

    def seconds(self) -> float:
        text = self.text().lower()
        text += "s" * bool(re.fullmatch(r"[\d.]+", text))
        seconds = math.nan
        if re.fullmatch(f"(?:{_AMOUNT})+", text):
            seconds = sum(float(amount) * _UNITS.get(unit, math.nan) for amount, unit in re.findall(_AMOUNT, text))
        if not seconds > 0:
            raise self.error(f"{self.name} must be a duration above zero, such as 90s, 30m or 7d, not {self.text()!r}")
        return seconds

    def end_time(self) -> float:
        """Seconds since 1970. A date lasts to the end of its day; a time with no zone is local."""
        text = self.text()
        with suppress(ValueError, OverflowError):
            return datetime.combine(date.fromisoformat(text), time.max).timestamp()
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(text).timestamp()
        raise self.error(f"{self.name} must be a date such as 2027-03-31, or 2027-03-31T18:00Z, not {text!r}")

    @property
    def _is_null(self) -> bool:
        return self.node.tag.endswith(":null")


def read_settings(file: Path, folder: Path, name: str) -> Setting:
    try:
        with file.open("rb") as stream:
            content = stream.read(_LARGEST + 1)
        if len(content) > _LARGEST:
            raise TercetError(f"{file}: {name} is larger than 1 MiB")
        node = yaml.compose(content, _Loader)
    except OSError as error:
        raise TercetError(f"cannot read {name} {file}: {error.strerror}") from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise TercetError(f"{file}, line {line}: a character here is not text; save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        raise TercetError(f"{file}, {_syntax_fault(error)}") from None
    except RecursionError:
        raise TercetError(f"{file}: {name} is nested too deeply") from None
    if node is None:
        raise TercetError(f"{file}: {name} is empty")
    return Setting(file, folder, name, node)


def _syntax_fault(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    assert mark and mark.buffer
    fault = f"line {mark.line + 1}: not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != mark.line:
        fault += f" ({error.context} from line {error.context_mark.line + 1})"
    if "alias" in f"{error.context} {error.problem}":
        return f"{fault}; put a pattern that starts with * in quotes"
    return f"{fault}; indent with spaces, not tabs" if re.search(r"(?m)^ *\t", mark.buffer) else fault


def _advice(given: str, known: Collection[str]) -> str:
    from difflib import get_close_matches

    if given.partition(":")[0] in known:
        return "put a space after the colon"
    close = get_close_matches(given.lower(), known, 1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
