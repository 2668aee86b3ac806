"""Seeded properties of both log readers. TERCET_FUZZ=N runs N seeds of each."""

import os
from dataclasses import fields
from random import Random

import pytest

from tests.sources.logs import cut, events_in, read_in_pieces
from tests.sources.simulation import as_audit, as_strace, damaged, history

SEEDS = range(int(os.environ.get("TERCET_FUZZ", 12)))
FORMS = {
    "file": ("strace", lambda *given: as_strace(*given, stderr=False)),
    "stderr": ("strace", lambda *given: as_strace(*given, stderr=True)),
    "audit": ("audit", as_audit),
}


def made_up(form, seed, steps=500):
    random = Random(seed)
    happenings = history(random, steps)
    return FORMS[form][1](happenings, random), [call for kind, call in happenings if kind == "enter"], random


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", FORMS)
def test_each_call_is_read_once_with_its_task_and_program(form, seed):
    log, calls, _ = made_up(form, seed)
    found = events_in(log)
    assert [(event["task"], event["syscall"], event.get("program")) for event in found] == [
        (call.pid, call.name, call.program) for call in calls
    ]
    if "time" in found[0]:
        elapsed = [event["time"] - found[0]["time"] for event in found]
        assert elapsed == pytest.approx([(call.time - calls[0].time) / 1e6 for call in calls], abs=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("faults", [0, 40])
def test_the_cut_of_the_input_never_matters(form, seed, faults):
    log, _, random = made_up(form, seed)
    log = damaged(log, random, faults)
    whole = read_in_pieces(FORMS[form][0], [log])
    assert read_in_pieces(FORMS[form][0], cut(log, random, 4)) == whole
    assert read_in_pieces(FORMS[form][0], cut(log, random, 120)) == whole


@pytest.mark.parametrize("form", FORMS)
def test_a_reader_goes_on_from_its_fields_alone(form):
    def restored(reader):
        if reader.holding:
            return reader
        swapped.append(reader)
        return type(reader)(**{field.name: getattr(reader, field.name) for field in fields(reader)})

    log, _, random = made_up(form, 0)
    swapped = []
    assert read_in_pieces(FORMS[form][0], cut(log, random, 100), restored) == read_in_pieces(FORMS[form][0], [log])
    assert len(swapped) > 10
