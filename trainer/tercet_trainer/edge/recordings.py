"""A bundle from a user's own recordings: a folder `normal`, and one folder for each family of attack."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from tercet.sequences import read_sequences

from tercet.arrays import Bytes, Ints
from tercet.errors import TercetError
from tercet_trainer.edge.judging import train_bundles
from tercet_trainer.edge.samples import Sample, windows_of
from tercet_trainer.edge.training import BundleRecipe, Corpus
from tercet_trainer.evaluation import Result
from tercet_trainer.job import Job
from tercet_trainer.settings import parse

NORMAL = "normal"
FEWEST_RECORDINGS = 3  # of each class: one each to train, to set the threshold, and to test
MOST_NORMAL_WINDOWS = 20_000
_ATTACK_SHARE = 0.05  # attack windows are repeated until they are at least this share of the normal ones


def run(job: Job) -> Iterator[Result]:
    recipe = parse(TypeAdapter(BundleRecipe), job.recipe, job.name)
    chance = np.random.default_rng(job.seed)
    folders = _class_folders(job.data)
    training: list[Sample] = []
    validation: list[Sample] = []
    groups = {}
    for label, folder in enumerate(folders):
        samples = _recordings(folder, label)
        samples = [samples[index] for index in chance.permutation(len(samples))]
        held = max(1, len(samples) // 5)
        groups[folder.name] = samples[:held]
        validation += samples[held : 2 * held]
        training += samples[2 * held :]
    description = {
        "data": "the user's recordings; the lab's healthy tuning programs; imitations of healthy programs",
        "trained_on": f"{len(training)} recordings",
        "threshold_from": f"{len(validation)} others",
        "reported_on": f"{len(validation)} others again",
    }
    classes = [folder.name for folder in folders]
    corpus = Corpus(classes, *_training_windows(recipe, training, chance), validation, description)
    return train_bundles(job, recipe, corpus, [sample for group in groups.values() for sample in group], groups)


def _class_folders(data: Path) -> list[Path]:
    folders = sorted(path for path in data.glob("*") if path.is_dir() and not path.name.startswith((".", "__MACOSX")))
    normal = [folder for folder in folders if folder.name.lower() == NORMAL]
    if len(normal) != 1:
        raise TercetError(f"{data}: expected a folder with one subfolder `{NORMAL}` and one for each family of attack")
    if folders == normal:
        raise TercetError(
            f"{data}: no folder of attack recordings beside `{NORMAL}`; "
            "from healthy recordings alone, `tercet learn` makes a baseline"
        )
    return normal + [folder for folder in folders if folder not in normal]


def _recordings(folder: Path, label: int) -> list[Sample]:
    """One sample a file. A copy of a recording is left out, or it could be trained and tested on."""
    tasks = defaultdict(list)
    for sequence in read_sequences([str(folder)]):
        tasks[str(Path(sequence.path).relative_to(folder.parent))].append(sequence.tokens)
    distinct = {tuple(map(bytes, tasks[path])): Sample(path, label, tasks[path]) for path in sorted(tasks)}
    if len(distinct) < FEWEST_RECORDINGS:
        raise TercetError(
            f"{folder}: {len(distinct)} different recordings; at least {FEWEST_RECORDINGS} are needed, "
            "to train, to set the threshold and to test"
        )
    return list(distinct.values())


def _training_windows(
    recipe: BundleRecipe, samples: Sequence[Sample], chance: np.random.Generator
) -> tuple[Bytes, Ints]:
    """Most of an attack recording is ordinary work. Only its windows that are richest in new trigrams are attacks."""
    normal = [sample for sample in samples if sample.label == 0]
    known = np.zeros(1 << 24, np.bool_)
    for sample in normal:
        for task in sample.tasks:
            known[_trigrams(np.pad(task, (3, 0)))] = True
    healthy = np.unique(windows_of(normal, recipe.window, recipe.stride).tokens, axis=0)
    healthy = chance.permutation(healthy)[:MOST_NORMAL_WINDOWS]
    suspects, labels = [], []
    for sample in samples:
        if sample.label:
            windows = windows_of([sample], recipe.window, recipe.stride).tokens
            novelty = np.array([np.count_nonzero(~known[_trigrams(window)]) for window in windows])
            if not novelty.any():
                raise TercetError(f"{sample.id}: every trigram of this attack recording is also in the normal ones")
            suspects.append(windows[2 * novelty >= novelty.max()])
            labels += [sample.label] * len(suspects[-1])
    repeats = int(_ATTACK_SHARE * len(healthy)) // len(labels) + 1
    return np.concatenate([healthy, *suspects * repeats]), np.array([0] * len(healthy) + labels * repeats)


def _trigrams(tokens: Bytes) -> Ints:
    wide = tokens.astype(np.int64)
    return wide[:-2] << 16 | wide[1:-1] << 8 | wide[2:]
