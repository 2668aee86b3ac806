"""Working memory as JSON: the package's own dataclasses by the names of their fields, with sharing kept.

Nothing but those classes is ever built. A field that is added later takes its default; one that is renamed needs a
migration in `tercet.daemon.state`, which the stored example in the tests shows at once.
"""

import base64
import dataclasses
import importlib
from collections import Counter, OrderedDict, deque
from enum import Enum
from typing import Any

import numpy as np

_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}
_PLAIN = (bool, int, float, str, type(None))


def pack(root: Any) -> Any:
    numbers: dict[int, int] = {}

    def packed(value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is list:
            return [packed(item) for item in value]
        if kind.__name__ in _SEQUENCES:
            return {kind.__name__: [packed(item) for item in value]}
        if kind.__name__ in _MAPPINGS:
            return {kind.__name__: [[packed(key), packed(item)] for key, item in value.items()]}
        if kind is bytes:
            return {"bytes": base64.b64encode(value).decode()}
        if kind is np.ndarray:
            return {"array": [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}
        if isinstance(value, np.generic):
            return value.item()
        name = f"{kind.__module__}:{kind.__name__}"
        if isinstance(value, Enum):
            return {"enum": [name, value.name]}
        if id(value) in numbers:
            return {"same": numbers[id(value)]}
        number = numbers[id(value)] = len(numbers)
        fields = kind._fields if isinstance(value, tuple) else [field.name for field in dataclasses.fields(value)]
        return {"object": [name, number, {field: packed(getattr(value, field)) for field in fields}]}

    return packed(root)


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
                return np.frombuffer(base64.b64decode(body[2]), body[0]).reshape(body[1]).copy()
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
