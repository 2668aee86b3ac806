"""Finding and reading a recipe."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from tercet.errors import TercetError

FORMAT = 1
_BUILT_IN = Path(__file__).parent / "recipes"


def built_in() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.yaml"))


def load_recipe(name: str) -> tuple[str, dict[str, Any]]:
    """The name and settings of a built-in recipe, or of the one at a path."""
    path = _find(name, Path())
    recipe = _read(path, ())
    if recipe.pop("format", FORMAT) != FORMAT:
        raise TercetError(f"{path}: this version reads recipes of format {FORMAT}")
    models = recipe.get("models")
    if not models or not isinstance(models, dict | list):
        raise TercetError(f"{path}: a recipe needs `models`")
    return path.stem, recipe


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The words for a name that is not among the known ones."""
    known = list(known)
    close = difflib.get_close_matches(str(name), known, 1)
    return f"unknown {kind} {name!r} ({f'did you mean {close[0]}? ' if close else ''}known: {', '.join(known)})"


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge at every depth, and a null removes what it names."""
    result = dict(base)
    for key, value in changes.items():
        if value is None and key in result:
            del result[key]
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


def _find(name: str, folder: Path) -> Path:
    if name in built_in():
        return _BUILT_IN / f"{name}.yaml"
    if not (folder / name).is_file():
        raise TercetError(f"{unknown('recipe', name, built_in())}, and no such file")
    return folder / name


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, which YAML libraries let replace the first without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children:
        raise TercetError(f"{path}: the recipe extends itself")
    try:
        recipe = yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TercetError(f"{path}:{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise TercetError(f"{path}: not UTF-8 text") from None
    if not isinstance(recipe, dict):
        raise TercetError(f"{path}: a recipe is a YAML mapping")
    if "extends" not in recipe:
        return recipe
    parent = _find(str(recipe.pop("extends")), path.parent)
    return merged(_read(parent, (*children, path.resolve())), recipe)
