import json
import shutil
from dataclasses import replace

import pytest

from tercet.detectors.bundle import MANIFEST, MODEL, SHIPPED, SHIPPED_NAMES, locate, read_bundle, write_bundle
from tercet.detectors.classifier import load_classifier
from tercet.errors import TercetError


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "rnn", tmp_path / "mine")


def edit(folder, change):
    manifest = json.loads((folder / MANIFEST).read_text())
    change(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))


def refusal(folder):
    with pytest.raises(TercetError) as caught:
        load_classifier(str(folder))
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("name", SHIPPED_NAMES)
def test_a_shipped_bundle_is_small_and_states_its_origin(name):
    bundle = read_bundle(locate(name))
    assert bundle.name == name
    assert sum(path.stat().st_size for path in locate(name).iterdir()) < 1_000_000
    assert "commercial use is prohibited" in bundle.terms
    assert (bundle.training["threshold_from"], bundle.training["reported_on"]) == ("fold 3", "fold 4")


def test_the_default_is_the_best_on_validation_data():
    detected = {name: read_bundle(locate(name)).scores["validation"]["detected"] for name in SHIPPED_NAMES}
    assert detected[locate("default").name] == max(detected.values())


def test_a_bundle_is_read_as_it_was_written(folder, tmp_path):
    bundle = read_bundle(folder)
    write_bundle(tmp_path / "copy", bundle)
    assert read_bundle(tmp_path / "copy") == bundle


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_operator_may_raise_the_threshold_in_any_editor(folder, encoding):
    edit(folder, lambda manifest: manifest.update(threshold=0.999))
    text = json.dumps(json.loads((folder / MANIFEST).read_text()), indent=4, sort_keys=True)
    (folder / MANIFEST).write_text(text, encoding, newline="\r\n")
    assert load_classifier(str(folder)).threshold == 0.999


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest.update(format=2), "has format 2; this Tercet reads format 1"),
        (lambda manifest: manifest.pop("classes"), "the manifest lacks 'classes'"),
        (lambda manifest: manifest["classes"].reverse(), "the checksum of classes"),
        (lambda manifest: manifest["features"]["grams"].reverse(), "the checksum of features"),
        (lambda manifest: manifest["features"].pop("window"), "not a valid manifest"),
        (lambda manifest: manifest.update(threshold=0), "the threshold must be above 0"),
        (lambda manifest: manifest.update(threshold=float("nan")), "the threshold must be above 0"),
        (lambda manifest: manifest.update(threshold="high"), "not a valid manifest"),
        (lambda manifest: manifest.update(crc32=None), "not a valid manifest"),
    ],
)
def test_a_changed_manifest_is_refused(folder, change, cause):
    edit(folder, change)
    assert cause in refusal(folder)


@pytest.mark.parametrize(("name", "cause"), [(MANIFEST, "not a valid manifest"), (MODEL, f"checksum of {MODEL}")])
def test_a_cut_or_missing_file_is_refused(folder, name, cause):
    (folder / name).write_bytes((folder / name).read_bytes()[:-200])
    assert cause in refusal(folder)
    (folder / name).unlink()
    assert f"{name}: cannot read this part of the bundle: No such file" in refusal(folder)


def test_a_bundle_that_was_written_wrong_is_refused(folder):
    bundle = read_bundle(folder)
    features = bundle.features
    for wrong, cause in [
        (replace(bundle, model=b"not a model"), "LiteRT cannot load it"),
        (replace(bundle, classes=["normal", "attack"]), "shapes are not those of its manifest"),
        (replace(bundle, features=replace(features, stride=features.window)), "the stride at most half"),
        (replace(bundle, features=replace(features, parts=1)), "equal parts of at most 255 calls"),
        (replace(bundle, features=replace(features, grams=features.grams[1:])), "each with its prefix listed"),
    ]:
        write_bundle(folder, wrong)
        assert cause in refusal(folder)


def test_a_wrong_name_is_told_the_right_ones(folder):
    assert "not one of default, rnn, lstm, cnn, none" in refusal("gru")
    assert "give the folder" in refusal(folder / MODEL)
