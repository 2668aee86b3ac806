"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tercet.daemon import DEFAULT_CONFIG

Command = TypeVar("Command", bound=Callable[..., Any])

config_option = click.option(
    "-c",
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    default=DEFAULT_CONFIG,
    show_default=True,
    help="The configuration file.",
)
output_option = click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="File to write."
)


def input_options(command: Command) -> Command:
    """Gives the command `paths`, `format` and `arch`."""
    command = click.option("--arch", metavar="ARCH", help="Whose call numbers a trace holds.  [default: i386]")(command)
    formats = click.Choice(["adfa", "strace", "audit"])
    command = click.option("--format", type=formats, help="Recognised unless given.")(command)
    return click.argument("paths", metavar="PATH...", nargs=-1, required=True)(command)
