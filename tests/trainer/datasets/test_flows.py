from collections import Counter

import numpy as np

from tercet_trainer.datasets.cic import LAYOUT, load_cic_ids2018
from tercet_trainer.datasets.kdd import load_kdd99
from tests.support import shared
from tests.trainer.support import write_rows


def test_day_files_with_all_their_faults(tmp_path):
    header = [*LAYOUT.columns[:2], "Timestamp", *LAYOUT.columns[2:], "Label"]

    def flow(port, label, rate=1.5, time="14/02/2018 08:31:01"):
        return [port, 6, time, *[0] * 13, rate, *[0] * 62, label]

    write_rows(
        tmp_path / "a.csv", [header, flow(1, "Benign"), header, flow(2, "Bot", "Infinity"), flow(3, "Bot", "NaN")]
    )
    more = ["Flow ID", "Src IP", "Src Port", "Dst IP"]
    addresses = ["x-y", "192.0.2.1", 9, "192.0.2.2"]
    later = [flow(1, "BENIGN", time="20/02/2018 01:00:00"), flow(4, "Heartbleed")]
    write_rows(tmp_path / "b.csv", [more + header, *(addresses + row for row in later)])
    dataset = load_cic_ids2018(tmp_path)
    assert list(dataset.samples["Dst Port"]) == [1, 2, 1, 4]
    assert list(dataset.samples["Flow Byts/s"]) == [1.5, np.inf, 1.5, 1.5]
    assert [dataset.names[label] for label in dataset.labels] == ["Benign", "Bot", "Benign", "Heartbleed"]
    assert list(dataset.ids(np.arange(4))) == ["a.csv:2", "a.csv:4", "b.csv:2", "b.csv:3"]
    assert list(dataset.fingerprints == dataset.fingerprints[0]) == [True, False, True, False]


def test_kdd99s_families_have_the_cups_test_counts():
    dataset = load_kdd99(shared("data/kdd99"))
    assert np.count_nonzero(~dataset.published_test) == 494_021
    counts = Counter(dataset.families[dataset.names[label]] for label in dataset.labels[dataset.published_test])
    assert counts == {"normal": 60593, "Probe": 4166, "DoS": 229853, "U2R": 228, "R2L": 16189}
