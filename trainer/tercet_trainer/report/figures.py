"""The report's charts, as SVG images inside the page."""

import base64
import html
import io
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from tercet_trainer.evaluation import as_text
from tercet_trainer.report.results import Metrics, lookup

_STYLE = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "tercet",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_styled = matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]
_BARS = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}


@_styled
def metric_bars(results: Sequence[Metrics]) -> str:
    figure = Figure(figsize=(11, 0.9 + 0.3 * len(results)), layout="constrained")
    rows = np.arange(len(results))
    panels = figure.subplots(1, len(_BARS), sharey=True)
    for axes, (key, title) in zip(panels, _BARS.items(), strict=True):
        axes.barh(rows, [result[key] for result in results], color=[f"C{row}" for row in rows], alpha=0.45)
        for row, result in enumerate(results):
            axes.text(0.015, row, f"{result[key]:.3f}", va="center_baseline", fontsize=8)
        published = [lookup(result, f"published.{key}") or np.nan for result in results]
        axes.plot(published, rows, "kD", markersize=4, label="published", clip_on=False)
        axes.set(title=title, xlim=(0, 1))
    panels[0].plot(
        [result["always_normal"] for result in results], rows, "k|", markersize=12, clip_on=False, label="always normal"
    )
    panels[0].set_yticks(rows, [result["name"] for result in results])
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return _image(figure, "Accuracy, precision, recall and F1 of each model")


@_styled
def curves(out: Path, results: Sequence[Metrics]) -> str:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    roc, precise = figure.subplots(1, 2)
    for row, result in enumerate(results):
        if result["auc"] is None:
            continue
        path = out / result["name"] / "predictions.csv"
        answers = pd.read_csv(path, usecols=["label", "score"], dtype={"label": "category"}, keep_default_na=False)
        attack = answers["label"] != as_text(result["classes"])[0]
        alarms, detected, _ = roc_curve(attack, answers["score"])
        precision, recall, _ = precision_recall_curve(attack, answers["score"], drop_intermediate=True)
        roc.plot(alarms, detected, color=f"C{row}", label=f"{result['name']} (AUC {result['auc']:.3f})")
        precise.plot(recall, precision, color=f"C{row}", drawstyle="steps-post")
    roc.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    roc.set(title="ROC, attack against normal", xlabel="False-alarm rate", ylabel="Attacks detected")
    precise.set(title="Precision and recall", xlabel="Attacks detected", ylabel="Precision", ylim=(0, 1.03))
    if roc.get_legend_handles_labels()[0]:
        roc.legend(loc="lower right")
    return _image(figure, "ROC and precision-recall curves")


@_styled
def confusion_matrix(result: Metrics) -> str:
    counts = np.array(result["confusion"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = 2.2 + 0.34 * len(counts)
    figure = Figure(figsize=(side + 0.2, side), layout="constrained")
    axes = figure.subplots()
    edges = np.arange(len(counts) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(counts)), result["classes"], rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(counts)), result["classes"])
    axes.set(xlabel="Predicted", ylabel="True")
    axes.invert_yaxis()
    return _image(figure, f"Confusion matrix of {result['name']}")


def _image(figure: Figure, description: str) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{encoded}">'
