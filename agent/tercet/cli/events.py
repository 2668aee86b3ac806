"""`tercet events`"""

import json
import os
import sys
from functools import lru_cache

import click
import numpy as np

from tercet.arrays import Ints, map_distinct
from tercet.batch import NO_TIME, SECOND, Batch, Exec, coalesce
from tercet.cli import ERROR, say
from tercet.cli.options import input_options
from tercet.programs import Program
from tercet.sources.formats import Reading
from tercet.syscalls.calls import TOKEN_OF, name_of
from tercet.syscalls.vocabulary import TOKENS
from tercet.windows.runs import Runs
from tercet.windows.tracker import Tracker

_EXECVE = TOKENS.index("execve")
_LINES_AT_ONCE = 8192
_THREE_DIGITS = np.array([b"%03d" % number for number in range(1000)])


@click.command("events")
@input_options
def command(paths: tuple[str, ...], format: str | None, arch: str | None) -> None:
    """Print what is read from traces and logs: one JSON object a call."""
    errors = 0

    def report(message: str) -> None:
        nonlocal errors
        errors += 1
        say(message)

    reading, tracker = Reading(format, arch, report), Tracker()
    for batch in coalesce(reading.batches(paths)):
        _print(batch, tracker.take(batch))
    for remark in reading.remarks():
        say(remark)
    for cause, lost in tracker.lost.items():
        say(f"{f'{lost:,}' if lost else 'some'} event(s) may be missing: {cause}")
    if errors:
        sys.exit(ERROR)


def _print(batch: Batch, runs: Runs) -> None:
    """A line is three pieces: its task's, its call's and its time. Only the last is made for each line."""
    owners = [
        (task or process.path, process.image.program, process.origin.host)
        for task, process in zip(runs.ids.tolist(), runs.processes, strict=True)
    ]
    owner = np.empty(len(batch), np.int64)
    owner[runs.index] = np.repeat(np.arange(len(owners)), runs.lengths.astype(np.intp, copy=False))
    for mark in batch.marks:
        if isinstance(mark, Exec) and (call := _execve_before(batch, mark)) is not None:
            task, _, host = owners[owner[call]]
            owner[call] = len(owners)
            owners.append((task, mark.program, host))
    openings = np.array([_opening(*each) for each in owners], object)
    names = np.array([_names(call) for call in range(int(batch.call.max(initial=0)) + 1)], object)
    for low in range(0, len(batch), _LINES_AT_ONCE):
        rows = slice(low, low + _LINES_AT_ONCE)
        pieces = [b"}\n"] * (3 * len(owner[rows]))
        pieces[0::3], pieces[1::3] = openings.take(owner[rows]).tolist(), names.take(batch.call[rows]).tolist()
        if batch.time is not None:
            pieces[2::3] = _endings(batch.time[rows])
        sys.stdout.buffer.write(b"".join(pieces))


def _execve_before(batch: Batch, mark: Exec) -> int | None:
    """The call that a mark tells the result of. It is the one just before, unless another thread made it."""
    caller, call = mark.thread or mark.task, mark.at - 1
    if call >= 0 and batch.task[call] != caller:
        call = int(np.flatnonzero(batch.task[:call] == caller).max(initial=-1))
    return call if call >= 0 and TOKEN_OF[batch.call[call]] == _EXECVE else None


def _text(name: str) -> str:
    """A JSON string. Bytes that are not UTF-8 are spelled out, as not every parser takes a lone surrogate."""
    return json.dumps(os.fsencode(name).decode(errors="backslashreplace"))


@lru_cache(maxsize=256)
def _context(program: Program | None, host: str) -> str:
    known = {"program": program and program.executable, "script": program and program.script, "host": host}
    return "".join(f'"{key}":{_text(value)},' for key, value in known.items() if value)


def _opening(task: int | str, program: Program | None, host: str) -> bytes:
    return f'{{"task":{_text(task) if isinstance(task, str) else task},{_context(program, host)}'.encode()


@lru_cache(maxsize=4096)
def _names(call: int) -> bytes:
    return f'"syscall":{_text(name_of(call))},"token":"{TOKENS[TOKEN_OF[call]]}"'.encode()


def _endings(time: Ints) -> list[bytes]:
    """The rest of each line. Whole seconds repeat, so each is formatted once; the decimals come from a table."""
    seconds, decimals = np.divmod(time, SECOND)
    distinct: list[bytes] = []

    def number(rows: list[int]) -> list[int]:
        distinct.extend(b',"time":%d.' % second for second in seconds[rows].tolist())
        return list(range(len(rows)))

    which = map_distinct(seconds, number)
    tails = np.empty(len(time), "S3,S3,S2")
    tails["f0"], tails["f1"], tails["f2"] = _THREE_DIGITS[decimals // 1000], _THREE_DIGITS[decimals % 1000], b"}\n"
    endings = np.strings.add(np.array(distinct).take(which), tails.view("S8"))
    endings[time == NO_TIME] = b"}\n"
    return list(endings.tolist())
