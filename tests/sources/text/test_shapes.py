from random import Random

import pytest

from tercet.sources.audit.grammar import HEAD
from tercet.sources.strace.grammar import PREFIX
from tercet.sources.text.lines import Splitter
from tests.sources.simulation import as_audit, as_strace, damaged, history


@pytest.mark.parametrize("grammar", [PREFIX, HEAD], ids=["strace", "audit"])
def test_columns_match_as_the_expression_does_line_by_line(grammar):
    random = Random(0)
    logs = [
        as_audit(happenings, random) if grammar is HEAD else as_strace(happenings, random, stderr=random.random() < 0.5)
        for happenings in (history(random, 600) for _ in range(12))
    ]
    (lines,) = Splitter().feed(damaged(b"".join(logs), random, 1500))
    matches = grammar.match(lines.text, lines.starts, lines.ends)
    expected = [grammar.pattern.match(lines[row]) for row in range(len(lines))]
    assert (matches.shape >= 0).tolist() == [found is not None for found in expected]
    for group in grammar.pattern.groupindex:
        spans = zip(*matches.span(group), strict=True)
        assert [lines.text.raw[at : at + size] for at, size in spans] == [(e and e[group]) or b"" for e in expected]
