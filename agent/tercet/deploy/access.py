"""The unit grants nothing. This works out the drop-in that grants what one config needs, and no more."""

import grp
import re
import stat
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from tercet.daemon.config import RUNTIME_DIR, STANDARD_INPUT, STATE_DIR, Config, KernelConfig, LogConfig
from tercet.deploy.system import LOGS_DIR, NAME, unit_word

_HEADING = "# Written by `tercet install` for the config as it was then. After a change, run it again.\n[Service]\n"
_CAPTURE = """\
# Live capture.
CapabilityBoundingSet=CAP_BPF CAP_PERFMON
AmbientCapabilities=CAP_BPF CAP_PERFMON
SystemCallFilter=bpf
"""
_ACCELERATOR = """\
# A GPU's driver needs its device, compiles code, and takes memory and threads.
PrivateDevices=no
DeviceAllow=char-drm rw
MemoryDenyWriteExecute=no
MemoryMax=1G
TasksMax=256
# A reload tries it in a child process, for up to a minute.
WatchdogSec=180
"""
_LOGS, _RUN = LOGS_DIR.parent, RUNTIME_DIR.parent


def fixed_folder(pattern: str) -> Path:
    """The deepest folder that holds every file that a pattern can match."""
    return Path(*takewhile(lambda part: not re.search(r"[*?[]", part), Path(pattern).parent.parts))


def written_folders(config: Config) -> list[Path]:
    """Those that the unit does not provide by itself."""
    files = [*(Path(target.file) for target in config.outputs if target.file), *filter(None, [config.metrics_file])]
    folders = dict.fromkeys([config.state_dir, config.runtime_dir, *(file.parent for file in files)])
    provided = (STATE_DIR, RUNTIME_DIR, LOGS_DIR, Path("/dev"))
    return [folder for folder in folders if not any(map(folder.is_relative_to, provided))]


def drop_in(config: Config, root: Path) -> str:
    text = _HEADING
    if any(isinstance(source, KernelConfig) for source in config.sources):
        text += _CAPTURE
    if config.accelerator != "cpu":
        text += _ACCELERATOR
        text += "".join(f"SupplementaryGroups={group}\n" for group in ("render", "video") if _has_group(root, group))
    text += _audit_access(config, root)
    return text + _write_access(written_folders(config), root)


def _write_access(folders: list[Path], root: Path) -> str:
    text = ""
    for folder in folders:
        here = root / folder.relative_to("/")
        if folder.is_relative_to(_RUN) and (not here.exists() or here.stat().st_gid == _own_group() != 0):
            text += f"RuntimeDirectory={unit_word(folder.relative_to(_RUN))}\n"  # made anew at each boot
        else:
            text += f"ReadWritePaths={unit_word(f'-{folder}')}\n"
    return text and f"{text}[Unit]\nRequiresMountsFor={' '.join(map(unit_word, folders))}\n"


def _audit_access(config: Config, root: Path) -> str:
    """auditd resets the mode of its files, so an ACL would not last. It does keep them in its `log_group`."""
    logs = [source for source in config.sources if isinstance(source, LogConfig) and source.path != STANDARD_INPUT]
    groups = {_reading_group(root, log.path) for log in logs if log.format == "audit"} - {0, _own_group()}
    if not groups:
        return ""
    text = f"# The group that may read the audit log.\nSupplementaryGroups={' '.join(map(str, sorted(groups)))}\n"
    read = [folder for log in logs if (folder := fixed_folder(log.path)).is_relative_to(_LOGS)]
    written = [folder for folder in written_folders(config) if folder.is_relative_to(_LOGS)]
    if _LOGS in read + written:
        return text
    text += f"# That group may read other logs too, so they are hidden.\nTemporaryFileSystem={_LOGS}:ro\n"
    text += "".join(f"BindReadOnlyPaths=-{unit_word(folder)}\n" for folder in dict.fromkeys(read))
    return text + "".join(f"BindPaths=-{unit_word(folder)}\n" for folder in written)


def _reading_group(root: Path, pattern: str) -> int:
    """The group through which alone a log can be read, or 0."""
    with suppress(OSError):
        for file in root.glob(pattern.lstrip("/")):
            status = file.stat()
            if status.st_mode & (stat.S_IRGRP | stat.S_IROTH) == stat.S_IRGRP:
                return status.st_gid
    return 0


def _own_group() -> int:
    try:
        return grp.getgrnam(NAME).gr_gid
    except KeyError:
        return 0


def _has_group(root: Path, name: str) -> bool:
    groups = root / "etc/group"
    return groups.exists() and f"\n{name}:" in f"\n{groups.read_text()}"
