"""A record as a person reads it on a terminal."""

import click

from tercet.alerts.ecs import Record
from tercet.printable import printable


def readable(record: Record) -> str:
    """With colours, which `click.echo` leaves out where there is no terminal."""
    message = printable(record["message"])
    if record["event"]["kind"] != "alert":
        return f"{click.style('note', dim=True)}   {message}"
    details, process = record["tercet"], record.get("process", {})
    who = [_named(process, details.get("script"))]
    if "parent" in process:
        who.append(f"child of {_named(process['parent'])}")
    who += [f"{word} {name}" for word, name in (("in", details.get("unit")), ("on", _host(record))) if name]
    detector = " ".join(filter(None, (details["detector"], details.get("model"))))
    score = f"score {details['score']:g}, threshold {details['threshold']:g}"
    lines = [
        ", ".join(filter(None, who)),
        f"{detector}, {score}; severity {record['event']['severity']}; id {record['event']['id']}",
        "  ".join(filter(None, (record["@timestamp"], record.get("log", {}).get("file", {}).get("path")))),
    ]
    headline = f"{click.style('ALERT', fg='red', bold=True)}  {click.style(message, bold=True)}"
    return "\n       ".join([headline, *(printable(line) for line in lines if line)])


def _named(process: Record, script: str | None = None) -> str:
    return " ".join(
        filter(None, (process.get("executable"), script, f"pid {process['pid']}" if "pid" in process else ""))
    )


def _host(record: Record) -> str | None:
    name: str | None = record.get("host", {}).get("name")
    return name
