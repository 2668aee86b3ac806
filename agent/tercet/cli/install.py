"""`tercet install`"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from tercet.cli.uninstall import root_option
from tercet.daemon import DEFAULT_CONFIG
from tercet.daemon.config import Config, load_config
from tercet.deploy import system
from tercet.deploy.access import drop_in, written_folders
from tercet.deploy.service import check_as_service
from tercet.deploy.sources import check_audit_rules, subject_of
from tercet.deploy.system import NAME, SERVICE, SHIPPED, manage
from tercet.detectors.bundle import locate, read_bundle
from tercet.errors import TercetError
from tercet.files import write_atomically

_SHIPPED_PYTHON = "/opt/tercet/bin/python"


@click.command("install")
@click.option(
    "-c",
    "--config",
    "given",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Copy this config to {DEFAULT_CONFIG}.  [default: the one that is there, or the shipped one]",
)
@click.option("--no-start", is_flag=True, help="Enable the service for the next boot, without checking or starting it.")
@root_option
def command(given: Path | None, no_start: bool, root: Path) -> None:
    """Install the systemd service and its config, check them, and start it.

    Run it again after an upgrade, or after a change of sources or folders. It never edits audit rules. If the new
    config cannot work, the old one stays.
    """
    live = system.is_live(root)
    if live and (system.is_hidden(sys.executable) or system.is_hidden(os.path.realpath(__file__))):
        raise TercetError("the service cannot run Tercet from a home or temporary folder; install it in /opt/tercet")
    installed = root / system.CONFIG
    source = given or (installed if installed.exists() else SHIPPED / "tercet.yaml")
    config = load_config(source, installed_as=DEFAULT_CONFIG)
    if not config.sources:
        raise TercetError(f"{source} has no sources, so nothing would be watched")
    _show_terms(config, root)
    files = {
        system.CONFIG: source.read_bytes(),
        system.UNIT: (SHIPPED / SERVICE)
        .read_text()
        .replace(_SHIPPED_PYTHON, system.unit_word(sys.executable))
        .encode(),
        system.ACCESS: drop_in(config, root).encode(),
        system.USER: (SHIPPED / "tercet.sysusers").read_bytes(),
        system.ROTATION: (SHIPPED / "tercet.logrotate").read_bytes(),
    }
    os.umask(0o022)  # the service's user must be able to read the config
    if not installed.exists():
        _write(installed, files.pop(system.CONFIG))  # it stays after a failure, to be corrected
    elif installed.read_bytes() != files[system.CONFIG]:
        files[system.OLD_CONFIG] = installed.read_bytes()
    with _written(files, root, live):
        if live:
            manage("systemd-sysusers", str(root / system.USER))
            _make_folders(config)
            manage("systemctl", "daemon-reload")
            if not no_start:
                _check(config)
    _link(root / system.ENABLED, "/" / system.UNIT)
    if (script := Path(sys.executable).with_name(NAME)).exists() and script != "/" / system.LAUNCHER:
        _link(root / system.LAUNCHER, script)
    if no_start or not live:
        click.echo(f"Installed {SERVICE}, with the config {installed}. It starts at the next boot.")
        return
    try:
        manage("systemctl", "restart", SERVICE)
    except TercetError:
        raise TercetError("the service is installed, but did not start; `journalctl -u tercet` says why") from None
    click.echo(f"Tercet is running, with the config {installed}. See `tercet status` and `journalctl -t tercet`.")


def _show_terms(config: Config, root: Path) -> None:
    if config.model != "none":
        bundle = read_bundle(locate(str(root / config.model[1:]) if os.path.isabs(config.model) else config.model))
        click.echo(f"The model {bundle.name}: {bundle.terms}")
        click.echo("If those terms do not fit your use, set `model: none` in the config. The baseline works alone.")


def _check(config: Config) -> None:
    """A collector that is down, or one source of several, is no reason to leave the device unwatched."""
    findings = check_as_service() + [finding for source in config.sources for finding in check_audit_rules(source)]
    for finding in findings:
        if finding.level != "ok":
            click.echo(finding)
    failed = {finding.subject for finding in findings if finding.level == "fail"}
    if failed >= set(map(subject_of, config.sources)):
        raise TercetError("no source works, so this was not installed; apply a fix above, and run it again")
    if failed & {"model", "baseline", "state_dir", "runtime_dir"}:
        raise TercetError("the service could not start, so this was not installed; apply the fixes above")


def _make_folders(config: Config) -> None:
    """A folder that exists is someone else's, and keeps its owner."""
    for folder in written_folders(config):
        if not folder.exists():
            folder.mkdir(0o700 if folder == config.state_dir else 0o755, parents=True)
            shutil.chown(folder, NAME, NAME)


@contextmanager
def _written(files: dict[Path, bytes], root: Path, live: bool) -> Iterator[None]:
    """Puts everything back if the body fails, so that a service that worked still does at its next start."""
    before = {name: (root / name).read_bytes() if (root / name).exists() else None for name in files}
    changed = [name for name in files if files[name] != before[name]]
    try:
        for name in changed:
            _write(root / name, files[name])
        yield
    except BaseException:
        for name in changed:
            if (content := before[name]) is None:
                (root / name).unlink(missing_ok=True)
            else:
                _write(root / name, content)
        if live:
            manage("systemctl", "daemon-reload")
        raise


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)


def _link(path: Path, target: Path) -> None:
    """A file that is not a link is someone else's, and stays."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():
        path.unlink()
    if not path.exists():
        path.symlink_to(target)
