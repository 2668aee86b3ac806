"""Scoring new files with a saved model."""

import contextlib
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tercet.errors import TercetError
from tercet.sequences import read_sequences
from tercet_trainer.datasets.catalog import DATASETS, trace_samples
from tercet_trainer.datasets.tables import Layout, read_table
from tercet_trainer.evaluation import as_text, attack_score
from tercet_trainer.models.trained import MANIFEST, Model, Saved
from tercet_trainer.preparation.columns import Encode
from tercet_trainer.progress import bar, say
from tercet_trainer.recipe import unknown

Part = tuple[NDArray[Any], pd.DataFrame]  # ids and samples

_TRACES_AT_ONCE = 2048


def predict_file(folder: Path, name: str | None, path: Path, out: Path | None) -> None:
    """Write `id,predicted,score` for each sample, in order. A flow's id counts the file's records from 1."""
    saved = Saved.load(_model_folder(folder, name))
    if saved.dataset not in DATASETS:
        raise TercetError(f"{folder}: {unknown('dataset', saved.dataset, DATASETS)}")
    if out is not None and out.exists() and out.samefile(path):
        raise TercetError(f"{out}: the output would overwrite the input")
    layout = DATASETS[saved.dataset].layout
    classes = as_text(saved.classes)
    scored = attacks = 0
    with _opened(out) as stream, bar("scoring", None, " samples") as progress:
        for ids, samples in _traces(path) if layout is None else _flows(path, layout, saved.model):
            probabilities = saved.model.probabilities(samples, np.arange(len(samples)))
            predicted = probabilities.argmax(axis=1)
            answers = pd.DataFrame({"id": ids, "predicted": classes[predicted], "score": attack_score(probabilities)})
            answers.to_csv(stream, index=False, header=not scored)
            scored += len(ids)
            attacks += int(np.count_nonzero(predicted))
            progress.update(len(ids))
        if not scored:
            stream.write("id,predicted,score\n")
    say(f"{scored:,} scored, {attacks:,} of them attacks")


def _model_folder(folder: Path, name: str | None) -> Path:
    if name is None and (folder / MANIFEST).is_file():
        return folder
    models = sorted(path.parent.name for path in folder.glob(f"*/{MANIFEST}"))
    if not models:
        raise TercetError(f"{folder}: holds no model that `tercet-train run` saved (no {MANIFEST})")
    if name is None and "best" in models:
        return folder / "best"
    if name is None and len(models) > 1:
        raise TercetError(f"{folder}: holds several models: choose with --model among {', '.join(models)}")
    if name is not None and name not in models:
        raise TercetError(f"{folder}: {unknown('model', name, models)}")
    return folder / (name or models[0])


@contextlib.contextmanager
def _opened(out: Path | None) -> Iterator[TextIO]:
    """A file is replaced only once the whole input has been scored."""
    if out is None:
        yield sys.stdout
        return
    if not out.parent.is_dir():
        raise TercetError(f"{out.parent}: no such folder")
    direct = out.is_symlink() or (out.exists() and not out.is_file())
    partial = out if direct else out.with_name(f".{out.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        if not direct:
            partial.replace(out)
    finally:
        if not direct:
            partial.unlink(missing_ok=True)


def _flows(path: Path, layout: Layout, model: Model) -> Iterator[Part]:
    """A category that training never saw is scored, but named, since it may be a typing error."""
    known = next(step.categories for step in model.prepare if isinstance(step, Encode))
    unseen: dict[str, str] = {}
    count = incomplete = 0
    for samples in read_table(path, layout, labelled=False):
        yield np.arange(len(samples)) + count + 1, samples
        count += len(samples)
        incomplete += int(samples.isna().any(axis=1).sum())
        for column, categories in known.items():
            new = samples[column][~samples[column].str.casefold().isin(categories)]
            for line, value in new.head(1).items():
                unseen.setdefault(column, f"{path}:{line}: column {column!r}: training never saw {value[:40]!r}")
    for remark in unseen.values():
        say(f"{remark}; such values are scored as an unknown category")
    if incomplete:
        say(f"{path}: {incomplete:,} flows have missing values, which were filled in as in training")


def _traces(path: Path) -> Iterator[Part]:
    sequences = iter(read_sequences([str(path)]))
    while part := list(itertools.islice(sequences, _TRACES_AT_ONCE)):
        ids = [f"{each.path}:{each.pid}" if each.pid else each.path for each in part]
        yield as_text(ids), trace_samples(each.calls for each in part)
