import os
import platform
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tercet.batch import PID_MASK, SECOND, Exec, Exit, Fork, Gap, Open, Seen, join
from tercet.sources.kernel.enclosure import start_in
from tercet.syscalls.calls import TOKEN_OF, name_of
from tercet.syscalls.vocabulary import TOKENS
from tests.outputs.collectors import wait_for
from tests.sources.kernel.live import drain, flood, marks, names_by_task, python, run, watch
from tests.support import program

PYTHON = os.path.realpath(sys.executable)


def test_marks_are_in_order_with_the_calls(cgroup):
    with watch(cgroup) as source:
        began = time.time()
        shell = run(cgroup, "/bin/sh", "-c", "/bin/true; exit 0")
        ended = time.time()
        batch = drain(source)
    assert [type(mark) for mark in batch.marks] == [Open, Seen, Exec, Fork, Exec, Exit, Exit]
    opening, seen, first, fork, second, child_exit, shell_exit = batch.marks
    assert opening.scope == "thread"
    assert (seen.program.executable, seen.parent & PID_MASK) == (PYTHON, os.getpid())
    assert first.program[:4] == (os.path.realpath("/bin/sh"), "", "/bin/sh", True)
    assert (fork.parent & PID_MASK, fork.task, fork.thread) == (shell, second.task, False)
    assert second.program.name == "/bin/true"

    def call_before(mark, task):
        return name_of(batch.call[: mark.at][batch.task[: mark.at] == task][-1])

    assert call_before(fork, fork.parent) in ("vfork", "clone")
    assert call_before(second, second.task) == "execve"
    assert call_before(child_exit, fork.task) == call_before(shell_exit, fork.parent) == "exit_group"
    assert fork.task not in batch.task[: fork.at]
    assert began - 0.01 <= batch.time.min() / SECOND <= fork.time / SECOND <= batch.time.max() / SECOND <= ended + 0.01


def test_threads_have_their_own_sequences_and_one_may_exec(cgroup):
    code = """if True:
        import os, threading, time
        def work(): [os.getppid() for _ in range(50)]; os.execv("/bin/true", ["true"])
        threading.Thread(target=work).start()
        time.sleep(20)"""
    with watch(cgroup) as source:
        leader = run(cgroup, *python(code))
        batch = drain(source)
    (thread,) = marks(batch, Fork)
    assert thread.thread
    names = names_by_task(batch)
    assert (names[thread.task & PID_MASK].count("getppid"), names[leader].count("getppid")) == (50, 0)
    takeover = marks(batch, Exec)[-1]
    assert (takeover.task & PID_MASK, takeover.thread) == (leader, thread.task)


@pytest.mark.parametrize("retitled", [False, True])
def test_a_task_older_than_the_agent_is_the_same_program(cgroup, tmp_path, retitled):
    script = tmp_path / "gate way.pl"
    script.write_text(f"#!{program('perl')}\n$| = 1; $0 = 'worker: idle' if {int(retitled)}; print 1; <STDIN>;")
    script.chmod(0o755)
    (cgroup / "gateway.service/inner").mkdir(parents=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with watch(cgroup) as early, start_in(cgroup / "gateway.service/inner", [script, "--key=secret"], **pipes) as child:
        child.stdout.read(1)
        with watch(cgroup) as late:
            child.communicate()
            (seen,) = marks(drain(late), Seen)
        (started,) = marks(drain(early), Exec)
    assert seen.program == started.program
    assert (seen.program.script, seen.parent & PID_MASK) == (str(script), os.getpid())
    assert seen.unit == started.unit != ""
    assert "secret" not in repr(seen)


def test_an_upgrade_changes_the_build_and_odd_paths_survive(cgroup, tmp_path):
    path = tmp_path.joinpath(*"abcdefghijklmnopqrst", os.fsdecode(b"caf\xe9 \n" + b"\x08\0\0\0".replace(b"\0", b"x")))
    path.parent.mkdir(parents=True)
    shutil.copy("/bin/true", path)
    with watch(cgroup) as source:
        run(cgroup, path)
        run(cgroup, path, *["\x08", "", "", "", "0123456789a"] * 2000)  # these look like the headers of calls
        os.utime(path, (1e9, 1e9))
        run(cgroup, path)
        batch = drain(source)
    old, same, new = (mark.program for mark in marks(batch, Exec))
    assert old.executable == os.fsencode(path).decode(errors="backslashreplace")
    assert old == same != new
    assert new.build == f"{path.stat().st_size}-1000000000"
    assert len(names_by_task(batch)) == 3


def test_only_what_is_named_is_captured_also_after_a_restart(cgroup):
    unit = f"{cgroup.name}-a.service"
    deep = cgroup.joinpath("site/line", *"x" * 40)
    with watch(cgroup / "site/line", units=[unit.removesuffix(".service")]) as source:
        assert source.watching == []
        wanted = [run(cgroup / unit, "true"), run(deep, "true")]
        assert source.watching == [unit, str(cgroup / "site/line")]
        (cgroup / unit).rmdir()
        wanted.append(run(cgroup / unit, "true"))
        for other in "site", "line", "site/line2", "other/site/line", f"{unit}2":
            run(cgroup / other, "true")
        assert list(names_by_task(drain(source))) == wanted


def test_a_task_that_leaves_has_ended(cgroup):
    (cgroup / "out").mkdir()
    with watch(cgroup / "in") as source:
        run(cgroup / "in", "sh", "-c", f"echo 0 > {cgroup}/out/cgroup.procs; /bin/true")
        batch = drain(source)
    assert [type(mark) for mark in batch.marks] == [Open, Seen, Exec, Exit]


def test_the_agent_never_watches_itself(cgroup):
    code = f"""if True:
        import subprocess, time
        from tercet.batch import Origins
        from tercet.sources.kernel import KernelSource
        source = KernelSource(Origins(), cgroups=["{cgroup}"])
        subprocess.run("true")
        assert [len(batch) for batch in source.poll()] == [0]"""
    run(cgroup, sys.executable, "-c", code)
    run(cgroup, program("unshare"), "--pid", "--fork", "--mount-proc", sys.executable, "-c", code)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86_64")
def test_32_bit_calls_use_their_own_table(cgroup):
    # push rbx; mov eax, edi; mov ebx, esi; xor ecx, ecx; int 0x80; pop rbx; ret
    code = """if True:
        import ctypes, mmap
        page = mmap.mmap(-1, 4096, prot=7)
        page.write(bytes.fromhex("53 89f8 89f3 31c9 cd80 5b c3"))
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        call = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int)(address)
        native = ctypes.CDLL(None).syscall
        call(64, 0); call(102, 3); native(102); native(0x40000000 | 39); native(999); native(-5)"""
    with watch(cgroup) as source:
        run(cgroup, *python(code))
        calls = drain(source).call.tolist()
    calls = calls[[name_of(call) for call in calls].index("getppid") :][:6]
    assert list(map(name_of, calls)) == ["getppid", "socketcall", "getuid", "getpid", "syscall_999", "syscall_-1"]
    assert TOKENS[TOKEN_OF[calls[1]]] == "connect"


def test_read_plus_lost_equals_made_and_a_flood_hides_no_one(cgroup):
    with watch(cgroup) as source:
        run(cgroup, *flood(2))
        overhead = len(drain(source)) - 2
        loud = run(cgroup, *flood(1_000_000))
        quiet = run(cgroup, *flood(5_000))
        batch = drain(source)
    lost = sum(gap.lost for gap in marks(batch, Gap))
    assert lost > 500_000
    assert len(batch) + lost == 1_005_000 + 2 * overhead
    assert np.count_nonzero(batch.task & PID_MASK == quiet) == 5_000 + overhead
    assert {gap.task & PID_MASK for gap in marks(batch, Gap)} == {loud}


def test_a_flood_of_processes_hides_no_other_cgroup(cgroup):
    with watch(cgroup) as source:
        run(cgroup / "loud", "sh", "-c", f"for i in $(seq 60); do {' '.join(flood(15_000))}; done")
        quiet = run(cgroup / "quiet", *flood(5_000))
        batch = drain(source)
    assert source.lost > 300_000
    assert np.count_nonzero(batch.task & PID_MASK == quiet) > 5_000
    assert quiet not in {gap.task & PID_MASK for gap in marks(batch, Gap)}


def test_a_loss_breaks_the_sequence_where_it_happened(cgroup):
    code = "import os\nfor _ in range(500_000): os.getppid()\nos.write(1, b'.'); os.read(0, 1); os.getpgrp()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with watch(cgroup) as source, start_in(cgroup, python(code), **pipes) as child:
        child.stdout.read(1)
        before = drain(source)
        child.communicate()
        batch = join([before, drain(source)])
    resumed = next(
        at
        for at in range(len(batch) - 200, len(batch))
        if name_of(batch.call[at - 1]) == "getppid" != name_of(batch.call[at])
    )
    assert resumed in [gap.at for gap in marks(batch, Gap) if not gap.lost]


def test_reading_beside_busy_producers_is_exact(cgroup):
    """Several laps of the ring, with long records, busy records and wraps in the way."""
    script = f"for i in $(seq 15); do {' '.join(flood(6_000))}; done"
    with watch(cgroup) as source:
        batches = []
        for _ in range(10):  # a round fits in the ring, so a reader that is held up loses nothing
            children = [start_in(cgroup, ["sh", "-c", script]) for _ in range(3)]
            while any(child.poll() is None for child in children):
                batches += source.poll()
            while polled := source.poll():
                batches += polled
        batch = join(batches)
    floods = [mark.task for mark in marks(batch, Exec) if mark.program.name.endswith("/dd")]
    counts = dict(zip(*np.unique(batch.task, return_counts=True), strict=True))
    assert (len(floods), source.lost, len({counts[task] for task in floods})) == (450, 0, 1)
    assert max(map(len, batches)) <= 65_536


def test_polls_slow_down_when_idle(cgroup):
    with watch(cgroup) as source:
        run(cgroup, *flood(200_000))
        source.poll()
        assert source.interval == 0
        for _ in range(12):
            source.poll()
            time.sleep(0.001)
        assert source.interval == 0.25


def test_nothing_stays_in_the_kernel_after_a_kill(cgroup):
    code = f"""if True:
        from tercet.batch import Origins
        from tercet.sources.kernel import KernelSource
        source = KernelSource(Origins(), cgroups=["{cgroup}"])
        print(flush=True); input()"""
    bpftool = program("bpftool")
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        agent.stdout.readline()
        rows = [
            row.split() for info in Path(f"/proc/{agent.pid}/fdinfo").iterdir() for row in info.read_text().splitlines()
        ]
        held = {(row[0].removesuffix("_id:"), row[1]) for row in rows if row[0] in ("prog_id:", "map_id:")}

        def remaining():
            shown = (
                subprocess.run([bpftool, kind, "show", "id", number], capture_output=True) for kind, number in held
            )
            return sum(result.returncode == 0 for result in shown)

        assert remaining() == len(held) > 8
        agent.kill()
    wait_for(lambda: not remaining())


def test_close_gives_every_descriptor_back(cgroup):
    before = os.listdir("/proc/self/fd")
    with watch(cgroup) as source:
        run(cgroup, "true")
        kept = source.poll()
    assert os.listdir("/proc/self/fd") == before
    assert len(kept[0]) > 0
