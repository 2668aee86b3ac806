"""`tercet accept`"""

from pathlib import Path

import click

from tercet.cli.options import config_option
from tercet.daemon.accepting import accept
from tercet.daemon.config import load_config
from tercet.errors import TercetError


@click.command("accept")
@click.argument("alert_ids", metavar="ALERT_ID...", nargs=-1, required=True)
@config_option
def command(alert_ids: tuple[str, ...], config_path: Path) -> None:
    """Teach the baseline that an alert was fine. The daemon takes it up at once, or when it next starts."""
    config = load_config(config_path)
    if config.baseline is None:
        raise TercetError("there is no baseline to teach; use `suppress` in the config")
    for alert_id in alert_ids:
        is_new = accept(config.state_dir, alert_id.strip().lower())
        click.echo(f"Alert {alert_id} {'is now' if is_new else 'was already'} accepted.")
