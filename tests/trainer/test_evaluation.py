import numpy as np
import pytest

from tercet_trainer.evaluation import Result, measure, write_result
from tests.trainer.support import predictions


def test_scores_of_a_worked_example():
    labels, predicted = np.array([0, 0, 0, 0, 1, 2]), np.array([0, 0, 0, 1, 2, 2])
    scores = np.float32([0.1, 0.2, 0.3, 0.8, 0.7, 0.9])
    measured = measure(Result("m", ["normal", "a", "b"], list("uvwxyz"), labels, predicted, scores))
    assert measured["confusion"] == [[3, 1, 0], [0, 0, 1], [0, 0, 1]]
    assert [measured[key] for key in ("accuracy", "always_normal", "precision")] == pytest.approx(
        [4 / 6, 4 / 6, 4.5 / 6]
    )
    assert measured["macro_f1"] == pytest.approx((6 / 7 + 0 + 2 / 3) / 3)
    assert measured["binary"] == pytest.approx(
        {
            "accuracy": 5 / 6,
            "precision": 2 / 3,
            "recall": 1,
            "f1": 0.8,
            "false_alarm_rate": 0.25,
            "auc": 7 / 8,
            "detected_at_1_percent": 0.5,
        }
    )


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    both = np.array([0, 1])
    write_result(tmp_path, Result("m", ["normal", "@x"], ["=1+1", 'a,"b'], both, both, np.float32([0, 1])), "r", 0)
    assert [(row["id"], row["label"]) for row in predictions(tmp_path / "m")] == [("'=1+1", "normal"), ('a,"b', "'@x")]
