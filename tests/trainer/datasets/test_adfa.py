import csv
import zipfile

import pytest

from tercet.errors import TercetError
from tercet_trainer.datasets.adfa import CLASSES, load_adfa
from tests.support import shared


@pytest.fixture(scope="module")
def traces():
    return load_adfa(shared("data/adfa-ld"))


def test_the_derived_folds_are_the_published_ones(traces):
    with shared("data/adfa-ld/folds.tsv").open() as file:
        expected = list(csv.reader(file, delimiter="\t"))[1:]
    folded = [trace for trace in traces if trace.fold is not None]
    assert [[t.id, CLASSES[t.label], str(t.fold), str(int(t.bystander))] for t in folded] == expected
    assert (len(traces), sum(len(trace.tokens) for trace in traces)) == (5951, 2_747_550)


def test_an_unpacked_copy_beside_its_archive_is_read_once(traces, tmp_path):
    archive = shared("data/adfa-ld/ADFA-LD.zip")
    zipfile.ZipFile(archive).extractall(tmp_path)
    (tmp_path / "ADFA-LD.zip").symlink_to(archive)
    assert [(t.id, t.calls.tobytes()) for t in load_adfa(tmp_path)] == [(t.id, t.calls.tobytes()) for t in traces]


def test_other_traces_are_not_taken_for_the_dataset(tmp_path):
    (tmp_path / "trace.txt").write_text("3 4 5 6")
    with pytest.raises(TercetError, match="not ADFA-LD"):
        load_adfa(tmp_path / "trace.txt")
