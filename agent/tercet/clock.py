"""How much time the input has covered."""

from dataclasses import dataclass

import numpy as np

from tercet.arrays import Ints
from tercet.batch import NO_TIME


@dataclass(slots=True)
class Clock:
    """Follows the times of calls, in microseconds. A step of the clock, or a long silence, counts for nothing."""

    longest_step: int
    observed: int = 0  # does not go back with the calls
    latest: int = NO_TIME  # of the last call that had a time
    drift: int = 0  # the sum of the steps that count, which goes back where calls are out of order

    def advance(self, times: Ints | None, until: int) -> int | None:
        """Pass over calls, and stop before the first that comes at or after `until`; returns its index."""
        if times is None or not len(times):
            return None
        lowest, highest = int(times.min()), int(times.max())
        if highest == NO_TIME:
            return None
        previous = times.item((times != NO_TIME).argmax()) if self.latest == NO_TIME else self.latest
        reach = self.drift + highest - previous
        if lowest != NO_TIME and max(highest, previous) - min(lowest, previous) <= self.longest_step and reach < until:
            self.observed = max(self.observed, reach)
            self.latest = times.item(-1)
            self.drift += self.latest - previous
            return None
        timed = np.flatnonzero(times != NO_TIME)
        steps = np.diff(times[timed], prepend=previous)
        drifts = self.drift + np.cumsum(np.where(np.abs(steps) > self.longest_step, 0, steps))
        late = drifts >= until
        last = int(late.argmax()) if late.any() else len(late) - 1
        self.observed = max(self.observed, int(drifts[: last + 1].max()))
        self.latest, self.drift = times.item(timed[last]), drifts.item(last)
        return timed.item(last) if late.any() else None
