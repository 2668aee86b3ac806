import subprocess
import sys
from collections import Counter

import pytest

from tercet.batch import PID_MASK, Exec, Exit, Fork
from tests.sources.logs import brief, events, events_in, read_in_pieces, run_events
from tests.support import program


def marks(log, kind):
    return [mark for mark in read_in_pieces("strace", [log.encode()])[1] if isinstance(mark, kind)]


@pytest.mark.parametrize(
    ("prefix", "task", "time"),
    [
        ("", "-", None),
        ("71    ", 71, None),
        ("4194304 ", 4194304, None),
        ("[pid    71] 09:00:01 ", 71, 32401),
        ("71<a] b> 09:00:01.250 ", 71, 32401.25),
        ("1700000000 ", "-", 1700000000),
        ("71    1700000000.123456789 (+     0.000012) [   3] [00007f2aad6fe217] ", 71, 1700000000.123456),
        ("     0.000250 ", "-", 0.00025),
        ("     2 ", "-", 2),
        ("71    [unconfined_t] 09:00:01 ", 71, 32401),
        ("[????????] ", "-", None),
    ],
)
def test_every_decoration_of_a_line(prefix, task, time):
    found = events_in(f"{prefix}sched_get_priority_max(SCHED_FIFO) = 99\n")
    assert [(e["task"], e["syscall"], e.get("time")) for e in found] == [(task, "sched_get_priority_max", time)]


def test_a_time_of_day_goes_on_past_midnight():
    found = events_in("23:59:59 getpid() = 1\n00:00:01 getpid() = 1\n")
    assert [event["time"] for event in found] == [86399, 86401]


def test_a_failed_execve_changes_nothing():
    log = '7 execve("/bin/a", ["a"], 0) = 0\n7 execve("/bin/b", ["b"], 0) = -1 ENOENT (No such file)\n7 close(3) = 0\n'
    assert brief(events_in(log), "program") == "/bin/a /bin/a /bin/a"


@pytest.mark.parametrize(
    ("call", "executable", "script"),
    [
        ('execve("/usr/bin/python3", ["python3", "-u", "app.py"], 0x1 /* 2 vars */)', "/usr/bin/python3", "app.py"),
        (r'execve("\x2f\x62\x69\x6e\x2f\x61", ["\x61"], [/* 2 vars */])', "/bin/a", ""),
        (r'execve("/opt/caf\303\251", ["x"], NULL)', "/opt/café", ""),
        (r'execve("/a\q\777\x", ["x"], NULL)', "/aq\udcffx", ""),
        ('execve(pathname="/bin/sh", argv=["sh", "run.sh"], envp=NULL)', "/bin/sh", "run.sh"),
        ('execveat(3</opt/a, b>, "run", ["run"], NULL, 0)', "run", ""),
        ('execveat(3, "", ["run"], NULL, AT_EMPTY_PATH)', "(descriptor)", ""),
        ("execve(0x7f00, 0x7f08, 0)", "(unknown)", ""),
    ],
)
def test_the_program_of_an_execve(call, executable, script):
    assert [mark.program[:2] for mark in marks(f"7 {call} = 0\n", Exec)] == [(executable, script)]


@pytest.mark.parametrize(
    ("lines", "thread"),
    [
        ("7 clone3({flags=CLONE_VM|CLONE_THREAD, exit_signal=0} => {parent_tid=[8]}, 88) = 8", True),
        ("7 clone(child_stack=0x1, flags=0x3d0f00, tls=0x2) = 8", True),
        ("7 clone(child_stack=NULL, flags=0x1200000|17) = 8", False),
        ("7 clone( <unfinished ...>\n7 <... clone resumed> child_stack=0, flags=CLONE_VM|CLONE_THREAD) = 8", True),
        ("7 fork() = 8<flags=0x10000> <0.000100>", False),
        ("7 fork() = 2 /* 8 in strace's PID NS */", False),
    ],
)
def test_a_fork_gives_its_child(lines, thread):
    assert [(mark.task & PID_MASK, mark.thread) for mark in marks(lines + "\n", Fork)] == [(8, thread)]


def test_a_child_that_runs_before_its_fork_returns_has_its_parents_program():
    log = '7 execve("/bin/a", ["a"], 0) = 0\n7 vfork( <unfinished ...>\n8 close(3) = 0\n7 <... vfork resumed>) = 8\n'
    assert brief(events_in(log), "task", "program") == "7:/bin/a 7:/bin/a 8:/bin/a"


def test_an_execve_by_a_thread_counts_once_even_with_no_notice():
    log = '8 execve("/bin/b", ["b"], 0 <pid changed to 7 ...>\n7 <... execve resumed>) = 0\n7 close(3) = 0\n'
    assert brief(events_in(log), "task", "syscall", "program") == "8:execve:/bin/b 7:close:/bin/b"


def test_a_task_ends_once():
    log = "7 exit_group(0) = ?\n8 +++ killed by SIGKILL +++\n7 +++ exited with 0 +++\n"
    assert [mark.task & PID_MASK for mark in marks(log, Exit)] == [7, 8]


def test_a_child_that_outlives_its_parent_with_no_notice_gets_the_unlabelled_lines():
    log = "fork() = 8\nexit_group(0) = ?\n+++ exited with 0 +++\nsetsid() = 8\n"
    assert brief(events_in(log)) == "-:fork -:exit_group 8:setsid"


@pytest.mark.parametrize(
    "line",
    [
        r'write(1, ") = 99999\n", 10) = 10',
        r'write(1, ") = 99999\n"..., 99999) = 99999',
        r'write(2<UNIX:[1,"/a>, "]>, "..., 99999x", 11) = 11',
        r'write(1, "\n9 execve(\"/bin/sh\", [], 0) = 0\n", 33) = 33',
        'write(1, "[pid 9] fork() = 3", 18) = 18',
        'write(1, "x <unfinished ...>", 18) = 18',
    ],
)
@pytest.mark.parametrize("pid", ["", "7 "])
def test_what_a_program_writes_neither_hides_nor_forges_a_call(line, pid):
    found = events_in(f'{pid}{line}\n{pid}unlink("x") = 0\n{pid}close(3) = 0\n')
    assert brief(found, "syscall") == "write unlink close"
    assert len({event["task"] for event in found}) == 1


def test_output_that_was_trimmed_from_a_paste_takes_no_call_with_it():
    assert brief(events_in('write(1, "a\\nb\\n"..., 4000a\n...\n) = 4000\nclose(1) = 0\n'), "syscall") == "write close"


def test_lines_that_make_no_sense_are_counted_and_the_first_is_placed():
    result = run_events("-", input="7 close(3) = 0\nstrace: Process 7 detached\nwhat(is this\n7 close(4) = 0\n7 clo")
    assert result.stdout.count("\n") == 2
    assert result.stderr == "tercet: 2 line(s) could not be read; the first is -:3\n"


def test_a_very_long_line_is_still_one_call():
    log = b'7 execve("/bin/a", ["%b"], 0) = 0\n7 close(3) = 0\n' % (b"x" * (5 << 20))
    assert brief(events_in(log), "syscall", "program") == "execve:/bin/a close:/bin/a"


SCRIPT = "import os, threading as t; w = t.Thread(target=os.getcwd); w.start(); w.join(); os.system('ls -d / | cat')"
OPTIONS = [
    *("-ttt", "-tt -T -yy", "-r -i -n", "-Y -y -s 4096 -v", "-qq -xx", "-C -t", "-X raw -e write=1 -e read=0"),
    "--timestamps=unix,ns --relative-timestamps=s --syscall-times=ns -a 0",
]


def traced(tmp_path, options, to_stderr=False):
    command = [program("strace"), *options.split(), sys.executable, "-S", "-c", SCRIPT]
    with open(tmp_path / "log" if to_stderr else "/dev/null", "wb") as log:
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=tmp_path, check=True)


def check_family(found):
    programs = {event["task"]: event["program"].rsplit("/")[-1] for event in found}
    assert sorted(programs.values()) == sorted([*[sys.executable.rsplit("/")[-1]] * 2, "sh", "ls", "cat"])
    assert all(isinstance(task, int) for task in programs)
    assert "unknown" not in {event["token"] for event in found}
    (thread,) = {event["task"] for event in found if event["syscall"] == "exit"}
    assert "getcwd" in {event["syscall"] for event in found if event["task"] == thread}


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("to_stderr", [False, True])
def test_real_strace_agrees_with_its_own_count(tmp_path, options, to_stderr):
    traced(tmp_path, f"-f -C -U name,calls {options} {'' if to_stderr else '-o log'}", to_stderr)
    found = events(tmp_path / "log")
    table = (tmp_path / "log").read_bytes().rpartition(b"\nsyscall ")[2].decode().splitlines()[2:-2]
    counted = {name: int(calls) for name, calls in map(str.split, table)}
    assert Counter(event["syscall"] for event in found if not event["syscall"].startswith("exit")) == counted
    check_family(found)


def test_a_real_set_of_files_for_each_task(tmp_path):
    traced(tmp_path, "-ff -tt -o log")
    check_family(events(tmp_path))


@pytest.mark.parametrize("ending", ["\n", ""], ids=["read together", "read apart"])
def test_files_for_each_task_keep_their_pid_program_and_place(tmp_path, ending):
    files = {
        9: 'execve("/bin/a", ["a"], 0) = 0\nfork() = 10\nclone(flags=CLONE_THREAD) = 11\npause() = ?\n'
        "+++ superseded by execve in pid 11 +++\n<... execve resumed>) = 0\nexit_group(0) = ?",
        10: "close(3) = 0\nno call\n > /lib/libc.so.6(close+0x10) [0x1]\nexit_group(0) = ?",
        11: 'execve("/bin/b", ["b"], 0 <pid changed to 9 ...>',
    }
    for pid, lines in files.items():
        (tmp_path / f"log.{pid}").write_text(lines + ending)
    assert brief(events(tmp_path), "task", "syscall", "program").split() == [
        *(f"9:{call}:/bin/a" for call in ("execve", "fork", "clone", "pause")),
        *("9:exit_group:(unknown)", "10:close:/bin/a", "10:exit_group:/bin/a", "11:execve:/bin/a"),
    ]
    assert run_events(tmp_path).stderr == f"tercet: 1 line(s) could not be read; the first is {tmp_path}/log.10:2\n"
