"""A device's month, put together from the held-out recordings: one day of learning, then thirty of enforcing."""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lab.judging import Row, judge
from tercet.batch import NO_TIME, SECOND, Batch, Exec, Fork, Origins, coalesce
from tercet.detectors.baseline.profiles import Baseline
from tercet.detectors.classifier import Classifier
from tercet.sources.formats import Reading

DEVICES, DAYS = 4, 30
_HOUR = 3600 * SECOND
_NEW_YEAR = 1_798_761_600 * SECOND


def report(folder: Path, rows: list[Row], classifier: Classifier | None) -> str:
    alerts, calls = Counter[str](), 0
    for device in range(DEVICES):
        incidents, pipeline = judge(_calls(folder, rows, random.Random(device)), classifier, Baseline(), learning=True)
        calls += pipeline.progress.tracker.position
        for found in (incident.best for incident in incidents):
            program = found.process.image.program
            alerts[f"{Path(program.name).name if program else ''}/{found.rule}"] += 1
    rate = alerts.total() / DEVICES / DAYS
    return f"{alerts.total()} alerts in {DEVICES * DAYS} device-days ({rate:.3f} a day), {calls:,} calls {dict(alerts)}"


def _schedule(rows: list[Row], chance: random.Random) -> Iterator[tuple[int, Row]]:
    """The hour of each recording. Learning sees neither the weekly jobs, nor a login, nor the upgrade."""
    heldout = [row for row in rows if row["split"] == "heldout"]

    def one(**wanted: str) -> Row:
        return chance.choice([row for row in heldout if wanted.items() <= row.items()])

    learning = [row for row in heldout if row["role"] == "learn"]
    programs = sorted({row["program"] for row in learning})
    upgrade_day = chance.randrange(2, DAYS)
    for day in range(DAYS + 1):
        today = [(hour, one(program="cron", load="hourly")) for hour in range(24)]
        today.append((6, one(program="cron", load="daily")))
        if day:
            today += [(chance.randrange(24), one(program=name, role="fresh")) for name in chance.sample(programs, 2)]
        else:
            today += [(chance.randrange(23), row) for row in learning]
        if day % 7 == 3:
            today.append((4, one(program="cron", load="weekly")))
        if day and chance.random() < 0.3:
            today.append((chance.randrange(8, 18), one(program="login")))
        if day == upgrade_day:
            today.append((2, one(program="upgrade")))
        yield from ((24 * day + hour, row) for hour, row in sorted(today, key=lambda entry: entry[0]))


def _calls(folder: Path, rows: list[Row], chance: random.Random) -> Iterator[Batch]:
    origins, now = Origins(), _NEW_YEAR
    for hour, row in _schedule(rows, chance):
        shift = None
        for batch in coalesce(Reading(origins=origins).batches([str(folder / row["file"])])):
            if batch.time is not None and len(batch):
                shift = max(now, _NEW_YEAR + hour * _HOUR) - batch.time.item(0) if shift is None else shift
                batch.time += shift
                now = batch.time.item(-1)
            for mark in batch.marks:
                if isinstance(mark, Exec | Fork) and mark.time != NO_TIME:
                    mark.time += shift or 0
            yield batch
