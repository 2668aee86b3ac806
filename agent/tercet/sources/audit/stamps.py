"""When each record was made."""

import time
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import numpy as np

from tercet.arrays import Ints, map_distinct
from tercet.batch import NO_TIME, SECOND
from tercet.sources.text.shapes import Matches


def times(matches: Matches) -> Ints:
    """The record's own stamp or, as in the journal, where it has none, the time in the line's header."""
    stamped = matches.number("seconds") * SECOND
    if matches.any("local"):
        stamped += matches.text.classify(*matches.span("local"), _local_time) * SECOND
    found = np.where(stamped > 0, stamped + matches.microseconds("millis"), NO_TIME)
    if matches.any("date") and found.min() == NO_TIME:
        seconds = matches.text.classify(*matches.span("date"), _header_time)
        zone = matches.text.classify(*matches.span("zone"), lambda zone: _zone_offset(zone) if zone else 1)
        local = map_distinct(seconds, lambda rows: [time.localtime(max(seconds[row], 0)).tm_gmtoff for row in rows])
        logged = (seconds - np.where(zone == 1, local, zone)) * SECOND + matches.microseconds("decimals")
        found = np.where((found == NO_TIME) & (seconds > 0), logged, found)
    return found


@lru_cache(maxsize=64)
def _local_time(stamp: bytes) -> int:
    """ausearch -i writes the date as the locale does."""
    for day in ("%m/%d/%y", "%m/%d/%Y", "%d/%m/%y", "%d/%m/%Y", "%d.%m.%Y", "%d.%m.%y", "%Y-%m-%d", "%Y/%m/%d"):
        with suppress(ValueError, OverflowError):
            return int(datetime.strptime(stamp.decode(), f"{day} %H:%M:%S").timestamp())
    return 0


@lru_cache(maxsize=64)
def _header_time(date: bytes) -> int:
    """Seconds as if the date were UTC. One without a year is the latest such date that is not in the future."""
    with suppress(ValueError):
        if date[:1].isdigit():
            return int(datetime.fromisoformat(f"{date.decode()}Z").timestamp())
    for year in range(time.gmtime().tm_year + 1, time.gmtime().tm_year - 5, -1):
        with suppress(ValueError):
            seconds = datetime.strptime(f"{year} {date.decode()} Z", "%Y %b %d %H:%M:%S %z").timestamp()
            if seconds < time.time() + 2 * 86400:
                return int(seconds)
    return 0


def _zone_offset(zone: bytes) -> int:
    return 0 if zone == b"Z" else (int(zone[1:3]) * 3600 + int(zone[-2:]) * 60) * (-1 if zone[:1] == b"-" else 1)
