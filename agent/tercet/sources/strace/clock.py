"""Each line's time, from whichever way strace was asked to write it."""

from dataclasses import dataclass

import numpy as np

from tercet.arrays import Flags, Ints
from tercet.batch import NO_TIME, SECOND
from tercet.sources.text.shapes import Matches

_DAY = 86400 * SECOND


@dataclass(slots=True)
class Clock:
    elapsed: int = 0  # the sum of -r's intervals
    time_of_day: int = 0
    days: int = 0

    def read(self, matches: Matches, genuine: Flags) -> Ints:
        """Only `genuine` lines move the clock: a program's output may begin with numbers too."""
        groups = [group for group in ("epoch", "hour", "delta") if matches.any(group)]
        if not groups:
            return np.full(len(genuine), NO_TIME, np.int64)
        time = matches.number(groups[0]) if groups == ["epoch"] else self._seconds(matches)
        time *= SECOND
        if matches.any("decimals"):
            time += matches.microseconds("decimals")
        if "delta" in groups and len(rows := np.flatnonzero(matches.has("delta") & genuine)):
            time[rows] = np.cumsum(time[rows]) + self.elapsed
            self.elapsed = int(time[rows[-1]]) % (1000 * _DAY)
        if "hour" in groups and len(rows := np.flatnonzero(matches.has("hour") & genuine)):
            of_day = time[rows]
            days = self.days + np.cumsum(np.diff(of_day, prepend=self.time_of_day) < -_DAY // 2, dtype=np.int64)
            time[rows] = of_day + days * _DAY
            self.time_of_day, self.days = int(of_day[-1]), int(days[-1])
        time[~matches.has(*groups)] = NO_TIME
        return time

    @staticmethod
    def _seconds(matches: Matches) -> Ints:
        seconds = np.zeros(len(matches.starts), np.int64)
        for group, unit in (("epoch", 1), ("delta", 1), ("hour", 3600), ("minute", 60), ("second", 1)):
            if matches.any(group):
                seconds += matches.number(group) * unit
        return seconds
