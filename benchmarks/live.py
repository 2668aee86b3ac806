"""What live capture costs, with the default model and a baseline both on. Run it as root on a quiet machine.

It captures only cgroups that it makes itself.
"""

import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click
import psutil

from tercet.sources.kernel.enclosure import OwnCgroup, start_in

TERCET = [sys.executable, "-m", "tercet"]
# Bursts every 10 ms, at the rate and for the seconds that it is given. Eight kinds of call in random order make both
# detectors score every window.
LOAD = """
import fcntl, functools, itertools, os, random, sys, time
rate, seconds = map(int, sys.argv[1:])
null = os.open("/dev/null", os.O_RDWR)
kinds = [(os.read, null, 1), (os.write, null, b"."), (os.lseek, null, 0, 0), (fcntl.fcntl, null, fcntl.F_GETFL)]
kinds += [(os.getppid,), (os.getuid,), (os.getgid,), (os.umask, 0o22)]
calls = itertools.cycle(random.choices([functools.partial(*kind) for kind in kinds], k=200_003))
began = time.monotonic()
for tick in range(1, seconds * 100 + 1):
    for call in itertools.islice(calls, rate // 100):
        call()
    time.sleep(max(began + tick / 100 - time.monotonic(), 0))
"""


def cpu_seconds(pid: int) -> float:
    """From the scheduler, in nanoseconds, since clock ticks are too coarse for an idle agent."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise click.ClickException("a process did not start")
        time.sleep(0.05)


@contextmanager
def running(process: "subprocess.Popen[Any]") -> Iterator[int]:
    try:
        yield process.pid
    finally:
        process.terminate()
        process.wait()


class Bench:
    def __init__(self, folder: Path, cgroup: Path) -> None:
        self.folder, self.cgroup = folder, cgroup
        self.peak_rss = 0.0
        self.status: dict[str, Any] = {}

    def learn(self, work: Callable[[], object]) -> None:
        capture = self.folder / "capture"
        capture.unlink(missing_ok=True)
        record = [*TERCET, "record", "-o", str(capture), "--cgroup", str(self.cgroup)]
        with running(subprocess.Popen(record, stderr=subprocess.DEVNULL)):
            wait_until(capture.exists)
            work()
        subprocess.run([*TERCET, "learn", capture, "-o", self.folder / "baseline"], check=True, capture_output=True)

    @contextmanager
    def agent(self) -> Iterator[int]:
        """A fresh daemon. Afterwards `status` holds its final counts."""
        state = Path(tempfile.mkdtemp(dir=self.folder))
        config = state / "tercet.yaml"
        settings = {
            "state_dir": str(state / "state"),
            "sources": [{"format": "kernel", "cgroups": [str(self.cgroup)]}],
            "model": "default",
            "baseline": {"path": str(self.folder / "baseline")},
            "outputs": [{"file": str(state / "records.jsonl")}],
        }
        config.write_text(json.dumps(settings))
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.bind(str(state / "notify"))
            notify.settimeout(30)
            environment = os.environ | {"NOTIFY_SOCKET": str(state / "notify")}
            with (state / "stderr").open("w") as errors:
                daemon = subprocess.Popen([*TERCET, "run", "-c", config], env=environment, stderr=errors)
            with running(daemon) as pid:
                try:
                    while b"READY=1" not in notify.recv(4096):
                        pass
                except TimeoutError:
                    raise click.ClickException(f"the agent did not start: {(state / 'stderr').read_text()}") from None
                notify.close()
                yield pid
                peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
                self.peak_rss = max(self.peak_rss, int(peak) * 1024 / 1e6)
        self.status = json.loads(
            subprocess.run([*TERCET, "status", "-c", config, "--json"], capture_output=True).stdout
        )
        if self.status["model"] == "none" or not self.status["programs_enforced"]:
            raise click.ClickException("a detector was off, so the figures would flatter the agent")

    @contextmanager
    def strace(self, server: int) -> Iterator[int]:
        command = ["strace", "-qq", "-f", "-ttt", "-o", str(self.folder / "strace"), "-p", str(server)]
        with running(subprocess.Popen(command)) as pid:
            wait_until(lambda: "TracerPid:\t0" not in Path(f"/proc/{server}/status").read_text())
            yield pid

    def load(self, rate: int, seconds: int) -> None:
        """Two processes share it, since one core may not make a million calls a second."""
        command = [sys.executable, "-S", "-c", LOAD, str(rate // 2), str(seconds)]
        for process in [start_in(self.cgroup, command) for _ in range(2)]:
            process.wait()


def redis(bench: Bench, rounds: int, requests: int) -> None:
    """Server, client and watcher share one core, so all that the watcher spends is taken from the service."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])

    def serve(count: int) -> None:
        client = ["redis-benchmark", "-p", port, "-q", "-t", "set,get", "-n", str(count // 2)]
        subprocess.run(client, check=True, capture_output=True, timeout=120)

    def speeds(watcher: AbstractContextManager[int], count: int) -> tuple[float, float]:
        with watcher as pid:

            def spent() -> float:
                client = psutil.Process().cpu_times()
                return client.children_user + client.children_system + sum(map(cpu_seconds, {server, pid}))

            began, before = time.monotonic(), spent()
            serve(count)
            return count / (time.monotonic() - began), count / (spent() - before)

    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", str(bench.folder)]
    with running(start_in(bench.cgroup, command, stdout=subprocess.DEVNULL)) as server:
        wait_until(lambda: psutil.Process(server).net_connections())
        bench.learn(lambda: serve(requests))
        results: dict[str, list[tuple[float, float]]] = {"untraced": [], "tercet": [], "strace": []}
        lost = 0
        for _ in range(rounds):
            results["untraced"].append(speeds(nullcontext(server), requests))
            results["tercet"].append(speeds(bench.agent(), requests))
            lost += bench.status["lost"]
            results["strace"].append(speeds(bench.strace(server), requests // 4))
    print(f"redis, median of {rounds} rounds   requests/s   share (range)      share by CPU time")
    for name, runs in results.items():
        wall, cpu = ([run[i] / base[i] for run, base in zip(runs, results["untraced"], strict=True)] for i in (0, 1))
        rate = statistics.median(run[0] for run in runs)
        share = f"{statistics.median(wall):.0%} ({min(wall):.0%} to {max(wall):.0%})"
        print(f"  {name:<24}{rate:>13,.0f}   {share:<21}{statistics.median(cpu):.0%}")
    print(f"  the agent read {bench.status['events']:,} calls in the last round, and lost {lost:,} in all")


def rates(bench: Bench, seconds: int) -> None:
    bench.learn(lambda: bench.load(100_000, 2))
    for rate in 0, 10_000, 1_000_000:
        with bench.agent() as pid:
            time.sleep(2)
            began, before = time.monotonic(), cpu_seconds(pid)
            bench.load(rate, seconds) if rate else time.sleep(seconds)
            took = time.monotonic() - began
            share = (cpu_seconds(pid) - before) / took
        counts = ", ".join(f"{name} {bench.status[name]:,}" for name in ("events", "lost", "alerts"))
        print(f"{bench.status['events'] / took:>9,.0f} calls/s for {took:.1f} s: {share:.2%} of a core; {counts}")


@click.command(help=__doc__)
@click.option("--rounds", default=7, show_default=True, help="Rounds on redis; 0 leaves it out.")
@click.option("--requests", default=300_000, show_default=True, help="Requests in a round.")
@click.option("--seconds", default=60, show_default=True, help="Length of each run at a fixed rate; 0 leaves them out.")
def main(rounds: int, requests: int, seconds: int) -> None:
    cores = os.sched_getaffinity(0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, OwnCgroup() as cgroup:
        bench = Bench(Path(folder), cgroup.folder)
        if rounds:
            os.sched_setaffinity(0, [max(cores)])
            redis(bench, rounds, requests)
            os.sched_setaffinity(0, cores)
        if seconds:
            rates(bench, seconds)
    print(f"peak RSS of the agent: {bench.peak_rss:.1f} MB")


if __name__ == "__main__":
    main()
