"""Cut a task's calls where its phase changes.

A program's start-up, and a forked child's branch, last until it first waits. One that has not waited after many
calls is busy.
"""

import numpy as np

from tercet.arrays import Ints
from tercet.syscalls.vocabulary import token_flags
from tercet.windows.runs import Runs
from tercet.windows.tasks import BUSY, SAME_PHASE, STEADY

LONGEST_BEGINNING = 4096
_IS_WAIT = token_flags(
    "poll select epoll_wait nanosleep accept recvfrom sigsuspend sigtimedwait wait msgrcv mq_timedreceive io_getevents"
)


def split_by_phase(runs: Runs) -> Runs:
    """The same calls, in runs that each lie in one phase and name it."""
    given = runs.phases.tolist()
    beginning = {runs.tasks[run] for run in np.flatnonzero(runs.phases > STEADY).tolist()}
    early = [run for run, task in enumerate(runs.tasks) if task.current_phase != STEADY or task in beginning]
    phases = np.full(len(given), STEADY)
    if not early:
        return runs.split(phases, *np.empty((3, 0), np.int64))
    ends = np.cumsum(runs.lengths)
    begins = ends - runs.lengths
    waits: Ints = np.append(np.flatnonzero(_IS_WAIT.take(runs.tokens)), len(runs.tokens))
    before_wait = (waits[np.searchsorted(waits, begins)] - begins).tolist()
    lengths = runs.lengths.tolist()
    cuts = []  # the run, the number of its calls before the cut, and the phase after it
    for run in early:
        task = runs.tasks[run]
        if given[run] != SAME_PHASE:
            task.current_phase, task.age = given[run], 0
        phases[run] = task.current_phase
        if task.current_phase == STEADY:
            continue
        left = LONGEST_BEGINNING - task.age
        if 0 < left <= min(before_wait[run], lengths[run]):
            task.current_phase = BUSY
            cuts.append((run, left, BUSY))
        if before_wait[run] < lengths[run]:
            task.current_phase = STEADY
            cuts.append((run, before_wait[run] + 1, STEADY))
        task.age += lengths[run]
    return runs.split(phases, *np.array(cuts, np.int64).reshape(-1, 3).T)
