import re
from random import Random

import numpy as np
import pytest

from tercet.sources.text.columns import MARGIN, Text
from tercet.sources.text.lines import MAX_LINE, Splitter


def lines_of(words):
    (lines,) = Splitter().feed(b"\n".join(words) + b"\n")
    return lines


@pytest.mark.parametrize("share", [0.001, 0.3, 1])
def test_positions_of_a_byte(share):
    data = (np.random.default_rng(0).random(300_001) < share).astype(np.uint8)
    assert np.array_equal(Text(data.tobytes()).positions(1), np.flatnonzero(data) + MARGIN)


@pytest.mark.parametrize("digits", [8, 16])
def test_numbers_of_any_length(digits):
    random = Random(0)
    values = [random.randrange(10 ** random.randint(1, digits)) for _ in range(500)]
    lines = lines_of(b"9=%d" % value for value in values)
    assert lines.text.number(lines.ends, lines.ends - lines.starts - 2, long=digits > 8).tolist() == values


def test_find_agrees_with_bytes_find():
    random = Random(0)
    words = [b"".join(random.choices([b" pid=", b"pid=", b" ppid", b"x" * 37], [1, 9, 9, 9], k=20)) for _ in range(900)]
    lines = lines_of(words)
    found = lines.text.find(b" pid=", lines.starts, lines.ends)
    assert np.where(found < 0, -1, found - lines.starts - 5).tolist() == [word.find(b" pid=") for word in words]


def test_equal_spans_and_no_others_are_decided_together():
    random = Random(0)
    words = [b"a" * random.randrange(40) + b"%d" % random.randrange(90) for _ in range(9000)]
    lines, asked = lines_of(words), []
    numbers = lines.text.classify(lines.starts, lines.ends - lines.starts, lambda w: asked.append(w) or len(asked) - 1)
    assert [asked[number] for number in numbers] == words
    assert len(asked) == len(set(words))


def test_an_endless_line_keeps_its_two_ends_and_no_more():
    splitter = Splitter()
    for piece in b"start", *[b"x" * MAX_LINE] * 5:
        assert not list(splitter.feed(piece))
    assert len(splitter.partial) < 2 * MAX_LINE
    assert re.fullmatch(rb"startx+end", next(splitter.feed(b"end\r\n"))[0])
