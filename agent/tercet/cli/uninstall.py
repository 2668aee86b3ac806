"""`tercet uninstall`"""

import shutil
from contextlib import suppress
from pathlib import Path

import click

from tercet.daemon import DEFAULT_CONFIG
from tercet.daemon.config import RUNTIME_DIR, STATE_DIR, load_config
from tercet.deploy.system import (
    ACCESS,
    CONFIG,
    ENABLED,
    LAUNCHER,
    LOGS_DIR,
    NAME,
    OLD_CONFIG,
    ROTATION,
    SERVICE,
    UNIT,
    USER,
    is_live,
    manage,
)
from tercet.errors import TercetError

_DATA = (CONFIG, OLD_CONFIG, STATE_DIR.relative_to("/"), LOGS_DIR.relative_to("/"))

root_option = click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default="/",
    help="Only change the files of the system image in this folder.",
)


@click.command("uninstall")
@click.option("--purge", is_flag=True, help="Also delete the config, the learned baseline and /var/log/tercet.")
@root_option
def command(purge: bool, root: Path) -> None:
    """Stop the service and remove what `tercet install` set up."""
    live = is_live(root)
    was_installed, state_dir = (root / UNIT).exists(), STATE_DIR
    with suppress(TercetError):
        state_dir = load_config(root / CONFIG, installed_as=DEFAULT_CONFIG).state_dir
    if live and was_installed:
        manage("systemctl", "stop", SERVICE)
    launcher = root / LAUNCHER
    try:
        for name in ENABLED, UNIT, ACCESS, USER, ROTATION, RUNTIME_DIR.relative_to("/"), *(_DATA if purge else ()):
            if (root / name).is_dir() and not (root / name).is_symlink():
                shutil.rmtree(root / name)
            else:
                (root / name).unlink(missing_ok=True)
        if launcher.is_symlink() and launcher.readlink().name == NAME:
            launcher.unlink()
    except OSError as error:
        raise TercetError(f"cannot remove {error.filename}: {error.strerror}") from None
    for name in ACCESS, CONFIG:
        with suppress(OSError):  # the operator's own drop-ins and certificates stay
            (root / name).parent.rmdir()
    if live:
        manage("systemctl", "daemon-reload")
    removed = "Removed the service. The user `tercet` stays, since files may belong to it."
    click.echo(removed if was_installed else "The service was not installed.")
    if not state_dir.is_relative_to(STATE_DIR):
        click.echo(f"Kept {state_dir}, which the config chose for the state; remove it yourself.")
    if kept := [f"/{name}" for name in _DATA if (root / name).exists()]:
        click.echo(f"Kept {', '.join(kept)}; --purge deletes them.")
