import numpy as np
import pytest

from tercet.syscalls.vocabulary import CLOCK_READS, TOKENS, tokens_named
from tercet.windows.vectors import FIRST_GRAM, Evidence, Vectorizer

NAMES = "read write open close poll sendto recvfrom socketcall clock_gettime time bpf"
FOLDS = {"sendto": "socketcall", "recvfrom": "socketcall"}


def names_of(window):
    return [FOLDS.get(TOKENS[token], TOKENS[token]) for token in window]


def reference_counts(window, grams, parts):
    names = names_of(window)
    counts = np.zeros((parts, FIRST_GRAM + len(grams)), int)
    for end in range(len(names)):
        for length in (1, 2, 3):
            gram = tuple(names[max(end - length + 1, 0) : end + 1])
            if end % (len(names) // parts) + 1 >= length and "" not in gram:
                column = FIRST_GRAM + grams.index(gram) if gram in grams else length
                counts[end * parts // len(names), column] += 1
    return counts


def random_windows(chance, size, names=NAMES):
    windows = np.zeros((30, size), np.uint8)
    for window in windows:
        used = chance.choice(tokens_named(names), chance.integers(1, 12))
        length = chance.choice([size, chance.integers(1, size)])
        window[-length:] = chance.choice(used, length)
    return windows


def random_grams(chance):
    calls = [*sorted(set(names_of(tokens_named(NAMES))) - {"bpf"}), "a_call_of_a_later_version"]
    grams = level = [(call,) for call in calls]
    for _ in range(2):
        level = [(*gram, call) for gram in level for call in calls if chance.random() < 0.5]
        grams = grams + level
    return [grams[index] for index in chance.permutation(len(grams))]


@pytest.mark.parametrize(("size", "parts"), [(512, 4), (64, 8), (4, 4), (255, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_counts_match_the_reference(seed, size, parts):
    chance = np.random.default_rng(seed)
    grams, windows = random_grams(chance), random_windows(chance, size)
    expected = [reference_counts(window, grams, parts) for window in windows]
    assert np.array_equal(Vectorizer(grams, FOLDS, size, parts).counts(windows), expected)


@pytest.mark.parametrize(("size", "parts", "stride"), [(64, 4, 32), (64, 4, 16), (60, 5, 36), (512, 4, 256)])
def test_windows_that_overlap_or_repeat_match_the_reference(size, parts, stride):
    chance = np.random.default_rng(0)
    grams = random_grams(chance)
    calls = np.concatenate([np.zeros(size - 1), chance.choice(tokens_named(NAMES), 3 * size), [2, 3] * 2 * size])
    windows = np.lib.stride_tricks.sliding_window_view(calls.astype(np.uint8), size)[::stride]
    expected = [reference_counts(window, grams, parts) for window in windows]
    assert np.array_equal(Vectorizer(grams, FOLDS, size, parts).counts(windows), expected)


def test_no_windows_give_no_vectors():
    assert Vectorizer([("read",)], {}, 8, 4).counts(np.zeros((0, 8), np.uint8)).shape == (0, 4, FIRST_GRAM + 1)


@pytest.mark.parametrize("seed", range(5))
def test_evidence_matches_the_reference(seed):
    chance = np.random.default_rng(seed)
    windows = random_windows(chance, 128)
    expected = [
        np.count_nonzero(window) >= 40 and len(set(names_of(window)) - CLOCK_READS - {""}) >= 4 for window in windows
    ]
    assert len(set(expected)) == 2
    assert Evidence(random_grams(chance), FOLDS, 40, 4)(windows).tolist() == expected


def test_calls_that_a_model_does_not_list_are_one_kind():
    window = np.array([tokens_named("read bpf mount ptrace reboot")], np.uint8)
    assert Evidence([("read",)], {}, 1, 2)(window)
    assert not Evidence([("read",)], {}, 1, 3)(window)
