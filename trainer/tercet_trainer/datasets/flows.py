"""Labelled flow files gathered into one dataset, in little more memory than their numbers take."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from tercet.arrays import Ints
from tercet.errors import TercetError
from tercet_trainer.datasets.labelled import Dataset
from tercet_trainer.datasets.tables import LABEL, Layout, read_table
from tercet_trainer.progress import bar, say


def load_flows(
    files: Sequence[Path],
    layout: Layout,
    families: Mapping[str, str],
    *,
    other_family: Callable[[str], str] = str,
    test_file: Path | None = None,
    drop_incomplete: bool = False,
) -> Dataset:
    """`families` gives the spelling and order of the known labels, normal first. Other labels are attacks too."""
    files = [*files, test_file] if test_file else files
    spelling = {name.casefold(): name for name in families}
    numbers = bytearray()  # grows in place, where joining a list of arrays would need the memory twice
    parts: dict[str, list[Any]] = defaultdict(list)
    ends = []
    dropped = 0
    with bar("reading", None, " flows") as progress:
        for path in files:
            for chunk in read_table(path, layout, labelled=True):
                progress.update(len(chunk))
                chunk[LABEL] = _spelled(path, chunk[LABEL], spelling)
                if drop_incomplete:
                    dropped += len(chunk) - len(chunk := chunk.dropna())
                with np.errstate(over="ignore"):
                    numbers += chunk[layout.numeric].to_numpy(np.float32).tobytes()
                for column in (*layout.text, LABEL):
                    parts[column].append(chunk[column].array)
                parts["line"].append(chunk.index.to_numpy(np.uint32))
                parts["fingerprint"].append(pd.util.hash_pandas_object(chunk, index=False).to_numpy())
            ends.append(sum(map(len, parts["line"])))
    if not numbers:
        raise TercetError(f"{files[0]}: holds no complete flow")
    if dropped:
        say(f"left out {dropped:,} flows with missing values")
    matrix = np.frombuffer(numbers, np.float32).reshape(-1, len(layout.numeric))
    samples = pd.DataFrame(matrix, columns=layout.numeric, copy=False)
    for column in layout.text:
        samples[column] = union_categoricals(parts[column])
    labels = union_categoricals(parts[LABEL]).remove_unused_categories()
    known = [name for at, name in enumerate(families) if at == 0 or name in labels.categories]
    names = (*known, *sorted(set(labels.categories) - set(known)))
    lines = np.concatenate(parts["line"])

    def ids(rows: Ints) -> NDArray[Any]:
        stems = np.array([path.name for path in files], object)[np.searchsorted(ends, rows, side="right")]
        return np.array([f"{stem}:{line}" for stem, line in zip(stems, lines[rows].tolist(), strict=True)], object)

    return Dataset(
        samples,
        labels.set_categories(names).codes.astype(np.int64),
        names,
        {name: families.get(name) or other_family(name) for name in names},
        np.concatenate(parts["fingerprint"]),
        ids,
        np.arange(len(samples)) >= ends[-2 if test_file else -1],
    )


def _spelled(path: Path, labels: pd.Series, spelling: dict[str, str]) -> pd.Series:
    """`Normal`, `normal` and KDD Cup 99's `normal.` are one label. `spelling` learns the new ones."""
    for line in labels.index[labels == ""][:1]:
        raise TercetError(f"{path}:{line}: the label is empty")
    bare = {label: label.removesuffix(".") for label in labels.cat.categories}
    spelled = {label: spelling.setdefault(name.casefold(), name) for label, name in bare.items()}
    return labels.map(spelled).astype("str").astype("category")
