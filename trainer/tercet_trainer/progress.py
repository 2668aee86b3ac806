"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
from typing import Any

from tqdm import tqdm

_SECONDS_A_LINE = 10


class _Lines:
    """Turns tqdm's redrawing of one line into a line each time."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr)

    def flush(self) -> None:
        sys.stderr.flush()


def bar(title: str, total: int | None, unit: str) -> "tqdm[Any]":
    if sys.stderr.isatty():
        return tqdm(desc=title, total=total, unit=unit, leave=False)
    pace: dict[str, Any] = {"delay": _SECONDS_A_LINE, "mininterval": _SECONDS_A_LINE, "miniters": 1}
    return tqdm(desc=title, total=total, unit=unit, leave=False, file=_Lines(), ncols=0, position=0, **pace)


def say(text: str) -> None:
    tqdm.write(text, file=sys.stderr)
