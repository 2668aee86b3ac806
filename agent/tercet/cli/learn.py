"""`tercet learn`"""

from collections import Counter
from pathlib import Path

import click

from tercet.cli import say
from tercet.cli.baseline import check_output
from tercet.cli.options import input_options, output_option
from tercet.cli.reading import CommandReading, listed, sampling_remark
from tercet.detectors.baseline import file
from tercet.errors import TercetError
from tercet.pipeline import learn


@click.command("learn")
@input_options
@output_option
def command(paths: tuple[str, ...], format: str | None, arch: str | None, output: Path) -> None:
    """Learn a baseline from recordings of healthy programs.

    Record each program from its start, under the loads that it will meet. PATH is as for `tercet scan`.
    """
    check_output(output)
    reading = CommandReading(format, arch)
    baseline, pipeline = learn(reading.batches(paths))
    reading.finish()
    if reading.failed:
        raise TercetError(f"{output} was not written, since not every input could be read")
    if not baseline.profiles:
        raise TercetError("nothing to learn from: the input holds no calls")
    file.save(baseline, output)
    for cause, count in pipeline.lost.items():
        say(f"{count:,} lost: {cause}")
    if sampled := sampling_remark(pipeline.progress.tracker):
        say(f"only what they start was learned: {sampled}")
    enforced = {profile.name for profile in baseline.profiles if profile.enforced}
    little = Counter({profile.name: profile.calls for profile in baseline.profiles if profile.name not in enforced})
    if little:
        say(f"seen too little to judge: {listed(little)}")
    say(f"learned {len(enforced):,} program(s) from {pipeline.progress.tracker.position:,} calls into {output}")
