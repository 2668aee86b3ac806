"""Working memory as JSON: the package's own dataclasses by the names of their fields, with sharing kept.

Nothing but those classes is ever built. A field that is added later takes its default; one that is renamed needs a
migration in `tercet.daemon.state`, which the stored example in the tests shows at once.
"""

import base64
import dataclasses
import importlib
import json
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable
from enum import Enum
from itertools import chain
from typing import Any

import numpy as np

_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}
_PLAIN = (bool, int, float, str, type(None))
_ARRAY_PIECE = 1 << 16


def dump(root: Any, write: Callable[[str], object]) -> None:
    """Piece by piece: built whole, the JSON of many tasks would take several times their memory."""
    numbers: dict[int, int] = {}

    def items(opening: str, values: Iterable[Any], closing: str) -> None:
        write(opening)
        for place, value in enumerate(values):
            write("," if place else "")
            one(value)
        write(closing)

    def one(value: Any) -> None:
        kind = type(value)
        if kind in _PLAIN:
            write(str(value) if kind is int else json.dumps(value))
        elif kind is list:
            items("[", value, "]")
        elif kind.__name__ in _SEQUENCES:
            items(f'{{"{kind.__name__}":[', value, "]}")
        elif kind.__name__ in _MAPPINGS:
            items(f'{{"{kind.__name__}":[', map(list, value.items()), "]}")
        elif kind is bytes:
            write(f'{{"bytes":"{base64.b64encode(value).decode()}"}}')
        elif kind is np.ndarray:
            data = value.reshape(-1).view(np.uint8)
            pieces = (data[low : low + _ARRAY_PIECE].tobytes() for low in range(0, len(data), _ARRAY_PIECE))
            items('{"array":[', chain([value.dtype.str, list(value.shape)], pieces), "]}")
        elif isinstance(value, np.generic):
            one(value.item())
        elif isinstance(value, Enum):
            items('{"enum":[', [f"{kind.__module__}:{kind.__name__}", value.name], "]}")
        elif id(value) in numbers:
            write(f'{{"same":{numbers[id(value)]}}}')
        else:
            numbers[id(value)] = len(numbers)
            write(f'{{"object":["{kind.__module__}:{kind.__name__}",{len(numbers) - 1},{{')
            for place, name in enumerate(getattr(kind, "_fields", None) or kind.__dataclass_fields__):
                write(f',"{name}":' if place else f'"{name}":')
                one(getattr(value, name))
            write("}]}")

    one(root)


def unpack(root: Any) -> Any:
    objects: dict[int, Any] = {}

    def unpacked(value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if type(value) is list:
            return [unpacked(item) for item in value]
        [(tag, body)] = value.items()
        match tag:
            case "same":
                return objects[body]
            case "object":
                name, number, fields = body
                objects[number] = _own_class(name)(**{field: unpacked(item) for field, item in fields.items()})
                return objects[number]
            case "bytes":
                return base64.b64decode(body)
            case "array":
                return np.frombuffer(bytearray().join(map(unpacked, body[2:])), body[0]).reshape(body[1])
            case "enum":
                return _own_class(body[0])[body[1]]
        if tag in _MAPPINGS:
            return _MAPPINGS[tag]({unpacked(key): unpacked(item) for key, item in body})
        return _SEQUENCES[tag](map(unpacked, body))

    return unpacked(root)


def _own_class(name: str) -> Any:
    module, _, short_name = name.partition(":")
    if module.startswith("tercet.") and "__" not in module:
        kind = getattr(importlib.import_module(module), short_name)
        if kind.__module__ == module and (dataclasses.is_dataclass(kind) or issubclass(kind, tuple | Enum)):
            return kind
    raise ValueError(f"{name} is not a class of working memory")
