import gzip
import json
from pathlib import Path

import pytest

from tercet.detectors.baseline import file
from tercet.detectors.baseline.profiles import Baseline
from tercet.errors import TercetError
from tests.story import REQUEST, SWEEP, Story, alerts_in, eventful, healthy, learned, records_of

STORED = Path(__file__).parent / "version-1.baseline"


def test_a_saved_baseline_judges_the_same(tmp_path):
    story = Story()
    story.service()
    story.run("/opt/rare", calls=REQUEST)
    baseline = learned(story)
    file.save(baseline, tmp_path / "b")
    loaded = file.load(tmp_path / "b")
    assert list(file.lines(loaded)) == list(file.lines(baseline))
    assert records_of(eventful(0), loaded) == records_of(eventful(0), baseline) != []


def test_a_baseline_of_the_first_version_still_works():
    baseline = file.load(STORED)
    assert len(alerts_in(records_of(eventful(0), baseline))) == 12
    story = Story()
    story.service()
    assert records_of(story.take(), baseline) == []


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-20], "damaged"),
        (lambda data: data[:40] + b"\0" + data[41:], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: b"123 read(3) = 0\n", "not made by `tercet learn`"),
        (lambda data: gzip.compress(b"[]"), "not a baseline"),
        (lambda data: gzip.compress(gzip.decompress(data).replace(b'"version":1', b'"version":2')), "version 2"),
        (lambda data: gzip.compress(json.dumps({"format": file.FORMAT, "version": 1}).encode()), "damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, spoil, cause):
    (tmp_path / "b").write_bytes(spoil(STORED.read_bytes()))
    with pytest.raises(TercetError, match=f"baseline {tmp_path}/b: .*{cause}"):
        file.load(tmp_path / "b")


def test_a_merged_baseline_allows_what_either_did_and_no_more():
    story = Story()
    pid = story.service()
    story.calls(pid, SWEEP)
    story.run("/usr/bin/curl", parent=pid)
    text = b"".join(line.encode() for line in story.lines)
    merged = Baseline()
    for baseline in healthy(), learned(story):
        merged.merge(baseline)
    assert alerts_in(records_of(text, healthy()))
    assert records_of(text, merged) == []
    story.run("/bin/sh", parent=story.service())
    assert len(records_of(story.take(), merged)) == 1


def test_a_profile_of_the_other_scope_is_neither_merged_nor_used():
    per_process = healthy()
    for profile in per_process.profiles:
        profile.scope = "process"
    with pytest.raises(TercetError, match=r"learned per thread .* cannot be used per process"):
        healthy().merge(per_process)
    with pytest.raises(TercetError, match=r"learned per process .* cannot be used per thread"):
        records_of(eventful(0), per_process)
