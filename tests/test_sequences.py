from tercet.sequences import read_sequences
from tercet.syscalls.vocabulary import TOKENS
from tests.sources.simulation import audit_record as record


def test_a_sequence_ends_with_its_task_or_at_a_gap(tmp_path):
    calls = [(1, 7, 2), (2, 8, 0), (3, 7, 3), (4, 8, 231), (500, 7, 1)]
    (tmp_path / "log").write_text("".join(record(*call) for call in calls))
    found = [(each.pid, [TOKENS[token] for token in each.tokens]) for each in read_sequences([tmp_path / "log"])]
    assert sorted(found) == [(7, ["open", "close"]), (7, ["write"]), (8, ["read", "exit_group"])]
