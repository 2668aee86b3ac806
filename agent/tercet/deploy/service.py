"""Checks of the installed service. Root sees and may do what the service cannot, so they run in a copy of its unit."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tercet.daemon import DEFAULT_CONFIG
from tercet.daemon.config import Config
from tercet.deploy.access import drop_in
from tercet.deploy.findings import Finding
from tercet.deploy.system import ACCESS, SERVICE, UNIT, has_systemd, manage
from tercet.errors import TercetError

_ROOT = Path("/")
_LIFE_CYCLE = re.compile(r"Exec(Start|Stop|Reload|Condition)|Type$|Restart|Watchdog|Notify|Standard|Slice$|Timeout")


def is_installed(config: Config) -> bool:
    return config.path == DEFAULT_CONFIG and (_ROOT / UNIT).exists() and has_systemd()


def check_as_service(test_alert: bool = False) -> list[Finding]:
    settings = service_settings(manage("systemctl", "cat", "--no-pager", SERVICE))
    python = shlex.split([value for key, value in settings if key == "ExecStart"][-1])[0]
    command = [
        *("systemd-run", "--quiet", "--pipe", "--wait", "--collect"),
        "--slice=tercet.slice",  # out of the running agent's sight
        *(f"--property={key}={value}" for key, value in settings if not _LIFE_CYCLE.match(key)),
        *(python, "-I", "-m", "tercet", "doctor", "--as-service", "--json", *["--test-alert"] * test_alert),
    ]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if result.returncode > 1 or not result.stdout:
        cause = result.stderr.strip().rpartition("\n")[2] or f"it ended with status {result.returncode}"
        raise TercetError(f"the service's user cannot run `{python} -m tercet`: {cause.removeprefix('tercet: ')}")
    return [Finding(**json.loads(line)) for line in result.stdout.splitlines()]


def service_settings(unit: str) -> list[tuple[str, str]]:
    """The [Service] lines of a unit and its drop-ins, in order."""
    settings, section = [], ""
    lines = (line.strip() for line in unit.splitlines() if not line.lstrip().startswith(("#", ";")))
    for line in "\n".join(lines).replace("\\\n", " ").splitlines():
        key, is_setting, value = line.partition("=")
        if line.startswith("["):
            section = line
        elif is_setting and section == "[Service]":
            settings.append((key.strip(), value.strip().replace("%%", "%")))
    return settings


def check_unit(config: Config) -> Iterator[Finding]:
    access = _ROOT / ACCESS
    if not access.exists() or access.read_text() != drop_in(config, _ROOT):
        yield Finding("warn", "service", "its access was granted for another config", "run `tercet install`")
    shown = manage("systemctl", "show", "--property=ActiveState,UnitFileState,NRestarts", SERVICE)
    state = dict(line.split("=", 1) for line in shown.splitlines())
    if state["ActiveState"] not in ("active", "reloading"):
        fix = "run `systemctl start tercet`; if that fails, `journalctl -u tercet` says why"
        yield Finding("fail", "service", f"it is {state['ActiveState']}", fix)
    elif state["UnitFileState"] != "enabled":
        yield Finding("warn", "service", "it does not start at boot", "run `systemctl enable tercet`")
    elif state["NRestarts"] != "0":
        fix = "`journalctl -u tercet` says why; `systemctl restart tercet` clears the count"
        yield Finding("warn", "service", f"it runs, but had to be restarted {state['NRestarts']} time(s)", fix)
    else:
        yield Finding("ok", "service", "it runs, and starts at boot")
