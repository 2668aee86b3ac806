from itertools import pairwise

import numpy as np
import pytest

from tercet.batch import Batch, Exit, Gap
from tercet.syscalls.calls import TOKEN_OF, call_id
from tercet.windows.sliding import Slider
from tercet.windows.tasks import SEQUENCE
from tercet.windows.tracker import Tracker

CALLS = [call_id(name) for name in ("read", "write", "open", "close", "poll")]
ORIGIN = 1 << 27


def windows_of(sequence, size, stride):
    ends = {*range(size, len(sequence), stride), len(sequence)} - {0}
    return [tuple([0] * size + sequence[:end])[-size:] for end in ends]


@pytest.mark.parametrize("seed", range(20))
def test_every_cut_of_interleaved_tasks_gives_the_windows_of_each_sequence(seed):
    random = np.random.default_rng(seed)
    size, stride, count = 8, 4, 3000
    tasks = ORIGIN + random.integers(1, random.choice([2, 6, 1500]), count)
    calls = random.choice(CALLS, count).astype(np.uint16)
    breaks = {int(at): int(random.choice([0, *random.choice(tasks, 9)])) for at in random.integers(count, size=120)}
    open_sequences, expected = {}, []
    for at, (task, call) in enumerate(zip(tasks.tolist(), calls.tolist(), strict=True)):
        for ended in ([breaks[at]] if breaks[at] else list(open_sequences)) if at in breaks else ():
            expected += [(ended, window) for window in windows_of(open_sequences.pop(ended, []), size, stride)]
        open_sequences.setdefault(task, []).append(int(TOKEN_OF[call]))
    expected += [(task, window) for task, rest in open_sequences.items() for window in windows_of(rest, size, stride)]

    tracker, slider, found = Tracker(), Slider(size, stride), []
    batches = []
    for low, high in pairwise([0, *np.sort(random.integers(count, size=random.choice([0, 5, 200]))).tolist(), count]):
        marks = [(at - low, breaks[at]) for at in sorted(breaks) if low <= at < high]
        marks = [Exit(at, task) if task else Gap(at, 1, "test") for at, task in marks]
        batches.append(Batch(tasks[low:high], calls[low:high], None, marks))
    for batch in [*batches, Batch(marks=[Gap(0, 1, "test")])]:
        runs = tracker.take(batch)
        pieces, tails = runs.pieces(SEQUENCE)
        for windows in slider.slide(pieces):
            ids = runs.ids[runs.locate(windows, slice(None), tails).run]
            found += zip((ORIGIN + ids).tolist(), map(tuple, windows.tokens.tolist()), strict=True)
    assert sorted(found) == sorted(expected)
