"""Measure the whole agent, with default settings: `python -m lab.evaluate LAB --shared FOLDER`."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from lab import month, public
from lab.judging import Row, batches, judge, learned
from lab.record import read_index
from tercet.alerts.incidents import Incident
from tercet.batch import PID_MASK, SECOND, join
from tercet.detectors.baseline.profiles import Baseline
from tercet.detectors.classifier import Classifier, load_classifier

WITHIN_CALLS = 256
PARTS = ("healthy", "odd", "month", "plaid", "adfa")


@dataclass
class Lab:
    folder: Path
    rows: list[Row]
    classifier: Classifier | None

    def paths(self, program: str, role: str, load: str = "") -> list[Path]:
        chosen = (row for row in self.rows if (row["program"], row["role"]) == (program, role))
        return [self.folder / row["file"] for row in chosen if load in ("", row["load"])]

    def programs(self, split: str, role: str) -> list[str]:
        return list(dict.fromkeys(row["program"] for row in self.rows if (row["split"], row["role"]) == (split, role)))


def false_alarms(lab: Lab, split: str, learn_from: str | None) -> str:
    """`learn_from` is one load, "" for all, or None for no baseline."""
    calls, alerts = 0, Counter[str]()
    for program in lab.programs(split, "fresh"):
        baseline = None if learn_from is None else learned(lab.paths(program, "learn", learn_from))
        for path in lab.paths(program, "fresh") + (lab.paths(program, "learn") if baseline is None else []):
            incidents, pipeline = judge(batches([path]), lab.classifier, deepcopy(baseline))
            calls += pipeline.progress.tracker.position
            alerts.update(f"{program}/{incident.best.rule}" for incident in incidents)
    return f"{alerts.total()} alerts in {calls:,} calls {dict(alerts) or ''}"


def odd_runs(lab: Lab, split: str) -> Iterator[tuple[str, int | None, int]]:
    """For each run: its kind, the calls from the odd moment's beginning to the alert if any, and its alerts."""
    for program in lab.programs(split, "odd"):
        baseline = learned(lab.paths(program, "learn"))
        for row in lab.rows:
            if (row["program"], row["role"]) == (program, "odd"):
                yield row["kind"], *_delay(lab, row, deepcopy(baseline))


def _delay(lab: Lab, row: Row, baseline: Baseline) -> tuple[int | None, int]:
    whole = join(list(batches([lab.folder / row["file"]])))
    assert whole.time is not None
    begin = int(np.argmax(whole.time >= float(row["begin"]) * SECOND))
    incidents, _ = judge([whole], lab.classifier, baseline)

    def calls_until(incident: Incident) -> int:
        found = incident.first
        own = np.isin(whole.task[begin : found.position] & PID_MASK, (found.thread or found.process.pid,))
        return int(own.sum())

    delays = [calls_until(incident) for incident in incidents if incident.first.position > begin]
    return min(delays, default=None), len(incidents)


def detection(lab: Lab, split: str) -> str:
    runs = list(odd_runs(lab, split))
    missed = Counter(kind for kind, delay, _ in runs if delay is None)
    late = Counter(kind for kind, delay, _ in runs if delay is not None and delay > WITHIN_CALLS)
    caught = len(runs) - missed.total() - late.total()
    alerts = sum(count for *_, count in runs)
    rest = f"late {dict(late)}, missed {dict(missed)}"
    return f"{caught} of {len(runs)} within {WITHIN_CALLS} calls, with {alerts} alerts; {rest}"


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--shared", type=click.Path(path_type=Path), default="../shared", help="Where data/ has the public sets.")
@click.option("--only", multiple=True, type=click.Choice(PARTS))
@click.option("--split", "splits", multiple=True, default=("tuning", "heldout"), help="Which programs of the lab.")
def main(folder: Path, shared: Path, only: tuple[str, ...], splits: tuple[str, ...]) -> None:
    """Report false alarms and detection on the recordings in FOLDER, and on PLAID and ADFA-LD."""
    lab, parts = Lab(folder, read_index(folder / "index.tsv"), load_classifier("default")), only or PARTS
    for split in splits:
        if "healthy" in parts:
            click.echo(f"{split}, no baseline: {false_alarms(lab, split, None)}")
            click.echo(f"{split}, fresh loads, learned from four loads: {false_alarms(lab, split, '')}")
            click.echo(f"{split}, fresh loads, learned from one load: {false_alarms(lab, split, 'ordinary')}")
        if "odd" in parts:
            click.echo(f"{split}, out of character: {detection(lab, split)}")
    if "month" in parts:
        click.echo(f"a month: {month.report(folder, lab.rows, lab.classifier)}")
    if "plaid" in parts:
        click.echo(f"PLAID: {public.plaid(shared / 'data/plaid/PLAID.tar.xz')}")
    if "adfa" in parts:
        click.echo(f"ADFA-LD: {public.adfa(shared / 'data/adfa-ld/ADFA-LD.zip')}")


if __name__ == "__main__":
    main()
