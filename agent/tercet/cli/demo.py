"""`tercet demo`"""

from collections.abc import Iterator
from pathlib import Path

import click

import tercet
from tercet.alerts.readable import readable
from tercet.batch import Batch, coalesce
from tercet.cli import say
from tercet.detectors.classifier import load_classifier
from tercet.pipeline import Pipeline, learn
from tercet.sources.formats import Reading

RECORDINGS = Path(tercet.__file__).parent / "demo"
_SCANS = {
    "healthy": "2. The same service on another day, under another load",
    "compromised": "3. The same service, when a request makes it start a shell and read every file",
}


@click.command("demo")
def command() -> None:
    """Learn a small service from a recording, see it stay quiet, and catch it misbehaving."""
    click.secho("1. Learning a sensor gateway from a recording by strace", bold=True)
    baseline, learned = learn(_batches("learn"))
    click.echo(f"Learned from {learned.progress.tracker.position:,} calls:")
    for profile in baseline.profiles:
        click.echo(f"  {profile.name}, which starts {', '.join(profile.starts) or 'nothing'}")
    classifier = load_classifier("default", remark=say)
    for name, title in _SCANS.items():
        click.secho(f"\n{title}", bold=True)
        pipeline = Pipeline(classifier, baseline)
        records = [record for batch in _batches(name) for record in pipeline.take(batch)]
        for record in records + pipeline.finish():
            click.echo(readable(record))
        click.echo(f"{pipeline.progress.alerts} alert(s) in {pipeline.progress.tracker.position:,} calls.")
    click.echo(f"\nThe recordings are in {RECORDINGS}. Try them with `tercet learn` and `tercet scan --baseline`.")


def _batches(name: str) -> Iterator[Batch]:
    return coalesce(Reading().batches([str(RECORDINGS / f"{name}.strace.xz")]))
