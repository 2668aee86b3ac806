"""`tercet record`"""

import math
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import click

from tercet.batch import Batch, Exec, Origins
from tercet.cli.options import output_option
from tercet.errors import TercetError
from tercet.sources.capture import CaptureWriter
from tercet.sources.kernel import KernelSource
from tercet.sources.kernel.enclosure import OwnCgroup, start_in
from tercet.sources.units import DEFAULT_UNITS


@click.command("record", context_settings={"allow_interspersed_args": False})
@output_option
@click.option("--unit", "units", multiple=True, metavar="NAME", help="A systemd unit or slice. May be repeated.")
@click.option("--cgroup", "cgroups", multiple=True, metavar="FOLDER", help="A cgroup v2 folder. May be repeated.")
@click.option("--seconds", type=click.FloatRange(0, min_open=True), metavar="N", help="Stop after this long.")
@click.argument("arguments", metavar="[COMMAND]...", nargs=-1)
def command(
    output: Path, units: tuple[str, ...], cgroups: tuple[str, ...], seconds: float | None, arguments: tuple[str, ...]
) -> None:
    """Save live system calls for scan, learn and the trainer.

    It records a command and all that it starts until they end, or units and cgroups until Ctrl-C. With nothing named,
    it records the system's services and logins. It needs root, or CAP_BPF and CAP_PERFMON.
    """
    if arguments and (units or cgroups):
        raise TercetError("record either a command, or units and cgroups")
    if arguments and not shutil.which(arguments[0]):
        raise TercetError(f"cannot run {arguments[0]}: no such program")
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: signals.append(received))
    with ExitStack() as stack:
        enclosure = stack.enter_context(OwnCgroup()) if arguments else None
        folders = [str(enclosure.folder)] if enclosure else cgroups
        source = stack.enter_context(
            closing(KernelSource(Origins(), units or (() if folders else DEFAULT_UNITS), folders))
        )
        if not source.watching:
            click.echo("Nothing that was named is running yet; waiting for it.", err=True)
        deadline, calls = time.monotonic() + (seconds or math.inf), 0

        def wanted() -> float:
            return 0 if signals or (enclosure and not enclosure.is_populated()) else deadline - time.monotonic()

        try:
            with output.open("wb") as stream:
                writer = CaptureWriter(stream)
                batches = _captured(source, wanted)
                if enclosure:
                    stack.callback(_end, _start(enclosure.folder, arguments))
                    batches = _from_first_exec(batches)
                for batch in batches:
                    writer.write(batch)
                    calls += len(batch)
        except OSError as error:
            raise TercetError(f"cannot write {output}: {error.strerror}") from None
    click.echo(f"Recorded {calls:,} calls in {output}; {source.lost:,} were lost.", err=True)


def _start(folder: Path, arguments: tuple[str, ...]) -> "subprocess.Popen[bytes]":
    try:
        return start_in(folder, arguments)
    except (OSError, subprocess.SubprocessError) as error:
        raise TercetError(
            f"cannot run {arguments[0]}: {getattr(error, 'strerror', 'it cannot join a cgroup')}"
        ) from None


def _end(child: "subprocess.Popen[bytes]") -> None:
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(5)


def _captured(source: KernelSource, wanted: Callable[[], float]) -> Iterator[Batch]:
    """Batches for as long as `wanted` gives more seconds, and then what the ring still holds."""
    while (left := wanted()) > 0:
        time.sleep(min(source.interval, left))
        yield from source.poll()
    source.stop()
    while batches := source.poll():
        yield from batches


def _from_first_exec(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Until its execve the child is still this recorder. The capture begins with that call, as strace's does."""
    last = Batch()
    for batch in batches:
        first = next((index for index, mark in enumerate(batch.marks) if isinstance(mark, Exec)), None)
        if first is None:
            last = batch if len(batch) else last
            continue
        skipped = batch.marks[first].at - 1
        if skipped < 0:
            yield _tail(last, len(last) - 1, len(last.marks))
        yield _tail(batch, max(skipped, 0), first)
        yield from batches


def _tail(batch: Batch, calls: int, marks: int) -> Batch:
    """The batch without its first calls and marks."""
    kept = batch.marks[marks:]
    for mark in kept:
        mark.at -= calls
    return Batch(batch.task[calls:], batch.call[calls:], None if batch.time is None else batch.time[calls:], kept)
