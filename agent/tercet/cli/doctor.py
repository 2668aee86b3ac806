"""`tercet doctor`"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from tercet.cli import say
from tercet.cli.options import config_option
from tercet.daemon import DEFAULT_CONFIG
from tercet.daemon.config import Config, load_config
from tercet.deploy import service
from tercet.deploy.checks import check_config
from tercet.deploy.findings import Finding
from tercet.deploy.sources import check_audit_rules
from tercet.deploy.system import SHIPPED, has_systemd
from tercet.errors import TercetError


@click.command("doctor")
@config_option
@click.option("--test-alert", is_flag=True, help="Also send a test alert to every output.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each finding.")
@click.option("--as-service", is_flag=True, hidden=True)
def command(config_path: Path, test_alert: bool, as_json: bool, as_service: bool) -> None:
    """Check that the daemon can work, and name the fix for each fault.

    It checks the config, model, baseline, folders, sources, audit rules and outputs, and changes nothing. The installed
    service is checked as its own user, inside its sandbox. Exits 0 if nothing fails, 1 if a check does, and 2 if the
    config is invalid.
    """
    if config_path == DEFAULT_CONFIG and not config_path.parent.exists():
        say(f"there is no {DEFAULT_CONFIG} yet, so this checks the config that `tercet install` would write")
        config_path = SHIPPED / DEFAULT_CONFIG.name
    config = load_config(config_path)
    failed = False
    for finding in check_config(config, True, test_alert) if as_service else _check_all(config, test_alert):
        click.echo(json.dumps(finding._asdict()) if as_json else finding)
        failed |= finding.level == "fail"
    sys.exit(int(failed))


def _check_all(config: Config, test_alert: bool) -> Iterator[Finding]:
    installed = service.is_installed(config)
    if installed and os.geteuid():
        raise TercetError("only root can check with the service's rights; use sudo")
    yield from service.check_as_service(test_alert) if installed else check_config(config, False, test_alert)
    for source in config.sources:
        yield from check_audit_rules(source)
    if installed:
        yield from service.check_unit(config)
    elif config.path in (DEFAULT_CONFIG, SHIPPED / DEFAULT_CONFIG.name) and has_systemd():
        yield Finding("warn", "service", "it is not installed", "run `tercet install`")
