import re

import pytest

from tercet.errors import TercetError
from tercet_trainer.plan import plan
from tercet_trainer.recipe import load_recipe
from tests.support import ROOT
from tests.trainer.support import FLOWS

FOREST = {"kind": "forest"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dataset": "nslkdd"}, "did you mean nsl-kdd"),
        ({"blance": "smote"}, "blance: unknown setting"),
        ({"balance": "smite"}, "balance: Input should be 'none', 'smote'"),
        ({"split": {"test": 0.6, "validation": 0.4}}, "leave nothing to train on"),
        ({"prepare": [{"step": "ngrams"}]}, "starts with encode"),
        ({"models": {"../up": FOREST}}, "should match pattern"),
        ({"models": {"m": {"kind": "forrest"}}}, "models.m: Input tag 'forrest'"),
        ({"models": {"m": FOREST | {"tres": 5}}}, "models.m: forest.tres: unknown setting"),
        ({"models": {"m": FOREST | {"trees": 0}}}, "trees: Input should be greater than 0"),
        ({"models": {"m": {"kind": "lstm"}}}, "the kind lstm needs `cells`"),
        ({"models": {"m": FOREST | {"tasks": {"binry": {}}}}}, "unknown task 'binry'"),
        ({"models": {"m": FOREST | {"tune": {"space": {"leaves": [1]}}}}}, "leaves: unknown setting"),
        ({"models": {"m": FOREST | {"tune": {"space": {"trees": {"low": 9, "high": 2}}}}}}, "from `low` up to `high`"),
        ({"models": {"m": {"kind": "ensemble", "members": ["m", "m"]}}}, "cannot be part of another"),
        ({"models": {"m": {"kind": "ensemble", "members": ["a", "b"]}}}, "unknown model 'a'"),
        (
            {"models": {"m": {"kind": "ensemble", "members": {"a": FOREST, "b": FOREST | {"with_validation": True}}}}},
            "the ensemble needs `weights`",
        ),
    ],
)
def test_a_faulty_recipe_is_named(changes, message):
    with pytest.raises(TercetError, match=re.escape(message)):
        plan("mine", FLOWS | {"models": {"m": FOREST}} | changes)


def test_intrusionhunter_has_the_papers_layer_counts_and_trials():
    specs = {entry.name: entry.spec for entry in plan(*load_recipe("cic-ids2018-paper"))[1]}
    assert [len(specs[f"dnn-{task}"].units) for task in ("2c", "7c", "15c")] == [6, 7, 10]
    assert [len(specs[f"cnn-{task}"].filters) for task in ("2c", "7c", "15c")] == [4, 4, 6]
    assert {spec.tune.trials for spec in specs.values()} == {50}


def test_the_manuals_recipes_are_valid(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "mine.yaml").write_text(example)
        assert plan(*load_recipe(str(tmp_path / "mine.yaml")))[1]
