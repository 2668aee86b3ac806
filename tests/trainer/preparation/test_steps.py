from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tercet.syscalls.calls import call_id
from tercet_trainer.datasets.catalog import trace_samples
from tercet_trainer.preparation.columns import Encode, Scale
from tercet_trainer.preparation.ngrams import Ngrams
from tercet_trainer.preparation.selection import Select


@pytest.mark.parametrize("sizes", [[3], [1, 2, 4]])
def test_ngrams_agree_with_plain_counting(sizes):
    random = np.random.default_rng(0)
    traces = [random.choice(["write", "read", "open", "openat", "close"], length) for length in (0, 1, 2, 3, 50, 400)]
    samples = trace_samples(np.array([call_id(str(name)) for name in trace], np.uint16) for trace in traces)
    counted = [Counter(" ".join(t[at : at + n]) for n in sizes for at in range(len(t) - n + 1)) for t in traces]
    total = sum(counted, Counter())
    step = Ngrams(step="ngrams", sizes=sizes, top=40).fit(samples, None, 0)
    assert step.grams == sorted(total, key=lambda gram: (-total[gram], gram))[:40]
    assert step.apply(samples).to_numpy().tolist() == [[counts[gram] for gram in step.grams] for counts in counted]


def test_encoding_of_what_training_saw_and_did_not():
    def flows(rates, protocols, services):
        return pd.DataFrame({"rate": rates, "protocol": pd.Categorical(protocols), "service": pd.Categorical(services)})

    step = Encode(step="encode", one_hot_up_to=2).fit(
        flows([1, 3, np.inf], ["tcp", "udp", "tcp"], list("abc")), None, 0
    )
    encoded = step.apply(flows([np.inf, 7], ["UDP", "sctp"], ["b", "z"]))
    assert encoded.to_dict("list") == {
        "rate": [2, 7],
        "protocol=tcp": [0, 0],
        "protocol=udp": [1, 0],
        "service": [1, 3],
    }


@pytest.mark.parametrize(("method", "expected"), [("standard", [3, 1]), ("min-max", [2, 1])])
def test_scaling_keeps_trainings_ranges(method, expected):
    step = Scale(step="scale", method=method).fit(pd.DataFrame({"a": [0, 10], "constant": [4, 4]}), None, 0)
    assert step.apply(pd.DataFrame({"a": [20], "constant": [5]})).to_numpy().tolist() == [expected]


def test_selection_passes_over_a_correlated_copy():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    samples = pd.DataFrame({"noise": noise, "a": a, "copy": a * 2, "b": b, "constant": 0.0})
    labels = (3 * a + b > 0).astype(int)
    assert set(Select(step="select", features=2).fit(samples, labels, 0).kept) == {"a", "copy"}
    assert Select(step="select", features=2, correlation=0.95).fit(samples, labels, 0).kept[1] == "b"
