"""The files that make up the installed service, each as a path below the root, and the tools that manage it."""

import os
import subprocess
from pathlib import Path

from tercet.daemon import DEFAULT_CONFIG
from tercet.errors import TercetError

NAME = "tercet"  # of the user, the group and the command
SERVICE = f"{NAME}.service"
SHIPPED = Path(__file__).parent.parent / "systemd"
LOGS_DIR = Path("/var/log/tercet")
HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # by ProtectHome and PrivateTmp

CONFIG = DEFAULT_CONFIG.relative_to("/")
OLD_CONFIG = Path(f"{CONFIG}.old")
UNIT = Path("etc/systemd/system", SERVICE)
ACCESS = Path(f"{UNIT}.d/10-access.conf")
ENABLED = UNIT.parent / "multi-user.target.wants" / SERVICE
USER = Path("etc/sysusers.d/tercet.conf")
ROTATION = Path("etc/logrotate.d/tercet")
LAUNCHER = Path("usr/local/bin/tercet")


def has_systemd() -> bool:
    return Path("/run/systemd/system").is_dir()


def is_live(root: Path) -> bool:
    """Whether `root` is the running system, which must then be one that we can manage."""
    if root.resolve() != Path("/"):
        return False
    if os.geteuid():
        raise TercetError("this needs root; use sudo")
    if not has_systemd():
        raise TercetError("systemd is not running here; start `tercet run -c CONFIG` from your own init system")
    return True


def is_hidden(path: str | Path) -> bool:
    return any(Path(path).is_relative_to(folder) for folder in HIDDEN)


def manage(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise TercetError(f"`{' '.join(command)}` failed: {' '.join(result.stderr.split())}")
    return result.stdout


def unit_word(path: str | Path) -> str:
    """A path as one word of a unit file, as systemd.syntax(7) and systemd.unit(5) have it."""
    text = str(path)
    if not text.isprintable():
        raise TercetError(f"a systemd unit cannot name {text!r}, which holds a control character")
    escaped = text.replace("%", "%%").replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"' if " " in text or "'" in text or '"' in text else escaped
