"""When two paths name one program, and what kind of program a name stands for."""

import posixpath
import re
from enum import IntEnum
from functools import lru_cache

from tercet.programs import Program, is_interpreter, stem

_UNMERGED = re.compile(r"^/(?=(s?bin|lib(32|64)?)/)")
_VERSION = re.compile(r"\d+(\.\d+)+")
_TEMPORARY = ("/tmp/", "/var/tmp/", "/dev/shm/")
_SYSTEM = ("/usr/bin/", "/usr/sbin/", "/usr/lib", "/usr/share/")


class Launcher(IntEnum):
    """A program that starts whatever it is told to has no habits, and what it starts is never an alert."""

    NONE = 0
    INIT = 1
    SCHEDULER = 2
    DOOR = 3  # lets people log in
    SHELL = 4
    INSTALLER = 5


_LAUNCHERS = {
    name: kind
    for kind, names in {
        Launcher.INIT: "systemd systemd-executor init procd runit runsv runsvdir s6-supervise s6-svscan supervisord"
        " supervise-daemon start-stop-daemon openrc openrc-run monit tini dumb-init docker-init runc crun conmon"
        " containerd containerd-shim containerd-shim-runc-v dockerd inetd xinetd dbus-daemon-launch-helper",
        Launcher.SCHEDULER: "cron crond anacron atd fcron run-parts logrotate udevd systemd-udevd udevadm mdev"
        " nm-dispatcher networkd-dispatcher",
        Launcher.DOOR: "sshd sshd-session sshd-auth dropbear telnetd in.telnetd login getty agetty",
        Launcher.SHELL: "tmux screen",
        Launcher.INSTALLER: "dpkg apt apt-get aptitude apt.systemd.daily unattended-upgrade packagekitd rpm dnf yum"
        " microdnf zypper apk opkg pacman snapd pip npm mender mender-update rauc swupdate ostree tercet",
    }.items()
    for name in names.split()
}
_UTILITY_NAMES = """
awk basename bzip cat chmod chown cmp cp curl cut date dd df diff dirname du echo egrep expr find gawk grep gunzip gzip
head id install ip journalctl kill ln logger ls mawk md5sum mkdir mktemp mv ping pkill printf ps readlink rm rmdir rsync
runuser scp sed sha1sum sha256sum sleep sort sqlite ssh stat su sudo sync systemctl tail tar tee test touch tr uniq
unzip wc wget xargs xz zcat zip zstd
"""
_UTILITIES = frozenset(_UTILITY_NAMES.split())


@lru_cache(maxsize=1024)
def known_as(program: Program | None) -> tuple[str, ...]:
    """The names to look a program up by: the invoked path before the resolved one."""
    if program is None:
        return ("",)
    paths = [program.name] if program.script else [program.name, program.executable]
    return tuple(dict.fromkeys(_UNMERGED.sub("/usr/", posixpath.normpath(path)) for path in paths))


def file_name(name: str) -> str:
    """Equal for any two names that are alike."""
    return stem(name) if is_interpreter(name) else _VERSION.sub("", posixpath.basename(name))


def alike(name: str, other: str) -> bool:
    """Whether the two differ only as one program's path does from run to run, or from version to version."""
    if file_name(name) != file_name(other):
        return False
    if not name.startswith("/") or not other.startswith("/"):
        # The working folder is unknown, but a dropped ./gzip must not pass for the system's.
        return not (name.startswith(_SYSTEM) or other.startswith(_SYSTEM))
    if name.startswith(_TEMPORARY) and other.startswith(_TEMPORARY):
        return True
    return re.sub(r"\d[\da-f.]*", "", posixpath.dirname(name)) == re.sub(r"\d[\da-f.]*", "", posixpath.dirname(other))


def is_other_version(name: str, other: str) -> bool:
    versions = [[match[0] for match in _VERSION.finditer(path)] for path in (name, other)]
    return all(versions) and versions[0] != versions[1] and not name.startswith(_TEMPORARY)


@lru_cache(maxsize=1024)
def launcher(program: Program | None) -> Launcher:
    if program is None:
        return Launcher.NONE
    if program.is_shell and not program.inline:
        return Launcher.SHELL
    return _LAUNCHERS.get(stem(program.name), Launcher.NONE)


def is_system_tool(name: str) -> bool:
    """Installed for anyone to use, so that what it does depends on who starts it."""
    return name.startswith(_SYSTEM)


def is_utility(program: Program) -> bool:
    """It does something else on every line of a crontab."""
    return program.is_go_between or is_interpreter(program.name) or stem(program.name) in _UTILITIES
