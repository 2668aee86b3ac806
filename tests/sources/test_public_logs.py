"""Logs that others wrote, and one small case for each fault that other readers have had."""

import csv
import gzip
from collections import defaultdict

import pytest

from tests.sources.logs import brief, events, events_in, run_events
from tests.support import ROOT, shared

DENSE = {
    "audit-raw": 2864,
    "audit-enriched": 2874,
    "ausearch-i": 2874,
    "journald-short": 2869,
    "journald-short-iso-precise": 2869,
    "syslog-audisp": 1067,
    "syslog-kernel-noauditd": 4,
    "strace-f-ttt": 2850,
}


def rows(table):
    path = ROOT.parent / "shared" / table
    if not path.exists():
        return [pytest.param(None, marks=pytest.mark.skip(f"needs ../shared/{table}"))]
    return [pytest.param(row, id=row["file"]) for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t")]


def tasks(found):
    return {(event.get("host"), event["task"]) for event in found}


@pytest.mark.parametrize("row", rows("logs/EXPECTED.tsv"))
def test_a_public_log_gives_its_answer(row):
    found = events(shared(f"logs/{row['file']}"))
    assert (len(found), len(tasks(found))) == (int(row["events"]), int(row["distinct_pids"]))
    assert ",".join(event["syscall"] for event in found[:5]) == row["first_5"]


@pytest.mark.parametrize("row", rows("logs/cases/CASES.tsv"))
def test_a_known_fault_is_absent(row):
    found = events(*(shared(f"logs/cases/{name}") for name in row["file"].split(" + ")))
    expected = row["right_result(pid:name in order)"]
    for event in found if "/" in expected else ():
        event["task"] = f"{event['host'].replace(' ', '_')}/{event['task']}"
    assert brief(found) == expected
    assert (len(found), len(tasks(found))) == (int(row["events"]), int(row["distinct_pids"]))


@pytest.mark.parametrize("row", rows("logs/EXPECTED.tsv"))
def test_a_log_copied_from_a_terminal_on_windows_reads_the_same(row):
    log = shared(f"logs/{row['file']}").read_bytes()
    saved = b"\xef\xbb\xbfroot@gw:~# cat log\r\n\r\n" + log.replace(b"\n", b"     \r\n") + b"\r\n\r\nroot@gw:~# "
    assert events_in(saved) == events_in(log)


@pytest.mark.parametrize("name", DENSE)
def test_every_call_of_a_dense_log_is_read(name):
    result = run_events(shared(f"logs/dense/{name}.log.gz"))
    assert result.stdout.count("\n") == DENSE[name]
    assert "could not be read" not in result.stderr


def test_ausearch_changes_no_token_or_program():
    def sequences(name):
        found = defaultdict(list)
        for event in events(shared(f"logs/dense/{name}.log.gz")):
            found[event["task"]].append((event["token"], event.get("program"), event.get("script")))
        return {task: sorted(calls, key=str) for task, calls in found.items()}

    assert sequences("ausearch-i") == sequences("audit-enriched")


@pytest.mark.parametrize("form", ["audit-raw", "journald-short"])
def test_strace_and_audit_give_one_program_the_same_tokens(form):
    def tokens_of_sleep(name):
        log = gzip.decompress(shared(f"logs/dense/{name}.log.gz").read_bytes())
        runs = [event for event in events_in(log) if event.get("program", "").endswith("/sleep")]
        return [event["token"] for event in runs if event["task"] == runs[-1]["task"]]

    assert len(tokens_of_sleep(form)) > 20
    assert tokens_of_sleep(form) == tokens_of_sleep("strace-f-ttt")
