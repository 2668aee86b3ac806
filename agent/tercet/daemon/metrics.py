"""A status in Prometheus's text format, for node_exporter's textfile collector."""

from tercet.daemon.status import Status
from tercet.printable import printable

MODES = ("learning", "enforcing", "blind", "stopped")
_PLAIN = {
    "events": ("events_total", "System calls read."),
    "alerts": ("alerts_total", "Alerts raised."),
    "suppressed": ("suppressed_total", "Alerts held back by a suppression."),
    "unread_lines": ("unread_lines_total", "Log lines that could not be read."),
    "events_per_second": ("events_per_second", "System calls a second, over about a minute."),
    "lag_seconds": ("lag_seconds", "For how long the daemon has had a backlog."),
    "learning_seconds_left": ("learning_seconds_left", "Observed time until learning ends."),
    "tasks": ("tasks", "Live tasks."),
    "cpu_seconds": ("cpu_seconds_total", "CPU time of the daemon."),
    "rss_bytes": ("resident_memory_bytes", "Resident memory of the daemon."),
    "time": ("status_timestamp_seconds", "When this was written."),
}


def render(status: Status) -> str:
    outputs = status["outputs"]
    families: list[tuple[str, str, str, dict[str, float]]] = [
        *((name, text, "", {"": status[key]}) for key, (name, text) in _PLAIN.items()),
        ("mode", "1 for the current mode.", "mode", {mode: status["mode"] == mode for mode in MODES}),
        ("problems", "Reasons why the daemon is degraded.", "", {"": len(status["problems"])}),
        ("lost_total", "What was dropped.", "cause", status["lost_by_cause"]),
        ("source_up", "1 if the source works.", "source", {s["name"]: not s["problem"] for s in status["sources"]}),
        ("output_waiting", "Records in the spool.", "output", {o["name"]: o["waiting"] for o in outputs}),
        ("output_dropped_total", "Records dropped.", "output", {o["name"]: o["dropped"] for o in outputs}),
    ]
    lines = []
    for name, text, label, samples in families:
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP tercet_{name} {text}", f"# TYPE tercet_{name} {kind}"]
        for key, value in samples.items():
            quoted = printable(key).replace("\\", "\\\\").replace('"', '\\"')
            lines.append(f"tercet_{name}" + (f'{{{label}="{quoted}"}}' if label else "") + f" {value + 0}")
    return "\n".join(lines) + "\n"
