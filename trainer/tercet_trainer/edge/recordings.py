"""A bundle from a user's own recordings: a folder `normal`, and one folder for each family of attack."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from sklearn.neighbors import NearestNeighbors

from tercet.arrays import Bytes, Floats, Ints
from tercet.errors import TercetError
from tercet.sequences import read_sequences
from tercet.windows.vectors import Vectorizer
from tercet_trainer.edge.grams import choose_grams
from tercet_trainer.edge.judging import train_bundles
from tercet_trainer.edge.samples import Sample, lab_samples, windows_of
from tercet_trainer.edge.training import BundleRecipe, Corpus
from tercet_trainer.evaluation import Result
from tercet_trainer.job import Job
from tercet_trainer.settings import parse

NORMAL = "normal"
FEWEST_RECORDINGS = 3  # of each class: one each to train, to set the threshold, and to test
MOST_NORMAL_WINDOWS = 20_000
_SAME = 1e-3  # a distance that is only rounding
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
    """Most of an attack recording is ordinary work. Only its windows farthest from any healthy one are attacks."""

    def windows(some: Sequence[Sample]) -> Bytes:
        return np.unique(windows_of(some, recipe.window, recipe.stride).tokens, axis=0)

    normal = chance.permutation(windows([sample for sample in samples if sample.label == 0]))[:MOST_NORMAL_WINDOWS]
    healthy = np.concatenate((normal, windows(lab_samples())))
    attacks = {sample: windows([sample]) for sample in samples if sample.label}
    features = recipe.features(
        choose_grams((np.concatenate(list(attacks.values())), healthy), recipe.folds, recipe.columns)
    )
    vectorizer = Vectorizer(features.split_grams(), recipe.folds, recipe.window, recipe.parts)

    def vectors(some: Bytes) -> Floats:
        return np.asarray(np.log1p(vectorizer.counts(some).sum(axis=1, dtype=np.float32)))

    nearest = NearestNeighbors(n_neighbors=1, metric="sqeuclidean").fit(vectors(healthy))
    suspects, labels = [], []
    for sample, candidates in attacks.items():
        distances = nearest.kneighbors(vectors(candidates))[0].ravel()
        if distances.max() < _SAME:
            raise TercetError(f"{sample.id}: every window of this attack recording is also in a healthy one")
        suspects.append(candidates[distances >= distances.max() / 2])
        labels += [sample.label] * len(suspects[-1])
    repeats = int(_ATTACK_SHARE * len(normal)) // len(labels) + 1
    return np.concatenate([normal, *suspects * repeats]), np.array([0] * len(normal) + labels * repeats)
