"""How quiet and how fast the shipped bundles are on programs they never saw: `python -m lab.classifiers FOLDER`."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np

from lab import survey
from lab.record import read_index
from tercet.detectors.bundle import SHIPPED_NAMES, locate, read_bundle
from tercet.detectors.classifier import Classifier
from tercet.sequences import read_sequences
from tercet.windows.sliding import cut

STRETCHES = 200_000


def report(title: str, tasks: Iterable[bytes], classifiers: list[Classifier]) -> None:
    """Print a line for each classifier. Tasks that make the very same calls are scored once and counted each time."""
    copies = Counter(tasks)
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


def stretches(tasks: Iterable[bytes]) -> Iterator[bytes]:
    """What the agent sees of a task that it meets halfway, that falls idle, or whose log breaks off."""
    chance = random.Random(0)
    for task in chance.choices(sorted({task for task in tasks if len(task) >= 64}), k=STRETCHES):
        length = min(round(2 ** chance.uniform(6, 9)), len(task))
        start = chance.randint(0, len(task) - length)
        yield task[start : start + length]


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, exists=True, path_type=Path))
@click.option("--plaid", type=click.Path(exists=True), help="Also score the PLAID archive.")
@click.option("--model", "models", multiple=True, default=SHIPPED_NAMES)
def main(folder: Path, plaid: str | None, models: tuple[str, ...]) -> None:
    """Count the tasks that alert among the held-out recordings and the survey in FOLDER."""
    classifiers = [Classifier(read_bundle(locate(model))) for model in models]
    paths = defaultdict(list, survey=[folder / survey.FOLDER])
    for row in read_index(folder / "index.tsv"):
        if row["role"] == "odd" or row["split"] == "heldout":
            paths["out of character" if row["role"] == "odd" else "held out"].append(folder / row["file"])
    tasks = defaultdict(list)
    for title in paths:
        tasks[title] = [bytes(sequence.tokens) for sequence in read_sequences(paths[title])]
    tasks["stretches of held out and survey"] = list(stretches(tasks["held out"] + tasks["survey"]))
    for sequence in read_sequences([plaid] if plaid else []):
        tasks["PLAID, attacks" if "PLAID/attack/" in sequence.path else "PLAID, benign"].append(bytes(sequence.tokens))
    click.echo("data\tmodel\tcalls\ttasks\talerts\thighest score\tns a call")
    for title in tasks:
        report(title, tasks[title], classifiers)


if __name__ == "__main__":
    main()
