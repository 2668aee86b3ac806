"""One call of `tercet-train run`, as the code behind a recipe sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    name: str  # the recipe's
    recipe: Mapping[str, Any]  # its YAML
    data: Path
    out: Path  # exists already
    models: tuple[str, ...]  # those asked for among the recipe's `models`, in the recipe's order
    seed: int
    storage: str | None = None  # an Optuna storage URL
