"""The agent on 64-bit and 32-bit ARM under qemu-user, and its eBPF object on a real arm64 kernel."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tercet.cli.demo import RECORDINGS
from tests.support import ROOT, TERCET, program, shared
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


def qemu_python(root, emulator, processor, packages):
    libraries = ":".join(map(str, [*root.glob("usr/lib/*/blas"), *root.glob("usr/lib/*/lapack")]))
    settings = ["-E", f"PYTHONPATH={packages}", "-E", f"LD_LIBRARY_PATH={libraries}", "-U", "OPENBLAS_CORETYPE"]
    return [program(emulator), "-cpu", processor, "-L", root, *settings, root / "usr/bin/python3"]


def scan(command, *arguments):
    result = subprocess.run([*command, "scan", "--json", *arguments], capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    return list(map(json.loads, result.stdout.splitlines())), result.stderr


def learn_and_scan(command, baseline, *options):
    debian.run(*command, "learn", RECORDINGS / "learn.strace.xz", "-o", baseline)
    return scan(command, "--baseline", baseline, *RECORDINGS.glob("[hc]*.strace.xz"), *options)


def test_aarch64_gives_the_same_alerts(arm, tmp_path):
    root, packages = arm
    there = [*qemu_python(root, "qemu-aarch64-static", "cortex-a53", packages), "-m", "tercet"]
    assert learn_and_scan(there, tmp_path / "there")[0] == learn_and_scan(TERCET, tmp_path / "here")[0]
    with zipfile.ZipFile(shared("data/adfa-ld/ADFA-LD.zip")) as archive:
        archive.extractall(tmp_path / "traces", [name for name in archive.namelist() if "/Hydra_FTP_1" in name])
    theirs, ours = (scan(command, tmp_path / "traces")[0] for command in (there, TERCET))
    for their, our in zip(theirs, ours, strict=True):
        assert their["event"]["id"] == our["event"]["id"]
        assert their["tercet"]["score"] == pytest.approx(our["tercet"]["score"], abs=0.05)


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
        timeout=600,
    )
    (tmp_path / "disk").unlink()
    assert "RESULT" in console, console
    native, compat = json.loads(console.split("RESULT")[1].splitlines()[0])
    assert (native["program"], native["calls"][-3:]) == ("/usr/bin/python3", ["getppid", "uname", "exit_group"])
    assert compat == {"program": "/tmp/arm32", "calls": ["getpid", "set_tls", "exit_group"]}


def test_32_bit_arm_installs_without_litert_and_runs_the_baseline(tmp_path):
    """PyPI has no numpy for this processor, so that comes from Debian 13, the first with numpy 2."""
    dependencies = ("python3-numpy", "python3-psutil", "python3-yaml", "python3-pip")
    root = debian.tree("armhf", dependencies, "--variant=extract", "--architectures=armhf", release="trixie")
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    debian.run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT, "click")
    python = qemu_python(root, "qemu-arm-static", "cortex-a7", tmp_path / "local/lib/python3.13/dist-packages")
    options = ["--no-index", "--no-compile", "--break-system-packages", "--find-links", tmp_path, "--prefix", tmp_path]
    debian.run(*python, "-m", "pip", "install", *options, "tercet")
    alerts, remarks = learn_and_scan([*python, "-m", "tercet"], tmp_path / "there")
    assert alerts == learn_and_scan(TERCET, tmp_path / "here", "--model", "none")[0]
    assert "the classifier is off" in remarks
