"""The vectorised parts of the baseline against slow, obvious ones."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from tercet.detectors.baseline import bursts, grams
from tercet.detectors.baseline.habits import Lesson
from tercet.detectors.baseline.limits import Limits
from tercet.detectors.baseline.profiles import Baseline, Profile
from tercet.detectors.baseline.table import Table
from tercet.syscalls.vocabulary import TOKENS, tokens_named
from tercet.windows.sliding import Pieces

SOME = tokens_named("read open stat connect close unlink")


def windows(random, count):
    rows = random.choice(SOME, (count, grams.SIZE), p=random.dirichlet(np.ones(len(SOME)) / 2)).astype(np.uint8)
    return rows * (np.arange(grams.SIZE) >= random.choice([0, 0, 30, 63], count)[:, None])


def counted(window):
    names = [TOKENS[token] for token in window if token]
    return Counter(names) + Counter(" ".join(names[at : at + 3]) for at in range(len(names) - 2))


def highest(rows):
    ceilings = Counter()
    for window in rows:
        ceilings |= counted(window)
    return ceilings


def part(gram, count, ceiling):
    weight = np.mean([grams.TOKEN_WEIGHTS[TOKENS.index(name)] for name in gram.split()])
    weight = weight if ceiling or " " in gram else max(weight, 1)
    return weight * math.log(max(count / (2 * ceiling or grams.UNSEEN_LIMIT), 1))


@pytest.mark.parametrize("seed", range(5))
def test_a_score_is_the_weighted_log_of_each_excess_over_what_was_learned(seed):
    random = np.random.default_rng(seed)
    baseline, ceilings = Baseline(), []
    for name in "ab":
        profile, taught = Profile(name, "thread", enforced=True), windows(random, 6)
        profile.habits[0].lesson = Lesson(calls=1000)
        profile.habits[0].lesson.add_windows(taught, np.arange(6) << 8)
        profile.settle(0)
        baseline.add(profile)
        ceilings.append(highest(taught))
    judged, whose = np.concatenate([windows(random, 30) for _ in range(10)]), random.integers(2, size=300)
    expected = [
        sum(part(gram, count, ceilings[owner][gram]) for gram, count in counted(window).items())
        for window, owner in zip(judged, whose, strict=True)
    ]
    assert max(expected) > 3
    assert Limits(baseline).score(judged, whose * 4) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_lesson_scores_each_stretch_against_the_others_in_any_order(seed):
    random = np.random.default_rng(seed)
    rows = np.concatenate([windows(random, 1) for _ in range(8)])
    whole, piecemeal = Lesson(), Lesson()
    whole.add_windows(rows, np.arange(8) << 8)
    for row in random.permutation(8):
        piecemeal.add_windows(rows[[row]], np.array([row << 8]))
    assert piecemeal.records.tolist() == whole.records.tolist()
    others = [highest(np.delete(rows, row, axis=0)) for row in range(8)]
    expected = [sum(part(g, n, others[row][g]) for g, n in counted(rows[row]).items()) for row in range(8)]
    scores = whole.held_out(of_traces=False)
    assert scores[scores > 0] == pytest.approx(sorted(filter(None, expected), reverse=True))


def test_the_table_finds_every_ceiling_and_nothing_else():
    random = np.random.default_rng(0)
    found = random.permutation(np.unique(random.integers(1, 1 << 24, 90_000)))
    known, unknown, ceilings = found[:40_000], found[40_000:], random.integers(1, 256, 40_000)
    table = Table([(7, known, ceilings)])
    assert (table.ceilings(np.full(len(known), 7), known) == ceilings).all()
    assert not table.ceilings(np.full(len(unknown), 7), unknown).any()
    assert not table.ceilings(np.full(len(known), 8), known).any()


@pytest.mark.parametrize("seed", range(5))
def test_bursts_are_counted_since_the_last_wait_across_batches(seed):
    random = np.random.default_rng(seed)
    poll, *others = tokens_named("poll open connect write")
    tasks = [random.choice([poll, *others], 300, p=[0.04, 0.5, 0.4, 0.06]).astype(np.uint8) for _ in range(3)]
    counter, found = bursts.Bursts(), [[], [], []]
    bounds = [[0, *np.sort(random.integers(300, size=9)), 300] for _ in tasks]
    for batch, spans in enumerate(zip(*map(pairwise, bounds), strict=True)):
        parts = [task[low:high] for task, (low, high) in zip(tasks, spans, strict=True)]
        lengths = np.array([len(part) for part in parts])
        pieces = Pieces(
            np.concatenate(parts), lengths, np.array([5, 0, 300]), np.full(3, batch == 0), np.full(3, False)
        )
        for offset, count in sorted(zip(*counter.count(pieces, np.arange(3) == 1), strict=True)):
            found[np.searchsorted(np.cumsum(lengths), offset, "right")].append(count)
    for task, counts, is_server in zip(tasks, found, (False, True, False), strict=True):
        expected, burst = [], Counter()
        for token in task:
            burst = Counter() if token == poll else burst + Counter([token])
            if is_server and token == others[2]:
                del burst[others[0]]
            expected += [burst[token]] * (token in others[:2])
        assert counts == expected
