"""Small made-up datasets in the real layouts, and ways to run and read the trainer."""

import csv
import json
import subprocess
import sys

import numpy as np
import yaml

from tercet_trainer import running
from tercet_trainer.datasets import kdd

ATTACKS = {"neptune": 19, "satan": 25, "guess_passwd": 10}  # the column in which each stands out


def train(*arguments, **options):
    command = [sys.executable, "-m", "tercet_trainer", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def write_recipe(folder, **settings):
    path = folder / "mine.yaml"
    path.write_text(yaml.safe_dump(settings, sort_keys=False))
    return str(path)


def run(folder, data, /, *models, seed=0, storage=None, **settings):
    """Run a recipe of these settings into `folder/out`, and return the metrics by name."""
    folder.mkdir(exist_ok=True)
    results = running.run(write_recipe(folder, **settings), data, folder / "out", models, seed, storage)
    return {result["name"]: result for result in results}


def predictions(folder):
    with (folder / "predictions.csv").open() as file:
        return list(csv.DictReader(file))


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def kdd_rows(count, seed, attacks=ATTACKS):
    random = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        label = "normal" if random.random() < 0.6 else str(random.choice(list(attacks)))
        row = [f"{value:.2f}" for value in random.random(len(kdd.LAYOUT.columns))]
        row[1:4] = "tcp", str(random.choice(["http", "smtp"])), "SF"
        if label != "normal":
            row[attacks[label]] = str(random.integers(2000, 3000))
        rows.append([*row, label])
    return rows


def write_rows(path, rows, **dialect):
    with path.open("w", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def write_kdd(folder):
    """The test file adds an attack type that training lacks."""
    folder.mkdir(exist_ok=True)
    write_rows(folder / "KDDTrain+.txt", kdd_rows(600, 1))
    write_rows(folder / "KDDTest+.txt", kdd_rows(300, 2, ATTACKS | {"mscan": 30}))
    return folder


FLOWS = {
    "dataset": "nsl-kdd",
    "tasks": {"binary": {"test": "published"}},
    "prepare": [{"step": "encode"}, {"step": "scale", "method": "log"}],
}
