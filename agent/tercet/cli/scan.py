"""`tercet scan`"""

import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing

import click

from tercet.alerts.ecs import Record, encode
from tercet.alerts.readable import readable
from tercet.cli import ERROR, say
from tercet.cli.options import input_options
from tercet.cli.reading import CommandReading, listed, sampling_remark
from tercet.detectors.baseline import file
from tercet.detectors.classifier import load_classifier
from tercet.errors import TercetError
from tercet.outputs.base import Output
from tercet.outputs.targets import Target, open_output
from tercet.pipeline import Pipeline


@click.command("scan")
@input_options
@click.option("--model", default="default", metavar="NAME|DIR|none", help="rnn, lstm, cnn, or a bundle's folder.")
@click.option("--baseline", "baseline_path", metavar="FILE", help="A baseline made by `tercet learn`.")
@click.option("--json", "as_json", is_flag=True, help="Print one ECS object a line.")
@click.option("--syslog", metavar="TARGET", help="Also send to a socket path, or udp://, tcp:// or tls://HOST:PORT.")
@click.option("--accelerator", default="cpu", metavar="cpu|gpu|LIBRARY", help="Where the model runs.")
def command(
    paths: tuple[str, ...],
    format: str | None,
    arch: str | None,
    model: str,
    baseline_path: str | None,
    as_json: bool,
    syslog: str | None,
    accelerator: str,
) -> None:
    """Judge recorded system calls.

    PATH is a strace or audit log, an ADFA-LD trace, a capture, a folder or an archive of them, or - for standard input.
    Exits 0 with no alert, 1 with alerts, and 2 on any error.
    """
    reading = CommandReading(format, arch)
    baseline = file.load(baseline_path) if baseline_path is not None else None
    classifier = load_classifier(model, accelerator, say)
    if not classifier and not baseline:
        raise TercetError("nothing to judge with: there is no model, so give a --baseline")
    pipeline = Pipeline(classifier, baseline, refuse=reading.fail)
    with ExitStack() as stack:
        report = _Report(as_json, reading)
        if syslog is not None:
            report.output = stack.enter_context(closing(open_output(Target(syslog))))
        try:
            for batch in reading.batches(paths):
                report.show(pipeline.take(batch))
        finally:
            report.show(pipeline.finish())
    reading.finish()
    _summarise(pipeline, reading)
    sys.exit(ERROR if reading.failed else 1 if pipeline.progress.alerts else 0)


class _Report:
    def __init__(self, as_json: bool, reading: CommandReading) -> None:
        self.output: Output | None = None
        self._as_json = as_json
        self._reading = reading

    def show(self, records: Iterable[Record]) -> None:
        """A collector that fails is an error, but the scan goes on."""
        for record in records:
            self._reading.clear_progress()
            click.echo(encode(record) if self._as_json else readable(record))
            try:
                if self.output:
                    self.output.send(record)
            except TercetError as error:
                self._reading.fail(f"{error}; no more is sent to it")
                self.output = None


def _summarise(pipeline: Pipeline, reading: CommandReading) -> None:
    tracker, alerts, watch = pipeline.progress.tracker, pipeline.progress.alerts, pipeline.watch
    for cause, count in pipeline.lost.items():
        say(f"{count:,} lost: {cause}")
    if watch and watch.unjudged:
        say(f"seen too little while learning for the baseline to judge every call: {listed(watch.unjudged)}")
    sampled = sampling_remark(tracker)
    if alerts or any(stage and stage.judged for stage in (watch, pipeline.classifying)):
        if sampled:
            say(sampled)
        found = f"{alerts:,} alert{'s' * (alerts != 1)}" if alerts else "no alerts"
        say(f"{found} in {tracker.position:,} calls from {reading.files:,} file{'s' * (reading.files != 1)}")
    elif tracker.position and not reading.failed:
        reading.fail(f"nothing could be judged: {sampled or 'the baseline has not learned these programs'}")
    elif not reading.failed:
        reading.fail("nothing could be judged: the input holds no calls")
