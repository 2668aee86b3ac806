"""How quiet and how fast the shipped bundles are on programs they never saw: `python -m lab.classifiers FOLDER`."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np

from lab.record import read_index
from tercet.arrays import Bytes
from tercet.detectors.bundle import SHIPPED_NAMES, locate, read_bundle
from tercet.detectors.classifier import Classifier
from tercet.sequences import read_sequences
from tercet.windows.sliding import cut


def report(title: str, tasks: Iterable[Bytes], classifiers: list[Classifier]) -> None:
    """Print a line for each classifier. Tasks that make the very same calls are scored once and counted each time."""
    copies = Counter(map(bytes, tasks))
    calls = sum(len(task) * count for task, count in copies.items())
    for classifier in classifiers:
        cuts = [cut(np.frombuffer(task, np.uint8), classifier.size, classifier.stride) for task in copies]
        windows = np.concatenate(cuts)
        started = time.process_time()
        scores, _ = classifier.score(windows)
        nanoseconds = (time.process_time() - started) * 1e9 / sum(map(len, copies))
        worst = np.maximum.reduceat(scores, np.cumsum([0, *map(len, cuts[:-1])]))
        alerts = np.dot(worst >= classifier.threshold, list(copies.values()))
        row = (title, classifier.name, calls, copies.total(), alerts, f"{worst.max():.3f}", f"{nanoseconds:.1f}")
        click.echo("\t".join(map(str, row)))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, exists=True, path_type=Path))
@click.option("--plaid", type=click.Path(exists=True), help="Also score the PLAID archive.")
@click.option("--model", "models", multiple=True, default=SHIPPED_NAMES)
def main(folder: Path, plaid: str | None, models: tuple[str, ...]) -> None:
    """Count the tasks that alert among the held-out recordings in FOLDER."""
    classifiers = [Classifier(read_bundle(locate(model))) for model in models]
    click.echo("data\tmodel\tcalls\ttasks\talerts\thighest score\tns a call")
    paths = defaultdict(list)
    for row in read_index(folder / "index.tsv"):
        if row["role"] == "odd":
            paths["out of character"].append(str(folder / row["file"]))
        elif row["split"] == "heldout":
            paths["held out, healthy"].append(str(folder / row["file"]))
    for title in paths:
        report(title, (sequence.tokens for sequence in read_sequences(paths[title])), classifiers)
    tasks = defaultdict(list)
    for sequence in read_sequences([plaid] if plaid else []):
        tasks["PLAID, attacks" if "PLAID/attack/" in sequence.path else "PLAID, benign"].append(sequence.tokens)
    for title in tasks:
        report(title, tasks[title], classifiers)


if __name__ == "__main__":
    main()
