"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
from typing import Any

from tqdm import tqdm


def bar(title: str, total: int | None, unit: str) -> "tqdm[Any]":
    if sys.stderr.isatty():
        return tqdm(desc=title, total=total, unit=unit, leave=False)
    return tqdm(desc=title, total=total, unit=unit, delay=10, mininterval=10, maxinterval=60)


def say(text: str) -> None:
    tqdm.write(text, file=sys.stderr)
