"""What live capture needs, and how to get what is missing."""

import ctypes
import os
import platform
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tercet.errors import TercetError
from tercet.sources.kernel import libbpf, ring
from tercet.sources.kernel.cgroups import Selection, mount

Problem = tuple[str, str]
ALTERNATIVE = "or follow the audit log instead (`format: audit`, with rules from `tercet audit-rules`)"
_OLDEST_KERNEL = (5, 14)
_CAP_SYS_ADMIN = 21
_CAPABILITIES = {"CAP_BPF": 39, "CAP_PERFMON": 38}
_BTF = Path("/sys/kernel/btf/vmlinux")
_LOCKDOWN = Path("/sys/kernel/security/lockdown")


def missing() -> list[Problem]:
    """What can be told without loading the program."""
    found = []
    if platform.machine() not in libbpf.MACHINES or struct.calcsize("P") != 8:
        found.append(("live capture needs 64-bit Python on x86_64 or aarch64", "use a 64-bit system"))
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < _OLDEST_KERNEL:
        found.append((f"Linux {platform.release()} is too old for live capture", "use Linux 5.14 or later"))
    if not _BTF.exists():
        found.append((f"the kernel has no BTF ({_BTF})", "use a kernel built with CONFIG_DEBUG_INFO_BTF=y"))
    for library, package in (libbpf.LIBRARY, "libbpf1"), (ring.LIBRARY, "libatomic1"):
        try:
            ctypes.CDLL(library)
        except OSError:
            found.append((f"{library} is not installed", f"install it (`apt install {package}` on Debian)"))
    if mount() is None:
        found.append(("cgroup v2 is not mounted", "boot with systemd.unified_cgroup_hierarchy=1"))
    held = _effective_capabilities()
    lacking = [name for name, bit in _CAPABILITIES.items() if not held & (1 << bit | 1 << _CAP_SYS_ADMIN)]
    if lacking:
        found.append(
            (f"this process lacks {' and '.join(lacking)}", "use sudo (`tercet install` grants the service both)")
        )
    with suppress(OSError):
        if "[confidentiality]" in _LOCKDOWN.read_text():
            found.append(("kernel lockdown is in confidentiality mode", "boot with lockdown=integrity"))
    return [(what, f"{fix}, {ALTERNATIVE}") for what, fix in found]


def refusal(error: OSError) -> Problem:
    if isinstance(error, PermissionError):
        fix = "allow bpf() in the container or security module"
    else:
        fix = "use a kernel with CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS"
    cause = f"the kernel refused the capture program ({error.strerror}; LIBBPF_LOG_LEVEL=info shows more)"
    return cause, f"{fix}, {ALTERNATIVE}"


def problems(units: Sequence[str] = (), cgroups: Sequence[str | os.PathLike[str]] = ()) -> list[Problem]:
    """What would keep this source from seeing anything, each with its fix. The program is loaded but not attached."""
    found = missing()
    if not found:
        try:
            libbpf.Probe().close()
        except OSError as error:
            found.append(refusal(error))
    if root := mount():
        try:
            Selection(root, units, cgroups).rules()
        except TercetError as error:
            found.append((str(error), "correct the source in the config"))
    return found


def presence(units: Sequence[str], cgroups: Sequence[str | os.PathLike[str]]) -> tuple[list[str], list[str]]:
    """Which of a source with no `problems` are running, and which are not."""
    root = mount()
    assert root
    selection = Selection(root, units, cgroups)
    present = selection.present()
    # The slice of logins appears with the first one.
    return present, [name for name in selection.names if name not in present and not (present and name == "user.slice")]


def _effective_capabilities() -> int:
    return int(Path("/proc/self/status").read_text().split("CapEff:")[1].split()[0], 16)
