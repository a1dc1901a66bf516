"""JSON values as the named tuples that they were saved from."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
_hints_of = cache(get_type_hints)


def restored(kind: type[T], value: Any) -> T:
    """Return the value as that type, without keys that the type lacks. Raises TypeError or ValueError if it is none."""
    result: T = _restored(kind, value)
    return result


def _restored(kind: Any, value: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is dict:
        return {key: _restored(parts[1], item) for key, item in value.items()}
    if (origin is list or ... in parts) and isinstance(value, list):
        return origin(_restored(parts[0], item) for item in value)
    if origin is tuple and len(value) == len(parts):
        return tuple(map(_restored, parts, value))
    if hasattr(kind, "_fields"):
        hints, fields = _hints_of(kind), value if isinstance(value, dict) else dict(zip(kind._fields, value))
        return kind(**{name: _restored(hints[name], item) for name, item in fields.items() if name in hints})
    if not isinstance(value, (int, float) if kind is float else kind) or (kind is not str and not 0 <= value < 2**63):
        raise ValueError(value)
    return value
