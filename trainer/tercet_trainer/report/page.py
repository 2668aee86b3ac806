"""`report.html`: one page that needs no other file and no network."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from tercet_trainer.report import figures
from tercet_trainer.report.results import Metrics, lookup, read_results

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 70rem; margin: 2rem auto;
       padding: 0 1rem }
h1 { line-height: 1.2 } h2 { margin-top: 2.5rem; border-bottom: 2px solid #1c2330 }
p { max-width: 52rem } .aside { color: #566073; font-size: 13px } img { max-width: 100% }
.scroll { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .65rem; text-align: right; border-bottom: 1px solid #d9dee7 }
thead th { vertical-align: bottom; font-size: 13px } th:first-child { text-align: left; white-space: nowrap }
.pair { display: flex; flex-wrap: wrap; gap: 0 3rem; align-items: center }
"""

Column = tuple[str, str, str]  # heading, entry of the metrics, format

_COMPARISON = (
    ("Accuracy", "accuracy", ".4f"),
    ("Published accuracy", "published.accuracy", ".4f"),
    ("Always normal", "always_normal", ".4f"),
    ("Precision", "precision", ".4f"),
    ("Recall", "recall", ".4f"),
    ("F1", "f1", ".4f"),
    ("Macro F1", "macro_f1", ".4f"),
    ("AUC", "auc", ".4f"),
    ("Attacks detected", "binary.recall", ".2%"),
    ("False alarms", "binary.false_alarm_rate", ".2%"),
    ("Test samples", "samples", ","),
    ("Seed", "seed", "d"),
)
_COST = (
    ("Training, CPU s", "cost.training_seconds", ",.1f"),
    ("Tuning, CPU s", "cost.tuning_seconds", ",.1f"),
    ("Epochs", "cost.epochs", "d"),
    ("Latency, µs a sample", "cost.microseconds", ",.2f"),
    ("Trainable parameters", "cost.parameters", ","),
    ("Tree nodes", "cost.nodes", ","),
    ("Samples remembered", "cost.remembered", ","),
)
_QUANTIZED = (
    ("Form", "export.form", "s"),
    ("Float bytes", "export.float_bytes", ","),
    ("Quantized bytes", "export.bytes", ","),
    ("Float µs", "export.float_microseconds", ",.2f"),
    ("Quantized µs", "export.microseconds", ",.2f"),
    ("Float accuracy", "export.float_accuracy", ".4f"),
    ("Quantized accuracy", "accuracy", ".4f"),
)
_PER_CLASS = (
    ("Precision", "precision", ".3f"),
    ("Recall", "recall", ".3f"),
    ("F1", "f1", ".3f"),
    ("Samples", "support", ","),
)
_READING = (
    "Precision, recall and F1 are the attack class's where there are two classes, and weighted by class size where "
    "there are more. “Always normal” is the accuracy of never raising an alarm. Networks are judged in their exported, "
    "quantized form. Latency is CPU time a sample, in batches."
)


def write_report(out: Path, name: str, recipe: Mapping[str, Any]) -> Path:
    """Report on every result of this recipe in `out`, so that models trained in separate runs meet on one page."""
    results = [result for result in read_results(out) if result["recipe"] == name]
    title = escape(str(recipe.get("title", name)))
    body = "\n".join(_sections(out, results))
    path = out / "report.html"
    path.write_text(
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>{title}</title><style>{_STYLE}</style></head>\n<body><h1>{title}</h1>"
        f"<p>Recipe <code>{escape(name)}</code>. {_prose(str(recipe.get('note', '')))}</p>\n{body}\n</body></html>\n",
        encoding="utf-8",
    )
    return path


def _sections(out: Path, results: Sequence[Metrics]) -> Iterator[str]:
    yield f'<h2>Comparison</h2>{_table("Model", results, _COMPARISON)}<p class="aside">{_READING}</p>'
    if costed := [result for result in results if "cost" in result]:
        yield f"<h2>Cost</h2>{_table('Model', costed, _COST)}"
    if exported := [result for result in results if "export" in result]:
        yield f"<h2>Float against quantized</h2>{_table('Model', exported, _QUANTIZED)}"
    if groups := _groups(results):
        yield f"<h2>Accuracy by kind of test sample</h2>{groups}"
    tasks = defaultdict(list)
    for result in results:
        tasks[result.get("task")].append(result)
    for task, members in tasks.items():
        suffix = f": {escape(task)}" if task and len(tasks) > 1 else ""
        yield f"<h2>Metrics and curves{suffix}</h2>{figures.metric_bars(members)}{figures.curves(out, members)}"
    yield "<h2>Confusion matrices and per-class scores</h2>"
    for result in results:
        classes = [scores | {"name": name} for name, scores in result["per_class"].items()]
        note = f"<p>{_prose(result['note'])}</p>" if "note" in result else ""
        pair = figures.confusion_matrix(result) + _table("Class", classes, _PER_CLASS)
        yield f'<h3>{escape(result["name"])}</h3>{note}<div class="pair">{pair}</div>'


def _prose(text: str) -> str:
    return re.sub("`(.+?)`", r"<code>\1</code>", escape(text))


def _groups(results: Sequence[Metrics]) -> str:
    grouped = [result for result in results if result.get("groups")]
    rows = [
        {"name": result["name"]}
        | {name: f"{group['accuracy']:.3f} of {group['samples']:,}" for name, group in result["groups"].items()}
        for result in grouped
    ]
    names = dict.fromkeys(name for result in grouped for name in result["groups"])
    return _table("Model", rows, [(escape(name.capitalize()), name, "s") for name in names]) if rows else ""


def _table(subject: str, rows: Sequence[Metrics], columns: Sequence[Column]) -> str:
    """A column that no row fills is left out."""
    columns = [column for column in columns if any(lookup(row, column[1]) is not None for row in rows)]
    head = "".join(f'<th scope="col">{heading}</th>' for heading in (subject, *(column[0] for column in columns)))
    lines = []
    for row in rows:
        values = ((lookup(row, key), style) for _, key, style in columns)
        cells = "".join(f"<td>{'' if value is None else escape(format(value, style))}</td>" for value, style in values)
        lines.append(f'<tr><th scope="row">{escape(row["name"])}</th>{cells}</tr>')
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{"".join(lines)}</tbody></table></div>'
