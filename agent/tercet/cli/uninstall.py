"""`tercet uninstall`"""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import click

from tercet.errors import TercetError

SERVICE = "tercet.service"
CONFIG = "etc/tercet/tercet.yaml"
UNIT = f"etc/systemd/system/{SERVICE}"
ACCESS = f"{UNIT}.d/10-access.conf"
ENABLED = f"etc/systemd/system/multi-user.target.wants/{SERVICE}"
USER = "etc/sysusers.d/tercet.conf"
ROTATION = "etc/logrotate.d/tercet"
LAUNCHER = "usr/local/bin/tercet"
_DATA = (CONFIG, f"{CONFIG}.old", "var/lib/tercet", "var/log/tercet")

root_option = click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default="/",
    help="Only change the files of the system image in this folder.",
)


def is_live(root: Path) -> bool:
    """Whether `root` is the running system, which must then be one that we can manage."""
    if root.resolve() != Path("/"):
        return False
    if os.geteuid():
        raise TercetError("this needs root; use sudo")
    if not Path("/run/systemd/system").is_dir():
        raise TercetError("systemd is not running here; start `tercet run -c CONFIG` from your own init system")
    return True


def manage(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise TercetError(f"`{' '.join(command)}` failed: {' '.join(result.stderr.split())}")
    return result.stdout


@click.command("uninstall")
@click.option("--purge", is_flag=True, help="Also delete the config, the learned baseline and /var/log/tercet.")
@root_option
def command(purge: bool, root: Path) -> None:
    """Stop the service and remove what `tercet install` set up."""
    live = is_live(root)
    if live and (root / UNIT).exists():
        manage("systemctl", "stop", SERVICE)
    launcher = root / LAUNCHER
    try:
        for name in ENABLED, UNIT, ACCESS, USER, ROTATION, *(_DATA if purge else ()):
            if (root / name).is_dir() and not (root / name).is_symlink():
                shutil.rmtree(root / name)
            else:
                (root / name).unlink(missing_ok=True)
        if launcher.is_symlink() and launcher.readlink().name == "tercet":
            launcher.unlink()
    except OSError as error:
        raise TercetError(f"cannot remove {error.filename}: {error.strerror}") from None
    for name in ACCESS, CONFIG:
        with suppress(OSError):  # the operator's own drop-ins and certificates stay
            (root / name).parent.rmdir()
    if live:
        manage("systemctl", "daemon-reload")
    click.echo("Removed the service. The user `tercet` stays, since files may belong to it.")
    if kept := [f"/{name}" for name in _DATA if (root / name).exists()]:
        click.echo(f"Kept {', '.join(kept)}; --purge deletes them.")
