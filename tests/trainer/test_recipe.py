import pytest

from tercet.errors import TercetError
from tercet_trainer.recipe import load_recipe


def load(tmp_path, content):
    (tmp_path / "mine.yaml").write_bytes(content)
    return load_recipe(str(tmp_path / "mine.yaml"))


def test_extending_merges_mappings_and_null_removes(tmp_path):
    name, recipe = load(
        tmp_path, b"\xef\xbb\xbfextends: adfa-paper\r\nmodels:\r\n  lstm: null\r\n  mlp: {dropout: 0.5}\r\n"
    )
    assert name == "mine"
    assert "lstm" not in recipe["models"]
    assert (recipe["models"]["mlp"]["dropout"], recipe["models"]["mlp"]["units"]) == (0.5, [128, 64, 32])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is a YAML mapping"),
        (b"title: x", "needs `models`"),
        (b"models:\n\ta: 1", r"mine\.yaml:2: "),
        (b"models: {a: 1}\nmodels: {b: 1}", r"mine\.yaml:2: 'models' is given twice"),
        (b"extends: mine.yaml", "extends itself"),
        (b"extends: adfa-papre", "did you mean adfa-paper"),
        (b"format: 2\nmodels: [a]", "format 1"),
        (b"title: caf\xe9 x", "not UTF-8"),
    ],
)
def test_an_unreadable_recipe_is_named(tmp_path, content, message):
    with pytest.raises(TercetError, match=message):
        load(tmp_path, content)
