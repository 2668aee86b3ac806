"""Reading back what runs wrote."""

import json
from pathlib import Path
from typing import Any

from tercet.errors import TercetError

FORMAT = 1  # of metrics.json

Metrics = dict[str, Any]


def read_results(out: Path) -> list[Metrics]:
    """The metrics of every model in a run's folder, in the order in which they were written."""
    results = []
    for path in sorted(out.glob("*/metrics.json"), key=lambda path: path.stat().st_mtime_ns):
        try:
            metrics = json.loads(path.read_bytes())
        except ValueError as error:
            raise TercetError(f"{path}: damaged: {error}") from None
        if isinstance(metrics, dict) and metrics.get("format") == FORMAT:
            results.append(metrics | {"name": path.parent.name})
    return results


def lookup(metrics: Metrics, dotted: str) -> Any:
    """A nested entry such as `binary.recall`, or None."""
    value: Any = metrics
    for key in dotted.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
