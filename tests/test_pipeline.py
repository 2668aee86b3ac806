"""The cut of the input never matters."""

from random import Random

import numpy as np
import pytest

from tercet.batch import SECOND, Origins
from tercet.detectors.baseline import file
from tercet.detectors.baseline.profiles import Baseline
from tercet.detectors.classifier import load_classifier
from tercet.pipeline import Pipeline, learn
from tercet.sequences import read_sequences
from tercet.sources.adfa import TraceReader
from tercet.sources.audit.reader import AuditReader
from tercet.sources.text.lines import Unread
from tercet.syscalls.calls import name_of
from tests.story import Story, alerts_in, batches, eventful, healthy, records_of
from tests.support import shared


def cuts(seed, text):
    random = Random(seed)
    return sorted(random.sample(range(len(text)), random.choice([3, 40, 400])))


def in_order(records):
    return sorted(records, key=lambda record: (record["@timestamp"], record["message"]))


@pytest.mark.parametrize("seed", range(8))
def test_any_chunking_gives_the_same_records(seed):
    text, classifier = eventful(seed), load_classifier("default")
    whole = records_of(text, healthy(), classifier)
    assert len(alerts_in(whole)) == 12
    assert in_order(records_of(text, healthy(), classifier, cuts(seed, text))) == in_order(whole)


@pytest.mark.parametrize("seed", range(4))
def test_any_chunking_learns_the_same_baseline(seed):
    text = eventful(seed)
    whole, cut = (learn(batches(text, places))[0] for places in ((), cuts(seed, text)))
    assert list(file.lines(cut)) == list(file.lines(whole))


@pytest.mark.parametrize("seed", range(4))
def test_learning_ends_at_the_same_call_in_any_chunking(seed):
    story = Story()
    story.service(requests=120)
    text, options = eventful(seed, story=story), {"period": 10 * SECOND, "learning": True}
    whole = records_of(text, Baseline(), **options)
    assert len(alerts_in(whole)) == 12
    assert in_order(records_of(text, Baseline(), cuts=cuts(seed, text), **options)) == in_order(whole)


def test_the_classifier_s_verdict_depends_on_neither_chunks_nor_format():
    traces = [t for t in read_sequences([shared("data/adfa-ld/ADFA-LD.zip")]) if "Hydra_SSH_1/" in t.path]
    classifier, verdicts = load_classifier("default"), []
    for trace in traces:
        names = " ".join(name_of(call).partition(":")[0] for call in trace.calls.tolist())
        story, pipeline, reader = Story(), Pipeline(classifier, None), TraceReader(Origins(), "i386", Unread())
        story.calls(7, names)
        text = story.take()
        reader.begin("trace")
        pieces = [*reader.feed(names.encode()), reader.close()]
        as_trace = [record for batch in pieces for record in pipeline.take(batch)] + pipeline.finish()
        as_log = records_of(text, None, classifier, cuts(len(text), text)[::7])
        scores = [[alert["tercet"]["score"] for alert in alerts_in(records)] for records in (as_trace, as_log)]
        assert scores[0] == scores[1]
        verdicts.append(bool(scores[0]))
    assert np.any(verdicts)


def test_an_audit_log_from_before_its_rules_is_no_time_of_learning():
    def records(first, count, pause, number, key):
        return "".join(
            f"type=SYSCALL msg=audit({1_800_000_000 + first * 60 + step * pause}.000:{first + step}): arch=c000003e"
            f' syscall={number} success=yes exit=0 a0=0 items=0 ppid=1 pid={number} exe="/opt/{key}" key="{key}"\n'
            for step in range(count)
        )

    for seconds, is_learning in (400, True), (700, False):
        pipeline = Pipeline(None, Baseline(), period=600 * SECOND, learning=True)
        text = records(1, 500, 60, 44, "history") + records(501, seconds, 1, 7, "tercet")
        for batch in batches(text.encode(), reader=AuditReader):
            pipeline.take(batch)
        assert pipeline.is_learning == is_learning
