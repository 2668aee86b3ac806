"""Running the readers as the tests need them."""

import json
from dataclasses import replace

from click.testing import CliRunner

from tercet.batch import NO_TIME, Origins, join
from tercet.cli.events import command
from tercet.sources.formats import LOG_READERS
from tercet.syscalls.calls import name_of


def run_events(*arguments, **options):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False, **options)


def events(*arguments, **options):
    result = run_events(*arguments, **options)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def events_in(log, *arguments):
    return events("-", *arguments, input=log)


def brief(found, *keys):
    """Events as words such as `71:read`."""
    return " ".join(":".join(str(event.get(key, "")) for key in keys or ("task", "syscall")) for event in found)


def read_in_pieces(format, pieces, between=lambda reader: reader):
    """All that a reader gives, in a form that can be compared. `between` may swap the reader after each piece."""
    reader = LOG_READERS[format](Origins())
    reader.begin("log")
    batches = []
    for piece in pieces:
        batches += reader.feed(piece)
        reader = between(reader)
    batch = join([*batches, reader.close()])
    times = [NO_TIME] * len(batch) if batch.time is None else batch.time.tolist()
    calls = list(zip(batch.task.tolist(), map(name_of, batch.call.tolist()), times, strict=True))
    return calls, [replace(mark) for mark in batch.marks], reader.unread


def cut(data, random, pieces):
    places = sorted(random.randrange(len(data) + 1) for _ in range(pieces - 1))
    return [data[low:high] for low, high in zip([0, *places], [*places, len(data)], strict=True)]
