import base64
import re
from xml.etree import ElementTree

import numpy as np

from tercet_trainer.evaluation import Result, write_result
from tercet_trainer.report.page import write_report
from tercet_trainer.report.seeds import markdown

LABELS = np.array([0, 0, 1, 1])


def write(out, name, predicted, seed=0, recipe="mine", attack="attack"):
    scores = np.float32(predicted)
    result = Result(
        name, ["normal", attack], list("abcd"), LABELS, np.array(predicted), scores, {"published": {"accuracy": 0.9}}
    )
    write_result(out, result, recipe, seed)


def test_the_page_stands_alone_and_keeps_users_text_as_text(tmp_path):
    label = r"<script>$\frac$"
    write(tmp_path, "first", [0, 0, 1, 1], attack=label)
    write(tmp_path, "second", [0, 1, 1, 1])
    write(tmp_path, "foreign", [0, 1, 1, 1], recipe="other")
    page = write_report(tmp_path, "mine", {"title": "<b>Mine</b>"}).read_text()
    assert re.findall("<h3>(.*?)</h3>", page) == ["first", "second"]
    assert "<script" not in page
    assert "<b>" not in page
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="(.*?)"', page))
    charts = [ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall('base64,(.*?)"', page)]
    assert len(charts) == 4  # bars, curves and two confusion matrices
    assert label in charts[2].itertext()


def test_mean_and_spread_over_seeds(tmp_path):
    for seed, predicted in enumerate(([0, 0, 1, 1], [0, 1, 1, 1], [1, 1, 1, 1])):
        write(tmp_path / str(seed), "model", predicted, seed)
    row = markdown(sorted(tmp_path.iterdir())).splitlines()[2]
    assert row.startswith("| model | 3 | 0.900 | 0.750 ± 0.250 | 0.500 |")
