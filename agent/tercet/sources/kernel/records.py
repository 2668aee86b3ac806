"""Turns the records that bpf/capture.c writes into a batch."""

import os
import platform
import struct
import time

import numpy as np

from tercet.arrays import Calls, Ints
from tercet.batch import PID_BITS, Batch, Exec, Exit, Fork, Gap, Mark, Seen
from tercet.programs import Program, identify, is_interpreter
from tercet.sources.kernel.ring import Chunk
from tercet.syscalls.calls import resolve

CAUSE = "ring_full"
_SEEN, _EXEC, _FORK, _THREAD, _EXIT, _GAP = range(1, 7)
_MARK = struct.Struct("QB?III")
_DESCRIPTION = struct.Struct("qqHHHH")
_TASK_BITS, _CODE_BITS, _STAMP_BITS, _TICK_BITS = 22, 12, 30, 12  # a call's word, from its low end; a tick is 4096 ns
_NATIVE, _COMPAT, _X32, _SPECIAL = range(4)
_UNRESOLVED = 0xFFFF
_CLOCK_STEP = 100_000_000
_INSTALLED = ("/usr/", "/opt/", "/etc/", "/srv/", "/bin/", "/sbin/", "/lib/")


class Decoder:
    def __init__(self, origin: int) -> None:
        self.origin = origin
        self.base = origin << PID_BITS
        self._calls = np.full(1 << _CODE_BITS, _UNRESOLVED, np.uint16)
        self._boot = 0  # nanoseconds from the epoch to boot

    def batch(self, chunk: Chunk) -> Batch:
        now = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        if abs((boot := time.time_ns() - now) - self._boot) > _CLOCK_STEP:
            self._boot = boot
        words = chunk.calls.view(np.int64)
        marks = [mark for at, record in chunk.marks for mark in self._marks(at, record)]
        task = words & ((1 << _TASK_BITS) - 1)
        task |= self.base
        return Batch(
            task, self._resolve((words >> _TASK_BITS) & ((1 << _CODE_BITS) - 1)), self._times(words, now), marks
        )

    def _resolve(self, codes: Ints) -> Calls:
        calls = self._calls.take(codes)
        if calls.max(initial=0) == _UNRESOLVED:
            for code in set(codes[calls == _UNRESOLVED].tolist()):
                self._calls[code] = call_of(code, platform.machine())
            calls = self._calls.take(codes)
        return calls

    def _times(self, words: Ints, now: int) -> Ints:
        """A stamp wraps every 73 minutes, so it is read as an age. A little slack covers clocks of other cores."""
        latest = (now >> _TICK_BITS) + 256
        times = words >> (_TASK_BITS + _CODE_BITS)
        np.subtract(latest, times, out=times)
        times &= (1 << _STAMP_BITS) - 1
        times <<= _TICK_BITS
        np.subtract((latest << _TICK_BITS) + self._boot, times, out=times)
        times //= 1000
        return times

    def _marks(self, at: int, record: bytes) -> list[Mark]:
        nanoseconds, kind, after_gap, task, other, process = _MARK.unpack_from(record)
        when = ((nanoseconds >> _TICK_BITS << _TICK_BITS) + self._boot) // 1000
        task, other, process = self.base | task, self.base | other, self.base | process
        # The count of lost calls comes separately: a task may never get to write another record.
        marks: list[Mark] = [Gap(at, self.origin, CAUSE, task=task if kind == _SEEN else other)] if after_gap else []
        if kind in (_FORK, _THREAD):
            marks.append(Fork(at, task, other, kind == _THREAD, when))
        elif kind == _EXIT:
            marks.append(Exit(at, task))
        elif kind == _EXEC:
            program, unit = _described(record)
            marks.append(Exec(at, task, program, when, unit, other if other != task else 0))
        elif kind == _SEEN:
            program, unit = _described(record)
            marks.append(Seen(at, task, program, other, process if process != task else 0, unit))
        return marks


def call_of(code: int, machine: str) -> int:
    """The inverse of `code_of` in the C source."""
    table, number = divmod(code, 1024)
    if table == _NATIVE:
        return resolve(machine, number)
    if table == _COMPAT:
        return resolve("i386" if machine == "x86_64" else "arm", number)
    if table == _X32:
        return resolve(machine, 0x40000000 | number)
    family, member = divmod(number, 256)
    if family < 2:
        return resolve("i386", (102, 117)[family], member)
    return resolve("arm", 0xF0000 | member) if family == 2 else resolve(machine, -1)


def _described(record: bytes) -> tuple[Program, str]:
    size, modified, *lengths = _DESCRIPTION.unpack_from(record, _MARK.size)
    texts, start = [], _MARK.size + _DESCRIPTION.size
    for length in lengths:
        texts.append(record[start : start + length].decode(errors="backslashreplace"))
        start += length
    unit, invoked, names, arguments = texts
    executable = "/" + "/".join(reversed(names.split("\0")[:-1]))
    invoked = invoked.rstrip("\0")
    argv = arguments.split("\0")[:-1]  # what follows the last NUL was cut short
    if is_interpreter(executable) and invoked not in argv[:3] and _is_script(invoked, argv):
        argv = [executable, invoked]
    program = identify(invoked, argv, executable, f"{size}-{modified}")
    return program._replace(build=program.build + _script_build(program.script)), unit.rstrip("\0").removeprefix("_")


def _is_script(invoked: str, argv: list[str]) -> bool:
    """Whether an interpreter was started through a `#!` file, and has since overwritten its arguments with a title."""
    named = os.path.basename(invoked)
    plain = bool(argv) and os.path.basename(argv[0]).lstrip("-") == named
    return bool(named) and not plain and not is_interpreter(invoked) and not invoked.startswith(("/proc/", "/dev/fd/"))


def _script_build(script: str) -> str:
    """An installed script is upgraded apart from its interpreter. Other folders may be private, or on a hung mount."""
    if not script.startswith(_INSTALLED):
        return ""
    try:
        status = os.stat(script)
    except OSError:
        return ""
    return f"+{status.st_size}-{int(status.st_mtime)}"
