"""Reading as a command does it: errors are told and passed over, and a terminal sees progress."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from tercet.batch import Batch, coalesce
from tercet.cli import say
from tercet.sources.formats import Reading
from tercet.windows.tracker import Tracker

_LISTED = 5


class CommandReading:
    def __init__(self, format: str | None, arch: str | None) -> None:
        self.failed = False
        self._reading = Reading(format, arch, self.fail)
        self._showing = False

    @property
    def files(self) -> int:
        return self._reading.files

    def batches(self, paths: Iterable[str]) -> Iterator[Batch]:
        calls, due, to_terminal = 0, time.monotonic() + 1, sys.stderr.isatty()
        for batch in coalesce(self._reading.batches(paths)):
            calls += len(batch)
            yield batch
            if to_terminal and time.monotonic() > due:
                click.echo(f"\r{calls:,} calls from {self.files:,} file(s)", err=True, nl=False)
                self._showing, due = True, time.monotonic() + 0.2

    def clear_progress(self) -> None:
        if self._showing:
            click.echo("\r\033[K", err=True, nl=False)
            self._showing = False

    def fail(self, message: str) -> None:
        self.clear_progress()
        say(message)
        self.failed = True

    def finish(self) -> None:
        self.clear_progress()
        for remark in self._reading.remarks():
            say(remark)


def listed(calls: Counter[str]) -> str:
    """The programs with most calls."""
    names = [name or "unnamed programs" for name, _ in calls.most_common(_LISTED)]
    return ", ".join(names) + (f" and {len(calls) - _LISTED:,} more" if len(calls) > _LISTED else "")


def sampling_remark(tracker: Tracker) -> str:
    sampled = tracker.sampled_programs()
    if sampled[""] < tracker.position:  # the execve with which a process appears is no program of its own
        del sampled[""]
    if not +sampled:
        return ""
    return (
        f"the log holds only selected calls of {listed(sampled)}, which is no sequence;"
        " `tercet audit-rules PROGRAM` prints rules that record them all"
    )
