"""Live capture of a cgroup that the test made itself."""

import subprocess
import sys
from collections import defaultdict
from contextlib import closing, contextmanager

import pytest

from tercet.batch import PID_MASK, Origins, join
from tercet.sources.kernel import KernelSource, checks
from tercet.sources.kernel.enclosure import OwnCgroup, start_in
from tercet.syscalls.calls import name_of


def require_capture():
    if lacking := checks.missing():
        pytest.skip(lacking[0][0])


@contextmanager
def own_cgroup():
    require_capture()
    with OwnCgroup() as cgroup:
        yield cgroup.folder


def watch(*cgroups, units=()):
    return closing(KernelSource(Origins(), units, cgroups))


def run(folder, *command):
    folder.mkdir(parents=True, exist_ok=True)
    with start_in(folder, command, stderr=subprocess.DEVNULL) as child:
        assert child.wait() == 0
    return child.pid


def python(code):
    return sys.executable, "-S", "-c", code


def flood(calls):
    return "dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={calls // 2}", "status=none"


def drain(source):
    batches = []
    while polled := source.poll():
        batches += polled
    return join(batches) if batches else None


def marks(batch, kind):
    return [mark for mark in batch.marks if isinstance(mark, kind)]


def names_by_task(batch):
    names = defaultdict(list)
    for task, call in zip(batch.task.tolist(), batch.call.tolist(), strict=True):
        names[task & PID_MASK].append(name_of(call))
    return names
