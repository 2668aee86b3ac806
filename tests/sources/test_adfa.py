from random import Random

import pytest

from tercet.sequences import read_sequences
from tercet.sources.formats import Reading
from tercet.syscalls.calls import name_of, numbering
from tests.sources.logs import brief, events, events_in, run_events
from tests.support import shared


@pytest.mark.parametrize(
    "trace",
    [
        "5 3 6 45 ",
        "5\n3\n6\n45",
        '"5"\r"3"\r"6"\r"45"',
        "5,3,6,45\r\n\r\n",
        "\ufeff5\t3\t6\t45\n",
        "syscall\n5\n3\n6\n45\n",
        "pi@gw:~ $ head -n 1 trace 2\n5 3 6 45\npi@gw:~ $ echo 7\n",
        "open read close brk",
    ],
)
def test_a_trace_as_people_save_it(trace):
    assert brief(events_in(trace.encode()), "syscall") == "open read close brk"


def test_numbers_are_those_of_the_architecture():
    assert (
        brief(events_in("0 59 999", "--arch", "amd64"), "syscall", "token")
        == "read:read execve:execve syscall_999:unknown"
    )


def test_a_word_that_is_no_call_is_counted_and_costs_no_other():
    result = run_events("-", input="5 3 6 45 5 3 6 45\n" * 20000 + "ose " + "6 " * 200 + "\n5 x 3\n")
    assert result.stdout.count("\n") == 160202
    assert result.stderr == "tercet: 2 line(s) could not be read; the first is -:20001\n"


def test_traces_of_any_length_keep_their_own_calls(tmp_path):
    random, names = Random(0), numbering("i386")
    lengths = [random.choice([1, 2, 50, 700]) for _ in range(1500)] + [400_000, 1, 30_000]
    traces = {str(tmp_path / f"{n:04}.txt"): random.choices(list(names), k=k) for n, k in enumerate(lengths)}
    for path, calls in traces.items():
        with open(path, "w") as file:
            file.write(random.choice(" \n").join(map(str, calls)))
    found = {each.path: list(map(name_of, each.calls.tolist())) for each in read_sequences([tmp_path])}
    assert found == {path: [names[call] for call in calls] for path, calls in traces.items()}


@pytest.mark.parametrize("last", ["7", "1000"], ids=["by value", "by word"])
def test_every_number_of_up_to_three_digits(last):
    numbers, names = [*range(999, -1, -1), 5, 100, 5], numbering("i386")
    found = events_in(" ".join(map(str, numbers)) + " " + last)[:-1]
    assert [event["syscall"] for event in found] == [names.get(number, f"syscall_{number}") for number in numbers]


def test_the_task_of_a_trace_is_its_path(tmp_path):
    (tmp_path / "a.txt").write_text("5 3")
    assert events(tmp_path)[0] == {"task": str(tmp_path / "a.txt"), "syscall": "open", "token": "open"}


def test_adfa_ld_as_downloaded():
    reading = Reading()
    calls = sum(map(len, reading.batches([str(shared("data/adfa-ld/ADFA-LD.zip"))])))
    assert (reading.files, calls) == (5951, 2_747_550)
    (remark,) = reading.remarks()
    assert "Syscall" in remark and remark.endswith("not a trace or a log")
