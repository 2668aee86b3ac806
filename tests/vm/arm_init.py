"""The first process of the aarch64 guest: captures a 64-bit and a 32-bit program, and prints what it read."""

import ctypes
import json
import struct
from pathlib import Path

libc = ctypes.CDLL(None)
for kind, place in ("proc", "/proc"), ("sysfs", "/sys"), ("cgroup2", "/sys/fs/cgroup"):
    Path(place).mkdir(exist_ok=True)
    assert libc.mount(kind.encode(), place.encode(), kind.encode(), 0, None) == 0


def arm_program(path):
    """A static 32-bit ELF file that calls getpid (20), set_tls (0xf0005) and exit_group (248)."""
    svc = 0xEF000000
    code = struct.pack("<9I", 0xE3A07014, svc, 0xE3A0780F, 0xE2877005, svc, 0xE3A00000, 0xE3A070F8, svc, 0)
    header = struct.pack("<16s2H5I6H", b"\x7fELF\1\1\1", 2, 40, 1, 0x10054, 52, 0, 0x5000000, 52, 32, 1, 0, 0, 0)
    segment = struct.pack("<8I", 1, 0, 0x10000, 0x10000, 84 + len(code), 84 + len(code), 5, 0x1000)
    path.write_bytes(header + segment + code)
    path.chmod(0o755)
    return path


def captured(*command):
    from tercet.batch import Exec, Origins, join
    from tercet.sources.kernel import KernelSource
    from tercet.sources.kernel.enclosure import OwnCgroup, start_in
    from tercet.syscalls.calls import name_of

    with OwnCgroup() as cgroup:
        source = KernelSource(Origins(), cgroups=[cgroup.folder])
        start_in(cgroup.folder, command).wait()
        batch = join(source.poll())
        source.close()
    (start,) = (mark for mark in batch.marks if isinstance(mark, Exec))
    return {"program": start.program.name, "calls": [name_of(call) for call in batch.call[start.at :]]}


native = captured("/usr/bin/python3", "-S", "-c", "import os; os.getppid(); os.uname(); os._exit(0)")
print("RESULT", json.dumps([native, captured(arm_program(Path("/tmp/arm32")))]), flush=True)
