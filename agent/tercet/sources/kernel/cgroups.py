"""Turns the units and cgroups that the operator names into the program's rules."""

import os
import struct
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from tercet.errors import TercetError
from tercet.sources.units import unit_name

_LEVELS = 16
_MOST_RULES = 1024
_ANYWHERE, _MOUNT_ROOT = 0, 1


def mount() -> Path | None:
    """Where cgroup v2 is: on its own, or beside v1 in systemd's hybrid layout."""
    places = (Path("/sys/fs/cgroup"), Path("/sys/fs/cgroup/unified"))
    return next((place for place in places if (place / "cgroup.controllers").exists()), None)


def own_cgroup(root: Path) -> Path:
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    return root / next((line[4:] for line in lines if line.startswith("0::/")), "")


class Selection:
    """What to watch, descendants included. None of it needs to exist yet."""

    def __init__(self, root: Path, units: Sequence[str], cgroups: Sequence[str | os.PathLike[str]]) -> None:
        if not units and not cgroups:
            raise TercetError("the kernel source needs `units` or `cgroups` to watch")
        self.root = root
        self.units = list(dict.fromkeys(map(unit_name, units)))
        self.folders = list(dict.fromkeys(map(self._folder, cgroups)))
        self.names = [*self.units, *map(str, self.folders)]

    def rules(self) -> dict[bytes, bytes]:
        """Entries of the `rules` map. The mount's root has the empty name."""
        # systemd puts `_` before a name that could be taken for a controller's file, such as cpu.service.
        names = [variant for unit in self.units for variant in (unit, f"_{unit}")]
        nodes = {(_ANYWHERE, "" if name == "-.slice" else name): 0 for name in names}
        watched = set(nodes)
        for folder in self.folders:
            step, node = (_ANYWHERE, ""), _MOUNT_ROOT
            nodes.setdefault(step, 0)
            for name in folder.relative_to(self.root).parts:
                step = (node, name)
                node = nodes.setdefault(step, _MOUNT_ROOT + 1 + len(nodes))
            watched.add(step)
        if len(nodes) > _MOST_RULES:
            raise TercetError("too many units and cgroups to watch; name a slice or folder that holds them")
        return {
            struct.pack("I256s", parent, os.fsencode(name)): struct.pack("II", node, (parent, name) in watched)
            for (parent, name), node in nodes.items()
        }

    def present(self) -> list[str]:
        """The names that match a cgroup now."""
        missing = set(self.units) - {"-.slice"}
        queue = deque([str(self.root)])
        while missing and queue:
            try:
                with os.scandir(queue.popleft()) as entries:
                    folders = [entry for entry in entries if entry.is_dir()]
            except OSError:
                continue
            missing -= {entry.name.removeprefix("_") for entry in folders}
            queue += (entry.path for entry in folders)
        units = [unit for unit in self.units if unit not in missing]
        return units + [str(folder) for folder in self.folders if os.path.isdir(folder)]

    def _folder(self, given: str | os.PathLike[str]) -> Path:
        """A cgroup by its folder, or by its path below the mount, as /proc/PID/cgroup gives it."""
        path = Path(os.path.normpath(given))
        if not path.is_relative_to("/sys/fs/cgroup"):
            path = self.root / path.relative_to(path.anchor)
        if not path.is_relative_to(self.root) or ".." in path.parts or not os.fspath(given):
            raise TercetError(f"cgroup {given} is not under the cgroup v2 mount, {self.root}")
        parts = path.relative_to(self.root).parts
        if len(parts) >= _LEVELS or any(len(os.fsencode(part)) > 255 or "\0" in part for part in parts):
            raise TercetError(f"cgroup {given} has a bad name, or lies more than {_LEVELS - 1} levels deep")
        return path
