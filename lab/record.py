"""Record the lab: `python -m lab.record FOLDER`."""

import csv
import random
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import click

from lab.catalog import CATALOG, MONTH, Program
from lab.loads import AROUND_ODD, FRESH, LEARN, ODD_KINDS, Load
from lab.runs import record_job, record_odd, record_service
from lab.tracer import Trace, prepare

ODD_REPEATS = 3


@dataclass(frozen=True)
class Recording:
    """A row of index.tsv. `begin` and `end` are the epoch times of an odd run's moment out of character."""

    file: str
    program: str
    split: str
    role: str
    load: str
    kind: str
    calls: int
    begin: str = ""
    end: str = ""


def record_program(folder: Path, program: Program, scale: float) -> Iterator[Recording]:
    for role, loads in (("learn", LEARN), ("fresh", FRESH)):
        for load in loads:
            name = f"{program.name}.{role}.{load.name}.strace"
            trace = Trace(folder / name, prepare(program.name, load.files, name))
            sized = replace(
                load, calls=int(load.calls * program.volume * scale), seconds=load.seconds * min(max(scale, 0.1), 1)
            )
            if program.client:
                record_service(trace, program, sized, random.Random(name))
            else:
                record_job(trace, program.command, sized, random.Random(name))
            yield Recording(name, program.name, program.split, role, load.name, "healthy", trace.calls())
    for kind in ODD_KINDS if program.odd else ():
        for repeat in range(ODD_REPEATS if scale >= 1 else 1):
            name = f"{program.name}.odd.{kind}-{repeat}.strace"
            trace = Trace(folder / name, prepare(program.name, (40, 80, 200)[repeat], name))
            begin, end = record_odd(trace, program, AROUND_ODD, [kind], random.Random(name))
            times = f"{begin:.6f}", f"{end:.6f}"
            yield Recording(name, program.name, program.split, "odd", AROUND_ODD.name, kind, trace.calls(), *times)


def record_month(folder: Path) -> Iterator[Recording]:
    for program, load, command, runs in MONTH:
        for repeat in range(runs):
            name = f"{program}.month.{load}-{repeat}.strace"
            chance = random.Random(name)
            once = Load(load, calls=0, files=chance.randrange(10, 120))
            trace = Trace(folder / name, prepare(program, once.files, name))
            record_job(trace, command, once, chance)
            yield Recording(name, program, "heldout", "month", load, "healthy", trace.calls())


def update_index(path: Path, recording: Recording) -> None:
    rows = {row["file"]: row for row in read_index(path)} if path.exists() else {}
    rows[recording.file] = asdict(recording)
    with path.open("w", newline="") as index:
        columns = [field.name for field in fields(Recording)]
        writer = csv.DictWriter(index, columns, delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows.values())


def read_index(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as index:
        return list(csv.DictReader(index, delimiter="\t"))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice([*(program.name for program in CATALOG), "month"]))
@click.option("--scale", default=1.0, help="Record this multiple of the usual number of calls.")
def main(folder: Path, only: tuple[str, ...], scale: float) -> None:
    """Record real programs under strace, on loopback, into FOLDER, and list the recordings in FOLDER/index.tsv."""
    folder.mkdir(parents=True, exist_ok=True)
    parts = {program.name: record_program(folder, program, scale) for program in CATALOG}
    parts["month"] = record_month(folder)
    for name in only or parts:
        for recording in parts[name]:
            update_index(folder / "index.tsv", recording)
            click.echo(f"{recording.file}: {recording.calls:,} calls", err=True)


if __name__ == "__main__":
    main()
