"""Mean and spread over runs that differ in their seed."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tercet.errors import TercetError
from tercet_trainer.report.results import Metrics, lookup, read_results

_COLUMNS = (  # heading, entry of the metrics, decimals
    ("Published", "published.accuracy", 3),
    ("Accuracy", "accuracy", 3),
    ("Always normal", "always_normal", 3),
    ("Precision", "precision", 3),
    ("Recall", "recall", 3),
    ("F1", "f1", 3),
    ("AUC", "auc", 3),
    ("Training s", "cost.training_seconds", 0),
    ("Latency µs", "cost.microseconds", 1),
    ("Parameters", "cost.parameters", 0),
)


def markdown(runs: Sequence[Path]) -> str:
    """One table a recipe. The spread is the sample standard deviation."""
    recipes: dict[str, dict[str, dict[int, Metrics]]] = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        if not (results := read_results(run)):
            raise TercetError(f"{run}: holds no results of `tercet-train run`")
        for result in results:
            recipes[result["recipe"]][result["name"]][result["seed"]] = result
    tables = []
    for recipe, models in recipes.items():
        rows = [[recipe, "Seeds", *(heading for heading, _, _ in _COLUMNS)], ["---"] * (len(_COLUMNS) + 2)]
        for name, seeds in models.items():
            cells = (_cell([lookup(result, key) for result in seeds.values()], digits) for _, key, digits in _COLUMNS)
            rows.append([name, str(len(seeds)), *cells])
        tables.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join(tables)


def _cell(values: Sequence[float | None], digits: int) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return ""
    mean = f"{statistics.mean(known):,.{digits}f}"
    return mean if len(set(known)) == 1 else f"{mean} ± {statistics.stdev(known):,.{digits}f}"
