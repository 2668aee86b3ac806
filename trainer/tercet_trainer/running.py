"""Runs a recipe and writes what it yields."""

import importlib
import importlib.util
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tercet.errors import TercetError
from tercet_trainer.job import Job
from tercet_trainer.progress import say
from tercet_trainer.recipe import load_recipe, unknown

if TYPE_CHECKING:
    from tercet_trainer.evaluation import Result

Engine = Callable[[Job], Iterable["Result"]]


def run(
    recipe: str, data: Path, out: Path, models: Sequence[str] = (), seed: int = 0, storage: str | None = None
) -> list[dict[str, Any]]:
    """Train and judge the recipe's models, or those named, and return their metrics."""
    name, settings = load_recipe(recipe)
    offered = [str(model) for model in settings["models"]]
    asked = {model.lower() for model in models}
    for model in sorted(asked - {model.lower() for model in offered}):
        raise TercetError(f"{name}: {unknown('model', model, offered)}")
    if not data.exists():
        raise TercetError(f"{data}: no such file or folder")
    # These take seconds to load, which a mistyped command should not wait for.
    from tercet_trainer.evaluation import write_result
    from tercet_trainer.report.page import write_report

    engine = _engine(name, settings.get("engine"))
    out.mkdir(parents=True, exist_ok=True)
    chosen = tuple(model for model in offered if not asked or model.lower() in asked)
    measured = []
    try:
        for result in engine(Job(name, settings, data, out, chosen, seed, storage)):
            metrics = write_result(out, result, name, seed)
            measured.append(metrics)
            say(
                f"{result.name}: accuracy {metrics['accuracy']:.4f} (always normal {metrics['always_normal']:.4f}), "
                f"F1 {metrics['f1']:.4f}"
            )
    finally:
        if measured:
            say(f"report: {write_report(out, name, settings)}")
    return measured


def _engine(recipe: str, name: object) -> Engine:
    """A recipe combines the shared parts, unless it names a module of `edge`, which trains the agent's bundles."""
    module = "tercet_trainer.experiment"
    if name is not None:
        package, _, leaf = str(name).partition(".")
        module = f"tercet_trainer.edge.{leaf}"
        if package != "edge" or not leaf.isidentifier() or importlib.util.find_spec(module) is None:
            raise TercetError(f"{recipe}: unknown engine {name!r}")
    engine: Engine | None = getattr(importlib.import_module(module), "run", None)
    if engine is None:
        raise TercetError(f"{recipe}: unknown engine {name!r}")
    return engine
