"""Format JSON for readability: one line per entry, with a list of scalars on a single line."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache, singledispatch
from typing import Any, get_type_hints

import numpy as np
from pydantic.fields import FieldInfo

from flowtool.utils.parallel import get_cancellation_callback, split_range

_VALUES_PER_CHUNK = 20_000
_MAX_LINE_LENGTH = 110
_dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


@cache
def _get_field_infos(cls: Any) -> dict[str, FieldInfo]:
    hints = get_type_hints(cls, include_extras=True)
    names = [field.name for field in fields(cls)] if is_dataclass(cls) else cls._fields
    return {name: FieldInfo.from_annotation(hints[name]) for name in names}


@cache
def map_fields_to_json_keys(cls: Any) -> dict[str, str]:
    """Map each field of a dataclass or named tuple to its key in a file: its pydantic alias, or else its name."""
    return {name: info.alias or name for name, info in _get_field_infos(cls).items()}


@singledispatch
def to_json_value(value: Any) -> Any:
    """Convert `value` recursively to JSON types, except that finite numpy arrays are returned unchanged.

    NaN becomes null. An infinity becomes the string "Infinity" or "-Infinity", which is parsed back as a float.
    A type with its own stored form registers a converter.
    """
    if isinstance(value, np.ndarray):
        return value if np.isfinite(value).all() else to_json_value(value.tolist())
    if is_dataclass(value) or hasattr(value, "_fields"):
        infos = _get_field_infos(value.__class__)
        return {
            key: to_json_value(getattr(value, name))
            for name, key in map_fields_to_json_keys(value.__class__).items()
            if not ((is_excluded := infos[name].exclude_if) and is_excluded(getattr(value, name)))
        }
    if isinstance(value, Mapping):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        get_cancellation_callback()()
        # Dispatch is slow, and a column can have very many labels.
        return [item if type(item) is str else to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return value.item() if isinstance(value, np.generic) else value


def _format_items(values: list[Any] | np.ndarray) -> str:
    """Serialize `values` without the outer brackets, in chunks, since the encoder holds the GIL until it returns."""
    texts = []
    item_size = math.prod(values.shape[1:]) if isinstance(values, np.ndarray) else 1
    for chunk in split_range(len(values), max(1, _VALUES_PER_CHUNK // max(1, item_size))):
        get_cancellation_callback()()
        items = values[chunk]
        texts.append(_dumps(items.tolist() if isinstance(items, np.ndarray) else items)[1:-1])
    return ", ".join(texts)


def format_json(value: Any, indent: str = "") -> str:
    """Serialize a result of `to_json_value`. `indent` is the indentation of the line on which it starts."""
    inner_indent = indent + "  "
    if isinstance(value, np.ndarray):
        if value.ndim != 2 or not value.size:
            return f"[{_format_items(value)}]" if value.ndim else _dumps(value.tolist())
        return f"[\n{inner_indent}" + _format_items(value).replace("], [", f"],\n{inner_indent}[") + f"\n{indent}]"
    if isinstance(value, dict):
        brackets, items = "{}", [f"{_dumps(key)}: {format_json(item, inner_indent)}" for key, item in value.items()]
    elif isinstance(value, list) and any(issubclass(cls, dict | list | np.ndarray) for cls in set(map(type, value))):
        brackets, items = "[]", [format_json(item, inner_indent) for item in value]
    else:
        return f"[{_format_items(value)}]" if isinstance(value, list) else _dumps(value)
    get_cancellation_callback()()
    if sum(map(len, items)) + len(indent) < _MAX_LINE_LENGTH and not any("\n" in item for item in items):
        return brackets[0] + ", ".join(items) + brackets[1]
    separator = f",\n{inner_indent}"
    return f"{brackets[0]}\n{inner_indent}{separator.join(items)}\n{indent}{brackets[1]}"
