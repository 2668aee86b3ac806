"""The names of systemd units that can be watched."""

import re

from tercet.errors import TercetError

DEFAULT_UNITS = ("system.slice", "user.slice")
_UNIT = re.compile(r"[\w:.\\@-]{1,246}", re.ASCII)
_WITH_CGROUP = (".service", ".slice", ".scope", ".socket", ".mount", ".swap")
_WITHOUT_CGROUP = (".timer", ".target", ".path", ".device", ".automount")


def unit_name(name: str) -> str:
    """As for systemctl, a name without a type is a service."""
    if name.endswith(_WITHOUT_CGROUP):
        raise TercetError(f"unit {name} has no processes of its own; name the service that it starts")
    if not _UNIT.fullmatch(name) or name.endswith(("@", "@.service")):
        raise TercetError(f"{name!r} is not the name of one unit; for all instances of a template, name their slice")
    return name if name.endswith(_WITH_CGROUP) else f"{name}.service"
