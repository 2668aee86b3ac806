"""Whole-process CPU time and peak memory of `tercet scan`, `learn` and `events`, beside the plain alternatives."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import click

HERE = Path(__file__).parent
TERCET = [sys.executable, "-m", "tercet"]
# Inputs are made by another process: a child's peak memory is never below its parent's.
WORKLOADS = [sys.executable, str(HERE / "workloads.py")]
LOOPS = [sys.executable, str(HERE / "other_sides.py")]
AUSEARCH = [shutil.which("ausearch") or "/usr/sbin/ausearch", "-m", "SYSCALL", "--raw", "-if"]
OTHER_SIDES = {
    "strace": [*LOOPS, "strace"],
    "strace-script": [*LOOPS, "strace"],
    "audit": AUSEARCH,
    "audit-quiet": AUSEARCH,
    "audit-script": AUSEARCH,
    "adfa": [*LOOPS, "adfa"],
}
EVERY_COMMAND = ("strace", "audit", "adfa", "tiny")  # cases that are also timed with the other models and commands


@dataclass
class Cost:
    seconds: float
    megabytes: float
    said: str


def run(command: list[str]) -> Cost:
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        said = errors.read()
    if process.returncode not in (0, 1) or "Traceback" in said:
        raise click.ClickException(f"{' '.join(command)} failed: {said}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, said)


def best(commands: dict[str, list[str]], repeats: int) -> dict[str, Cost]:
    """The commands take turns, so that a busy spell of the machine falls on all of them."""
    rounds = [{name: run(command) for name, command in commands.items()} for _ in range(repeats)]
    return {name: min((each[name] for each in rounds), key=lambda cost: cost.seconds) for name in commands}


def measure(case: str, folder: Path, repeats: int, every_command: bool) -> None:
    path, baseline = str(folder / "input"), str(folder / "baseline")
    run([*TERCET, "learn", str(folder / "sample"), "-o", baseline])
    scan = [*TERCET, "scan", path, "--baseline", baseline]
    commands = {"scan": scan}
    if every_command and case in EVERY_COMMAND:
        commands |= {f"scan --model {model}": [*scan, "--model", model] for model in ("rnn", "lstm", "cnn", "none")}
        commands |= {
            "learn": [*TERCET, "learn", path, "-o", str(folder / "learned")],
            "events": [*TERCET, "events", path],
        }
    if case in OTHER_SIDES:
        commands["other side"] = [*OTHER_SIDES[case], path]
    costs = best(commands, repeats)
    calls = int(re.findall(r"in ([\d,]+) calls", costs["scan"].said)[0].replace(",", ""))
    for name, cost in costs.items():
        compared = name.startswith("scan") and "other side" in costs
        ratio = f"{costs['other side'].seconds / cost.seconds:.2f}x" if compared else ""
        figures = f"{calls:,} | {cost.seconds:.2f} | {cost.seconds / calls * 1e9:,.0f} | {cost.megabytes:.0f}"
        click.echo(f"| {case} | {name} | {figures} | {ratio} |")


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option("--shared", default="../shared", help="The folder with the public data and logs.")
@click.option("--keep", type=Path, help="Keep the inputs in this folder, and use those that are there.")
@click.option("--scale", default=1.0, help="Multiplies the size of the inputs.")
@click.option("--repeats", default=2, help="The best of so many runs counts.")
@click.option("--scan-only", is_flag=True, help="Leave out the other models and commands.")
def main(
    patterns: tuple[str, ...], shared: str, keep: Path | None, scale: float, repeats: int, scan_only: bool
) -> None:
    if not Path(shared).is_dir() or not Path(AUSEARCH[0]).exists():
        raise click.ClickException("this needs the public data (--shared) and ausearch (Debian: auditd)")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as in an installed package, compiled code is kept
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    click.echo("| Input | Command | Calls | CPU seconds | ns a call | Peak MB | Speed against the other side |")
    click.echo("|---|---|--:|--:|--:|--:|--:|")
    for case in subprocess.check_output(WORKLOADS, text=True).split():
        if any(fnmatch(case, pattern) for pattern in patterns or "*"):
            with ExitStack() as stack:
                folder = (keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))) / f"{case}-{scale:g}"
                if not (folder / "baseline").exists():
                    shutil.rmtree(folder, ignore_errors=True)
                    folder.mkdir(parents=True)
                    subprocess.run([*WORKLOADS, shared, case, str(folder), str(scale)], check=True)
                measure(case, folder, repeats, not scan_only)


if __name__ == "__main__":
    main()
