"""Records in the Elastic Common Schema, and the one way they are written as JSON."""

import json
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from tercet.printable import printable

Record = dict[str, Any]

MAX_BYTES = 1700  # leaves room for a syslog header within the 2,048 that every receiver must take
ECS_VERSION = "8.11.0"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_10000 = 253_402_300_800_000_000


def timestamp(microseconds: int | None = None) -> str:
    """Of now, if no time is given."""
    if microseconds is None or microseconds >= _YEAR_10000:
        microseconds = time.time_ns() // 1000
    return (_EPOCH + timedelta(microseconds=microseconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def notice(action: str, message: str, severity: int = 0, at: int | None = None, **details: Any) -> Record:
    """A record that is no alert. `details` go under `tercet`."""
    kind = "metric" if action == "heartbeat" else "event"
    event = {"kind": kind, "category": ["intrusion_detection"], "type": ["info"], "module": "tercet"}
    return {
        "@timestamp": timestamp(at),
        "message": printable(message),
        "ecs": {"version": ECS_VERSION},
        "event": {**event, "action": action, "severity": severity},
        **without_blanks({"tercet": details}),
    }


def without_blanks(record: Record) -> Record:
    kept = ((key, without_blanks(value) if type(value) is dict else value) for key, value in record.items())
    return {key: value for key, value in kept if value or value == 0}


def encode(record: Record) -> str:
    """One line of ASCII. If it would be too long, its longest texts lose their middles until it fits."""
    text, longest = json.dumps(record, separators=(",", ":")), MAX_BYTES
    while (len(text) > MAX_BYTES or "\\ud" in text) and longest:
        text = json.dumps(_shortened(record, longest), separators=(",", ":"))
        if len(text) <= MAX_BYTES:
            break
        longest = longest * 3 // 4
    return text


def _shortened(value: Any, longest: int) -> Any:
    """Also spells out bytes that are no UTF-8, since strict parsers refuse a lone surrogate."""
    if isinstance(value, dict):
        return {key: _shortened(item, longest) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, longest) for item in value[: longest + 1]]
    if not isinstance(value, str):
        return value
    text = value.encode(errors="backslashreplace").decode()
    if len(text) <= longest or (len(text) <= 32 and text.isascii() and text.isprintable()):
        return text
    return f"{text[: longest // 2]}...{text[len(text) - longest // 2 :]}"
