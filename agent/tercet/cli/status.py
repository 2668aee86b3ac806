"""`tercet status`"""

import json
import sys
from datetime import timedelta
from pathlib import Path

import click

from tercet.cli.options import config_option
from tercet.daemon.config import load_config
from tercet.daemon.status import Status, exit_code, read_status
from tercet.printable import printable


@click.command("status")
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(config_path: Path, as_json: bool) -> None:
    """Show how the daemon is doing. Exits 0 when it is healthy, 1 when degraded, and 2 when stopped."""
    status = read_status(load_config(config_path).runtime_dir)
    if as_json:
        click.echo(json.dumps(status))
    else:
        for label, text in _lines(status):
            click.echo(f"{label:9}{printable(text)}")
    sys.exit(exit_code(status))


def _lines(status: Status) -> list[tuple[str, str]]:
    mode = status["mode"]
    if mode == "learning":
        mode += f", for {timedelta(seconds=status['learning_seconds_left'])} more"
    lines = [("mode", mode), *(("problem", problem) for problem in status["problems"])]
    if "pid" not in status:
        return lines
    causes = "".join(f"; {count:,} {cause}" for cause, count in status["lost_by_cause"].items())
    lines += [
        ("calls", f"{status['events']:,}"),
        ("lost", f"{status['lost']:,}{causes}; {status['unread_lines']:,} unreadable lines"),
        ("alerts", f"{status['alerts']:,}, and {status['suppressed']:,} suppressed"),
        ("baseline", f"{status['programs_enforced']:,} of {status['programs_known']:,} programs enforced"),
    ]
    if mode == "stopped":
        return lines
    return [
        *lines,
        ("model", f"{status['model']} on {status['accelerator']}"),
        ("rate", f"{status['events_per_second']:,.0f} calls/s, {status['lag_seconds']:g} s behind"),
        ("load", f"{status['cpu_percent']:g}% of a core, {status['rss_bytes'] / 1e6:.0f} MB"),
        *(("source", source["name"]) for source in status["sources"]),
        *(
            ("output", "{name}: {sent:,} sent, {waiting:,} waiting, {dropped:,} dropped".format(**o))
            for o in status["outputs"]
        ),
    ]
