"""The `tercet` command. Each subcommand is a module, imported only when it is asked for, so that start-up is quick."""

import gc
import importlib
import os
import signal
import sys
import traceback
from typing import NoReturn

import click

from tercet.errors import TercetError
from tercet.printable import printable

COMMANDS = (
    *("scan", "learn", "events", "baseline", "demo"),
    *("run", "status", "accept", "doctor", "install", "uninstall", "record", "audit-rules"),
)
ERROR = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"tercet.cli.{cmd_name.replace('-', '_')}").command
        gc.freeze()  # what was imported stays, so the collector need not look at it again
        gc.set_threshold(20_000)
        return command

    def invoke(self, ctx: click.Context) -> None:
        """Click would end these with status 1, which for `scan` means that there were alerts."""
        try:
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            _die_of(signal.SIGPIPE)
        except KeyboardInterrupt:
            _die_of(signal.SIGINT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tercet")
def tercet() -> None:
    """Watch system calls, and tell syslog when a program acts compromised."""


def say(message: str) -> None:
    """One line for a person, on standard error."""
    click.echo(f"tercet: {printable(message)}", err=True)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread for each core, and use none
    try:
        tercet(prog_name="tercet")
    except (TercetError, OSError) as error:
        say(str(error))
        sys.exit(ERROR)
    except Exception:
        traceback.print_exc()
        sys.exit(ERROR)


def _die_of(number: signal.Signals) -> NoReturn:
    """End as a program without a handler would, so that the shell knows why."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)
