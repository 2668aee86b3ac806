"""The agent on aarch64: under qemu-user with the real wheels, and its eBPF object on a real arm64 kernel."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import program
from tests.vm import debian

pytestmark = pytest.mark.vm
PACKAGES = ("python3", "libstdc++6", "libbpf1", "libatomic1", "linux-image-cloud-arm64", "tiny-initramfs")
# LiteRT reads the processor's features from this file, and crashes on the host's.
CPUINFO = """processor\t: 0
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4
"""


@pytest.fixture(scope="module")
def arm():
    root = debian.tree("arm64", PACKAGES, "--variant=extract", "--architectures=arm64")
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text(CPUINFO)
    return root, debian.install_agent(root, "opt/tercet", "aarch64")


def test_live_capture_on_an_arm64_kernel(arm, tmp_path):
    root, packages = arm
    shutil.copy(Path(__file__).with_name("arm_init.py"), root / "opt/init.py")
    debian.run(program("mke2fs"), "-q", "-t", "ext4", "-d", root, tmp_path / "disk", "1G")
    boot = f"root=/dev/nvme0n1 rw rootwait quiet panic=-1 PYTHONPATH=/{packages.relative_to(root)}"
    console = debian.run(
        *(program("qemu-system-aarch64"), "-machine", "virt", "-cpu", "cortex-a53", "-m", "512", "-no-reboot"),
        *("-nodefaults", "-display", "none", "-nic", "none", "-serial", "stdio"),
        *("-kernel", next(root.glob("boot/vmlinuz-*")), "-append", f"{boot} init=/usr/bin/python3 -- /opt/init.py"),
        *("-drive", f"file={tmp_path}/disk,format=raw,if=none,id=disk", "-device", "nvme,drive=disk,serial=1"),
        stdin=subprocess.DEVNULL,
        timeout=240,
    )
    (tmp_path / "disk").unlink()
    assert "RESULT" in console, console
    native, compat = json.loads(console.split("RESULT")[1].splitlines()[0])
    assert (native["program"], native["calls"][-3:]) == ("/usr/bin/python3", ["getppid", "uname", "exit_group"])
    assert compat == {"program": "/tmp/arm32", "calls": ["getpid", "set_tls", "exit_group"]}
