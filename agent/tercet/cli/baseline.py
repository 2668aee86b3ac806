"""`tercet baseline`"""

import gzip
import zlib
from pathlib import Path

import click
import numpy as np

from tercet.cli import say
from tercet.cli.options import config_option, output_option
from tercet.detectors.baseline import file, grams
from tercet.detectors.baseline.profiles import Baseline, Profile
from tercet.errors import TercetError
from tercet.printable import printable
from tercet.windows.tasks import PHASE_NAMES


@click.group("baseline")
def command() -> None:
    """List, merge and export baselines."""


@command.command("list")
@click.argument("path", metavar="FILE")
@click.option("--calls", "with_calls", is_flag=True, help="Also list each call and trigram with its ceiling.")
def list_profiles(path: str, with_calls: bool) -> None:
    """Show what a baseline has learned."""
    baseline = file.load(path)
    for profile in sorted(baseline.profiles, key=lambda profile: (profile.name, profile.user)):
        for line in _described(profile, with_calls):
            click.echo(printable(line))
    if baseline.others:
        click.echo(printable(f"seen, but with no habits to learn: {', '.join(sorted(baseline.others))}"))
    if baseline.accepted:
        click.echo(printable(f"accepted alerts: {', '.join(baseline.accepted)}"))


@command.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@output_option
def merge(paths: tuple[str, ...], output: Path) -> None:
    """Make one baseline that allows all that any of these allows."""
    check_output(output)
    merged = Baseline()
    for path in paths:
        baseline = file.load(path)
        try:
            merged.merge(baseline)
        except TercetError as error:
            raise TercetError(f"cannot merge {path}: {error}") from None
    file.save(merged, output)
    say(f"merged {len(paths):,} baseline(s) into {output}, which has {len(merged.profiles):,} profile(s)")


@command.command()
@config_option
@output_option
def export(config_path: Path, output: Path) -> None:
    """Save what the daemon has learned and been taught, as of its last checkpoint."""
    from tercet.daemon.config import load_config
    from tercet.daemon.state import stored_baseline

    check_output(output)
    file.save(stored_baseline(load_config(config_path).state_dir), output)


def check_output(path: Path) -> None:
    """Before long work, and so that a slip of the shell does not cost a recording."""
    if not path.parent.is_dir():
        raise TercetError(f"cannot write {path}: its folder does not exist")
    if path.is_file() and path.stat().st_size:
        try:
            with gzip.open(path) as stream:
                is_baseline = file.FORMAT.encode() in stream.read(64)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            is_baseline = False
        if not is_baseline:
            raise TercetError(f"{path} exists and is not a baseline, so it was left alone")


def _described(profile: Profile, with_calls: bool) -> list[str]:
    title = (profile.name or "(programs with no name)") + (f", as {profile.user} uses it" if profile.user else "")
    state = "enforced" if profile.enforced else "seen too little to judge"
    lines = [f"{title}: {state}; {profile.calls:,} calls, per {profile.scope}"]
    for label, items in ("also known as", profile.aliases), ("in units", profile.units), ("starts", profile.starts):
        if items:
            lines.append(f"  {label} {', '.join(sorted(items))}")
    for phase, habits in zip(PHASE_NAMES, profile.habits, strict=True):
        if habits.threshold:
            trigrams = np.count_nonzero(habits.grams & grams.ALONE < grams.BURST)
            lines.append(f"  {phase}: {habits.calls:,} calls, {trigrams:,} trigrams, threshold {habits.threshold:g}")
        elif habits.lesson and habits.lesson.calls:
            lines.append(f"  {phase}: {habits.lesson.calls:,} calls, not enforced")
        if with_calls:
            ceilings = zip(map(grams.name, habits.grams.tolist()), habits.ceilings.tolist(), strict=True)
            lines += [f"    {name}: {ceiling}" for name, ceiling in sorted(ceilings)]
    return lines
