"""Record what `tercet demo` plays: `python -m lab.demo FOLDER`."""

import lzma
import random
import shutil
from dataclasses import replace
from pathlib import Path

import click

from lab.catalog import Program
from lab.clients import Http
from lab.loads import AROUND_ODD, FRESH, LEARN, Load
from lab.runs import record_odd, record_service
from lab.tracer import HOME, PROGRAMS, Trace, prepare

SCRIPT = HOME / "gateway.py"  # short, since strace cuts an argument at 32 characters
GATEWAY = Program("gateway", "tuning", f"/usr/bin/python3 -S {SCRIPT} {{port}}", Http)
SHARE = 0.15  # of the lab's usual calls: enough to learn from, and small enough to ship


def record(folder: Path, name: str, loads: tuple[Load, ...], odd: tuple[str, ...] = ()) -> None:
    chance = random.Random(name)
    HOME.mkdir(exist_ok=True)
    shutil.copy(PROGRAMS / SCRIPT.name, SCRIPT)
    trace = Trace(HOME / "demo.strace", HOME / GATEWAY.name)
    for load in loads:
        prepare(GATEWAY.name, max(load.files, 80 * len(odd)), name)
        if odd:
            record_odd(trace, GATEWAY, load, odd, chance)
        else:
            record_service(trace, GATEWAY, replace(load, calls=int(load.calls * SHARE)), chance)
    (folder / f"{name}.strace.xz").write_bytes(lzma.compress(trace.path.read_bytes(), preset=4 | lzma.PRESET_EXTREME))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, exists=True, path_type=Path))
def main(folder: Path) -> None:
    """Record the lab's gateway into FOLDER: to learn from, healthy under other loads, and compromised."""
    record(folder, "learn", LEARN)
    record(folder, "healthy", FRESH[:2])
    record(folder, "compromised", (AROUND_ODD,), odd=("shell", "sweep"))


if __name__ == "__main__":
    main()
