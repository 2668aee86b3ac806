"""A bundle: a folder with a `.tflite` model, and a JSON manifest that says how to feed and read it."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tercet.errors import TercetError
from tercet.windows.vectors import LONGEST, LONGEST_PART, Gram

FORMAT = 1
MANIFEST = "manifest.json"
MODEL = "model.tflite"
SHIPPED = Path(__file__).parent.parent / "tflite_models"
SHIPPED_NAMES = ("rnn", "lstm", "cnn")
DEFAULT = "default.txt"  # beside the shipped bundles; holds the name of one
LONGEST_WINDOW = 512
MOST_GRAMS = 8192


@dataclass(frozen=True)
class Features:
    """How calls become the model's input. Tokens are named, so the agent's vocabulary may grow or be reordered."""

    window: int
    stride: int
    parts: int
    fewest_calls: int  # a task with fewer is no evidence
    fewest_kinds: int  # nor is a window with fewer distinct calls, clock reads aside
    folds: dict[str, str]  # tokens that this model reads as another
    grams: list[str]  # each of one to three tokens, separated by spaces
    scaling: str = "square root, inside the model"

    def split_grams(self) -> list[Gram]:
        return [tuple(gram.split()) for gram in self.grams]

    def fault(self) -> str | None:
        """Why the agent cannot cut or count these features, if it cannot."""
        if not 0 < 2 * self.stride <= self.window <= LONGEST_WINDOW:
            return f"the window must be at most {LONGEST_WINDOW} calls, and the stride at most half of it"
        if self.parts < 1 or self.window % self.parts or self.window // self.parts > LONGEST_PART:
            return f"the window must divide into equal parts of at most {LONGEST_PART} calls"
        if not 0 < self.fewest_calls <= self.window:
            return "fewest_calls must be between 1 and the window's size"
        grams = self.split_grams()
        listed = {(), *grams}
        if len(grams) > MOST_GRAMS or not all(0 < len(gram) <= LONGEST and gram[:-1] in listed for gram in grams):
            return f"there must be at most {MOST_GRAMS} grams, of 1 to {LONGEST} tokens, each with its prefix listed"
        return None


@dataclass(frozen=True)
class Bundle:
    name: str
    terms: str  # on which the training data may be used
    classes: list[str]  # the model's outputs; the first is normal
    threshold: float
    features: Features
    model: bytes = field(repr=False)
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)


def locate(model: str) -> Path:
    """The folder of "default", of a shipped name, or of a user's bundle. `./rnn` is a folder, `rnn` is not."""
    if model == "default":
        model = _read(SHIPPED / DEFAULT).decode().strip()
    if model in SHIPPED_NAMES:
        return SHIPPED / model
    folder = Path(model).expanduser()
    if folder.is_file():
        raise TercetError(f"model {model}: this is a file; give the folder that holds {MANIFEST} and {MODEL}")
    if not folder.is_dir():
        raise TercetError(f"model {model}: no such folder, and not one of default, {', '.join(SHIPPED_NAMES)}, none")
    return folder


def read_bundle(folder: Path) -> Bundle:
    path = folder / MANIFEST
    try:
        manifest = json.loads(_read(path))
        if manifest["format"] != FORMAT:
            raise TercetError(
                f"{path}: the bundle has format {manifest['format']!r}; this Tercet reads format {FORMAT}"
            )
        bundle = Bundle(
            str(manifest["name"]),
            str(manifest["terms"]),
            manifest["classes"],
            float(manifest["threshold"]),
            Features(**manifest["features"]),
            _read(folder / MODEL),
            manifest["training"],
            manifest["scores"],
        )
        for part, checksum in _checksums(bundle).items():
            if manifest["crc32"][part] != checksum:
                raise TercetError(f"{folder}: damaged bundle: the checksum of {part} is not the one in {MANIFEST}")
        fault = bundle.features.fault() if 0 < bundle.threshold <= 1 else "the threshold must be above 0 and at most 1"
    except KeyError as error:
        raise TercetError(f"{path}: damaged bundle: the manifest lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise TercetError(f"{path}: damaged bundle: not a valid manifest ({error})") from None
    if fault:
        raise TercetError(f"{path}: damaged bundle: {fault}")
    return bundle


def write_bundle(folder: Path, bundle: Bundle) -> None:
    manifest = {"format": FORMAT, "crc32": _checksums(bundle), **asdict(bundle)}
    del manifest["model"]
    manifest["features"] = manifest.pop("features")  # the long list goes last
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MODEL).write_bytes(bundle.model)
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")


def _checksums(bundle: Bundle) -> dict[str, str]:
    """Of all that must stay as it was trained. The threshold is left out: an operator may raise it.

    They lie beside what they guard, so they can only show damage. For that a CRC serves, and hashlib costs 4 MB.
    """
    parts = {
        MODEL: bundle.model,
        "features": json.dumps(vars(bundle.features), sort_keys=True).encode(),
        "classes": json.dumps(bundle.classes).encode(),
    }
    return {part: f"{zlib.crc32(content):08x}" for part, content in parts.items()}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise TercetError(f"{path}: cannot read this part of the bundle: {error.strerror}") from None
