"""`tercet run`"""

import os
import sys
from pathlib import Path

import click

from tercet.alerts.ecs import Record
from tercet.cli import ERROR, say
from tercet.cli.options import config_option
from tercet.daemon.config import load_config
from tercet.daemon.loop import Daemon
from tercet.daemon.sources import Replay
from tercet.errors import TercetError
from tercet.sources.formats import Reading


@click.command("run")
@config_option
@click.option("--replay", metavar="PATH", help="Read these recordings in place of the config's sources, then exit.")
@click.option("--rate", type=click.FloatRange(0, 1e12, True), metavar="CALLS_PER_SECOND", help="Of the replay.")
@click.option("--arch", metavar="ARCH", help="Whose call numbers a replayed trace holds.  [default: i386]")
def command(config_path: Path, replay: str | None, rate: float | None, arch: str | None) -> None:
    """Run the daemon in the foreground. SIGHUP reloads the config and the model; SIGTERM stops it."""
    if replay is None and (rate or arch):
        raise click.UsageError("--rate and --arch go with --replay")
    config = load_config(config_path)
    if replay is None and not config.sources:
        raise TercetError(f"{config_path} names no source: add `sources`, or give --replay")
    errors: list[str] = []
    reading = Reading(None, arch, errors.append)
    # Under systemd the journal gets each record from the outputs already.
    echo = _echo if "JOURNAL_STREAM" not in os.environ or sys.stderr.isatty() else lambda _: None
    delivered = Daemon(config, None if replay is None else Replay(replay, reading, rate), echo).run()
    if not delivered:
        say(f"some records could not be delivered; they wait in {config.state_dir} for the next start")
    for message in reading.remarks() + errors:
        say(message)
    sys.exit(ERROR if errors else 0)


def _echo(record: Record) -> None:
    try:
        say(record["message"])
    except OSError:  # the terminal has gone, which is no reason to stop watching
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
