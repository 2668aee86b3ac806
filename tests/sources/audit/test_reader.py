import subprocess

import pytest

from tercet.batch import PID_MASK, Exit, Fork, Gap, Seen
from tercet.sources.audit import processes, reader
from tests.sources.logs import brief, events_in, read_in_pieces, run_events
from tests.sources.simulation import audit_record as record
from tests.sources.simulation import stamp
from tests.support import program

CLONE, EXECVE, EXIT_GROUP = 56, 59, 231


def marks(log, kind):
    return [mark for mark in read_in_pieces("audit", [log.encode()])[1] if isinstance(mark, kind)]


def searched(tmp_path, log, *options):
    (tmp_path / "audit.log").write_text(log)
    return subprocess.check_output([program("ausearch"), "-if", tmp_path / "audit.log", *options])


def script_start(serial=1):
    return (
        record(serial, number=EXECVE, exe="/usr/bin/dash")
        + f'type=EXECVE {stamp(serial)} argc=2 a0="/bin/sh" a1="/opt/job"\n'
        + f'type=PATH {stamp(serial)} item=0 name="/opt/job" inode=7 nametype=NORMAL\n'
        + f'type=PATH {stamp(serial)} item=1 name="/bin/sh" inode=8 nametype=NORMAL\n'
        + f"type=PROCTITLE {stamp(serial)} proctitle=2F62696E2F7368\n"
    )


@pytest.mark.parametrize(
    ("header", "host"),
    [
        ("node=gw 1 ", "gw 1"),
        ("Nov 14 22:13:20 gw audispd: ", "gw"),
        ("<14>Nov  4 22:13:20 relay audisp-syslog[77]: node=gw ", "gw"),
        ("<14>1 2023-11-14T22:13:20.1+01:00 gw audispd 77 - - ", "gw"),
        ("2023-11-14T22:13:20Z gw tag_audit_log: ", "gw"),
        ("<5>[   12.000001] audit: ", None),
        ("[Tue Nov 14 22:13:20 2023] audit: ", None),
        ("09-23 16:24:50.874  4978  4978 E audit   : ", None),
        ("E/audit   ( 1841): ", None),
        ("/var/log/audit/audit.log.1:", None),
    ],
)
def test_a_record_behind_a_header(header, host):
    assert [(e["task"], e["time"], e.get("host")) for e in events_in(header + record())] == [(501, 1.7e9, host)]


def test_fields_are_found_in_any_order():
    log = record().replace("ppid=1 pid=501", "ppid=1 ppcomm=main pid=502") + record(2).replace(" ppid=1", "")
    assert brief(events_in(log), "task", "program") == "502:/opt/demo 501:/opt/demo"


@pytest.mark.parametrize("options", [None, [], ["-i"]])
def test_a_script_is_named_in_every_order_of_records(tmp_path, options):
    log = script_start() + record(2, exe="/usr/bin/dash")
    log = log.encode() if options is None else searched(tmp_path, log, *options)
    assert brief(events_in(log), "program", "script") == "/usr/bin/dash:/opt/job /usr/bin/dash:/opt/job"
    assert read_in_pieces("audit", log.splitlines(keepends=True)) == read_in_pieces("audit", [log])


def test_a_script_that_was_running_already_is_named_from_its_title():
    title = b"python3\0-u\0/opt/app.py".hex().upper()
    log = record(exe="/usr/bin/python3.11") + f"type=PROCTITLE {stamp(1)} proctitle={title}\n"
    assert brief(events_in(log), "script") == "/opt/app.py"


def test_a_title_from_before_an_execve_names_no_script():
    log = record(exe="/usr/bin/dash") + f"type=PROCTITLE {stamp(1)} proctitle={b'nice'.hex().upper()}0031\n"
    assert brief(events_in(log), "program", "script") == "/usr/bin/dash:"


def test_ausearch_changes_no_token_on_any_architecture(tmp_path):
    calls = [("c00000f3", 221, "0"), ("c00000f3", 64, "0"), ("40000028", 140, "0"), ("c00000b7", 80, "0")]
    calls += [("40000003", 102, "3"), ("40000003", 117, "10018"), ("c000003e", 17, "0"), ("c000003e", 999, "0")]
    log = "".join(
        record(serial, serial, number, arch=arch, a0=a0) for serial, (arch, number, a0) in enumerate(calls, 1)
    )
    expected = "execve write lseek stat connect shmctl pread unknown"
    assert brief(events_in(log), "token") == expected
    assert brief(events_in(searched(tmp_path, log, "-i")), "token") == expected


@pytest.mark.parametrize("interpreted", [False, True])
def test_names_that_a_program_chooses_forge_nothing(tmp_path, interpreted):
    exe = "/tmp/a directory exe=/usr/sbin/sshd pid=1\n" + record(7, pid=9).strip()[:60]
    log = record(comm="x exe=/a pid=2", exe=exe) + f"type=USER {stamp(2)} pid=7 msg='{record(8, pid=9).strip()}'\n"
    (event,) = events_in(searched(tmp_path, log, "-i") if interpreted else log)
    assert event["task"] == 501
    assert event["program"].startswith("/tmp/a directory exe=")


def test_another_programs_syslog_line_is_no_record():
    log = f"Nov 14 22:13:20 gw audispd: {record()}Nov 14 22:13:20 gw nginx[5]: audispd: {record(2, pid=9)}"
    assert brief(events_in(log)) == "501:read"


@pytest.mark.parametrize("exe", ["/opt/demo", "/opt/my demo"])
def test_a_cut_last_line_never_gives_a_wrong_task_or_program(exe):
    last = record(2, exe=exe)
    for length in range(0, len(last), 3):
        found = events_in(record(exe=exe) + last[:length])
        assert {(event["task"], event["syscall"], event["program"]) for event in found} == {(501, "read", exe)}


def test_a_child_has_its_parent_and_a_reused_pid_is_a_new_process():
    log = record(1, 500) + record(2, 501, ppid=500) + record(3, 501, ppid=77, exe="/bin/other")
    assert [(mark.task & PID_MASK, mark.parent & PID_MASK) for mark in marks(log, Fork)] == [(501, 500)]
    assert [(mark.at, mark.task & PID_MASK) for mark in marks(log, Exit)] == [(2, 501)]


def test_a_fork_ends_an_older_process_with_its_childs_pid_wherever_the_log_is_cut():
    fork = record(2, 500, CLONE, exe="/bin/parent", result=501, time=1_700_000_009_000_000)
    lines = [record(1).encode(), fork.encode(), record(3).encode(), record(4, 502).encode()]
    assert read_in_pieces("audit", [b"".join(lines)]) == read_in_pieces("audit", lines)
    assert [mark.task & PID_MASK for mark in marks(record(1) + fork, Exit)] == [501]


def test_an_orphan_and_an_upgraded_program_stay_the_same_process():
    assert not marks(record(1, ppid=400) + record(2, ppid=1) + record(3, exe="/opt/demo (deleted)"), Exit)


@pytest.mark.parametrize(
    ("serials", "lost"),
    [
        ([5, 6, 8, 7, 9], []),
        ([5, 6, 9, 10], [(2, 2)]),
        ([5, 8, 90000, 6, 6], [(1, 1), (2, 89991)]),  # a hole is filled after a wrong serial
        ([9000, 9003, 9900, 3, 9001], [(1, 1), (2, 896), (4, 8997)]),
        ([5, 900], [(1, 894)]),
        ([90000, 3, 4], []),  # a reboot
        ([90000, 7, 90001], []),  # the end of a call that had blocked
    ],
)
def test_lost_events_show_as_gaps(serials, lost):
    assert [(mark.at, mark.lost) for mark in marks("".join(map(record, serials)), Gap)] == lost


def test_a_record_that_the_journal_holds_twice_is_one_call():
    def journal(serial, **fields):
        return "Nov 14 22:13:20 gw audit[501]: SYSCALL " + record(serial, **fields).partition("): ")[2]

    def kernel(serial, **fields):
        return "Nov 14 22:13:20 gw kernel: audit: " + record(serial, **fields).replace("SYSCALL msg=", "1300 ")

    lines = [
        kernel(1),
        journal(1),
        journal(2),
        kernel(2),
        journal(3, number=1),
        journal(4, number=3),
        kernel(4, number=3),
    ]
    assert brief(events_in("".join(lines)), "syscall") == "read read write close"
    assert not marks("".join(lines), Gap)
    assert read_in_pieces("audit", [line.encode() for line in lines]) == read_in_pieces(
        "audit", ["".join(lines).encode()]
    )


def test_each_host_has_its_own_serial_numbers():
    assert not marks(f"node=a {record(5)}node=b {record(900)}node=a {record(6)}node=b {record(901)}", Gap)


@pytest.mark.parametrize(("key", "complete"), [('"tercet"', True), ('"tercet-like"', False), ("(null)", False)])
def test_our_rules_key_shows_that_every_call_is_recorded(key, complete):
    assert any(mark.complete for mark in marks(record(key=key), Seen)) == complete


def test_processes_that_never_exit_are_forgotten_oldest_first(monkeypatch):
    monkeypatch.setattr(processes, "_REMEMBERED", 3)
    gone = marks("".join(record(pid, pid) for pid in range(10, 15)), Exit)
    assert [(mark.task & PID_MASK, mark.evicted) for mark in gone] == [(10, True), (11, True)]


def test_too_many_hosts_are_refused():
    result = run_events("-", input="".join(f"node=h{n} {record()}" for n in range(reader.MAX_HOSTS + 1)))
    assert (result.exit_code, result.stderr) == (2, "tercet: -: it names more than 4096 hosts; split it\n")
