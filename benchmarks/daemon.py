"""The daemon's budget: idle, at 10,000 calls/s, on a trickle, and over a long run with constant process churn."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import psutil

from tercet.daemon.status import read_status

TERCET = [sys.executable, "-m", "tercet"]
_REQUEST = ["epoll_wait", "accept4", "recvfrom", "openat", "fstat", "read", "close", "sendto", "futex", "close"]
_CHILD = ["brk", "openat", "fstat", "mmap", "close", "mprotect", "read", "write"] * 5
ROUND = 1000  # calls


class Service:
    """Writes the strace log of a server that starts a child in every thousand calls. No pid comes again for long."""

    def __init__(self) -> None:
        self._child = 1000

    def start(self) -> bytes:
        return f'100 {time.time():.6f} execve("/opt/server", ["server"], 0x7ffc /* 9 vars */) = 0\n'.encode()

    def round(self, now: float, helper: str = "/usr/bin/gzip") -> bytes:
        self._child = child = 1000 + (self._child - 999) % 4_000_000
        own, its = f"100 {now:.6f} ", f"{child} {now:.6f} "
        request = "".join(f'{own}{name}(7, "GET /meter/17 HTTP/1.1"..., 4096) = 61\n' for name in _REQUEST)
        life = [
            f"{own}clone(child_stack=NULL, flags=SIGCHLD) = {child}",
            f'{its}execve("{helper}", ["helper"], 0x7ffc /* 9 vars */) = 0',
            *(f"{its}{name}(3, 0x7f31c2a00000, 8192) = 0" for name in _CHILD + _CHILD[:6]),
            f"{its}exit_group(0) = ?\n{its}+++ exited with 0 +++",
            f"{own}wait4({child}, NULL, 0, NULL) = {child}\n",
        ]
        return (request * 95 + "\n".join(life)).encode()


@contextmanager
def daemon(folder: Path, source: str, learn_for: str) -> Iterator[tuple[psutil.Process, "subprocess.Popen[bytes]"]]:
    config = {
        "state_dir": "state",
        "sources": [{"format": "strace", "path": source}],
        "baseline": {"learn_for": learn_for},
        "outputs": [{"file": "alerts.jsonl"}],
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    command = [*TERCET, "run", "-c", str(folder / "config.yaml")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            while read_status(folder / "state")["mode"] == "stopped" and child.poll() is None:
                time.sleep(0.1)
            yield psutil.Process(child.pid), child
        finally:
            child.terminate()


def cpu_seconds(process: psutil.Process) -> float:
    """From the scheduler, which counts nanoseconds where psutil counts ticks."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def paced(folder: Path, seconds: float, trickle: float) -> None:
    service, log = Service(), folder / "calls.log"
    with log.open("ab", buffering=0) as file, daemon(folder, log.name, "4s") as (process, _):

        def write(rate: float, seconds: float) -> float:
            began, cpu, rounds = time.monotonic(), cpu_seconds(process), 0
            while (elapsed := time.monotonic() - began) < seconds:
                while rounds < elapsed * rate / ROUND:
                    rounds += bool(file.write(service.round(time.time())))
                time.sleep(0.02)
            return 100 * (cpu_seconds(process) - cpu) / elapsed

        file.write(service.start())
        write(10_000, 6)
        click.echo(f"10,000 calls/s: {write(10_000, seconds):.2f}% of a core, {_megabytes(process):.0f} MB")
        click.echo(f"idle: {write(0, seconds):.2f}% of a core")
        began = time.monotonic()
        file.write(service.round(time.time(), "/bin/sh"))
        while '"kind":"alert"' not in (folder / "alerts.jsonl").read_text():
            time.sleep(0.01)
        click.echo(f"from a call to its alert: {time.monotonic() - began:.2f} s")
        write(100, 10)
        before = process.io_counters().write_bytes
        cpu = write(100, trickle)
        daily = (process.io_counters().write_bytes - before) / trickle * 86400 / 1e6
        click.echo(f"100 calls/s: {cpu:.2f}% of a core, {daily:.1f} MB of writes a day")


def soak(folder: Path, calls: int) -> None:
    service, sizes = Service(), []
    with daemon(folder, "-", "1h") as (process, child):
        assert child.stdin
        child.stdin.write(service.start())
        began, rounds = time.time(), calls // ROUND
        for done in range(1, rounds + 1):
            child.stdin.write(service.round(began + done))
            if done % (rounds // 10) == 0:
                sizes.append(f"{_megabytes(process):.1f}")
        status = read_status(folder / "state")
    click.echo(f"RSS in MB after each tenth of {calls:,} calls and {rounds:,} processes: {' '.join(sizes)}")
    click.echo("{mode}: {events:,} calls, {alerts} alerts, {lost} lost, {cpu_seconds} s of CPU".format(**status))


def _megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


@click.command()
@click.option("--calls", default=100_000_000, help="Of the long run.")
@click.option("--seconds", default=30.0, help="Of each timed part.")
@click.option("--trickle", default=1800.0, help="Seconds over which writes are counted.")
def main(calls: int, seconds: float, trickle: float) -> None:
    os.makedirs("build", exist_ok=True)  # /tmp may be in memory, where writes are not counted
    with tempfile.TemporaryDirectory(dir="build") as first, tempfile.TemporaryDirectory(dir="build") as second:
        soak(Path(first), calls)
        paced(Path(second), seconds, trickle)


if __name__ == "__main__":
    main()
