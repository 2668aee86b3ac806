import json

import pytest

from tercet.batch import Origins
from tercet.daemon import memory
from tercet.pipeline import Pipeline
from tercet.sources.strace.reader import StraceReader
from tests.story import alerts_in, eventful, healthy, records_of


def restored(value):
    pieces = []
    memory.dump(value, pieces.append)
    return memory.unpack(json.loads("".join(pieces)))


@pytest.mark.parametrize("seed", range(3))
def test_a_pipeline_restored_again_and_again_gives_the_same_alerts(seed):
    text, baseline, records = eventful(seed), healthy(), []
    reader, pipeline = StraceReader(Origins()), Pipeline(None, baseline)
    reader.begin("story.log")
    for low in range(0, len(text), 7001):
        for batch in [*reader.feed(text[low : low + 7001]), reader.flush()]:
            records += pipeline.take(batch)
        kept = [reader, pipeline.progress, pipeline.watch.slider, pipeline.watch.bursts]
        reader, progress, *windows = restored(kept)
        pipeline = Pipeline(None, baseline, progress=progress)
        pipeline.watch.slider, pipeline.watch.bursts = windows
    records += pipeline.take(reader.close()) + pipeline.finish()
    assert alerts_in(records) == alerts_in(records_of(text, healthy())) != []


@pytest.mark.parametrize("name", ["subprocess:Popen", "tercet.daemon.state:Store", "tercet.daemon.state:Path"])
def test_only_the_package_s_own_values_are_built(name):
    with pytest.raises(ValueError, match="not a class of working memory"):
        memory.unpack({"object": [name, 0, {}]})
