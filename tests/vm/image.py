"""The guest's disk: Debian with systemd, auditd, rsyslog, cron, logrotate and sshd, and the agent's wheel."""

import shutil
from pathlib import Path

from tests.support import program
from tests.vm import debian

PACKAGES = (
    *("linux-image-cloud-amd64", "tiny-initramfs", "systemd-sysv", "udev", "dbus", "libpam-systemd"),
    *("auditd", "rsyslog", "cron", "logrotate", "openssh-server", "strace", "python3", "libbpf1", "libatomic1"),
    "bpftool",
)
HERE = Path(__file__).parent
# Its own slice keeps the test's commands out of what the default config watches.
CONTROL_UNIT = """[Service]
Slice=test.slice
ExecStart=/usr/bin/python3 /opt/test/control.py
"""


def build(disk):
    """Write the disk, and return the kernel. The agent lies in /opt/tercet, as after the documented `pip install`."""
    base = debian.tree("amd64", PACKAGES, "--variant=apt", "--architectures=amd64", "--dpkgopt=force-unsafe-io")
    root = debian.BUILD / "guest"
    shutil.rmtree(root, ignore_errors=True)
    debian.run("cp", "--archive", "--link", base, root)
    debian.run("chroot", root, "/usr/bin/python3", "-m", "venv", "--without-pip", "/opt/tercet")
    packages = debian.install_agent(root, "opt/tercet", "x86_64")
    launcher = (packages / "bin/tercet").read_text().split("\n", 1)[1]
    _write(root / "opt/tercet/bin/tercet", f"#!/opt/tercet/bin/python3\n{launcher}", 0o755)
    for name in "control.py", "gateway.py":
        _write(root / "opt/test" / name, (HERE / name).read_text(), 0o755)
    for timer in root.glob("etc/systemd/system/timers.target.wants/*"):
        timer.unlink()  # the tests start these jobs when they want them
    _write(root / "etc/hostname", "guest\n")
    _write(root / "etc/hosts", "127.0.0.1 localhost guest\n")
    _write(root / "etc/systemd/system/control.service", CONTROL_UNIT)
    (root / "etc/systemd/system/multi-user.target.wants/control.service").symlink_to("../control.service")
    (root / "etc/systemd/system/systemd-journald-audit.socket").symlink_to("/dev/null")  # a second copy is slow
    disk.unlink(missing_ok=True)
    debian.run(program("mke2fs"), "-q", "-t", "ext4", "-d", root, disk, "2G")
    shutil.rmtree(root)
    return next(base.glob("boot/vmlinuz-*"))


def _write(path, text, mode=0o644):
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)  # it may be a link into the kept tree
    path.write_text(text)
    path.chmod(mode)
