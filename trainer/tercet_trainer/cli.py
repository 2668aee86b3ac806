"""The `tercet-train` command. Each subcommand imports its libraries itself, so help and errors come at once."""

import importlib.util
import os
import sys
from pathlib import Path

import click

from tercet.errors import TercetError
from tercet_trainer.recipe import built_in, load_recipe

_TRAIN_EXTRA = (
    "tensorflow",
    "keras",
    "sklearn",
    "imblearn",
    "xgboost",
    "optuna",
    "matplotlib",
    "pandas",
    "pooch",
    "pydantic",
    "tqdm",
)
_PATH = click.Path(path_type=Path)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def commands() -> None:
    """Train, judge and export intrusion-detection models."""


@commands.command(short_help="Train and test the models of a recipe.")
@click.argument("recipe")
@click.option("--data", type=_PATH, required=True, help="The dataset: its folder, archive or main file.")
@click.option("--out", type=_PATH, required=True, help="The folder for models, metrics and report.html.")
@click.option("--model", "models", metavar="NAME", multiple=True, help="Only this model of the recipe. Repeatable.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N", help="Makes a run repeatable.")
@click.option("--storage", metavar="URL", help="An Optuna storage, through which several machines share the tuning.")
def run(recipe: str, data: Path, out: Path, models: tuple[str, ...], seed: int, storage: str | None) -> None:
    """Train and test the models of RECIPE: a name from `tercet-train recipes`, or a YAML file."""
    from tercet_trainer import running

    running.run(recipe, data, out, models, seed, storage)


@commands.command()
def recipes() -> None:
    """List the built-in recipes."""
    for name in built_in():
        recipe = load_recipe(name)[1]
        click.echo(f"{name:19}{recipe.get('title', '')}\n{'':19}models: {', '.join(recipe['models'])}")


@commands.command(short_help="Score new flows or traces with a saved model.")
@click.argument("model", metavar="DIR", type=_PATH)
@click.argument("flows", metavar="FLOWS.csv", type=_PATH)
@click.option("--model", "name", metavar="NAME", help="Which model, where DIR is a whole run with several.")
@click.option("-o", "--out", type=_PATH, help="Write the CSV here and not to standard output.")
def predict(model: Path, flows: Path, name: str | None, out: Path | None) -> None:
    """Score a new file with the model that `run` saved in DIR, as CSV: id, predicted, score."""
    from tercet_trainer.predicting import predict_file

    predict_file(model, name, flows, out)


@commands.command(short_help="Tabulate runs with different seeds.")
@click.argument("runs", metavar="DIR...", type=_PATH, nargs=-1, required=True)
def compare(runs: tuple[Path, ...]) -> None:
    """Print the mean and spread of runs that differ in their seed, beside the published figures, as Markdown."""
    from tercet_trainer.report.seeds import markdown

    click.echo(markdown(runs))


@commands.command(short_help="Download a public dataset.")
@click.argument("dataset")
@click.option("-o", "--out", type=_PATH, help="The folder to download into.  [default: data/DATASET]")
@click.option("--url", metavar="URL", help="A mirror: the address of a folder that holds the same files.")
def fetch(dataset: str, out: Path | None, url: str | None) -> None:
    """Show the terms of DATASET (adfa-ld, nsl-kdd or kdd99), download it and verify its checksums."""
    from tercet_trainer.datasets.fetching import fetch_dataset

    fetch_dataset(dataset, out or Path("data", dataset), url)


def main() -> None:
    try:
        for module in _TRAIN_EXTRA:
            if importlib.util.find_spec(module) is None:
                raise TercetError(f'training needs the extra `train` ({module} is missing): pip install ".[train]"')
        commands(prog_name="tercet-train")
    except TercetError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory")


def _fail(message: str) -> None:
    click.echo(f"tercet-train: {' '.join(message.splitlines())}", err=True)
    sys.exit(2)
