"""Values to and from the wire form of runtime/values.ts, and short summaries. Neither runs the session's code."""

from __future__ import annotations

import sys
from binascii import a2b_base64, b2a_base64
from collections import deque
from itertools import islice
from types import FunctionType

import stepgraph_wire

from ..packages import BuiltinAdapter, packages
from ..support import stdlib, top_level
from . import library
from .instances import attributes_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SAFE_INTEGER = 2**53 - 1
_SEQUENCES = (list, tuple, deque)
_PREVIEW_CHARS, _PREVIEW_ITEMS, _LISTED = 600, 5, 50


class UnconvertibleError(Exception):
    pass


def is_instance(value: Any, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and issubclass(type(value), tuple(getattr(loaded, name) for name in classes))


def base_of(value: Any, bases: tuple[Any, ...]) -> Any:
    return next((base for base in bases if issubclass(type(value), base)), None)


def to_wire(value: Any, depth: int) -> Any:
    if value is None or value is True or value is False:
        return value
    kind = type(value)
    if kind is str:
        return value
    if kind is int:
        return value if abs(value) <= _SAFE_INTEGER else {"$": "bigint", "v": hex(value)}
    if kind is float:
        text = repr(value)
        return {"$": "float", "v": text.removesuffix(".0")} if text in ("nan", "inf", "-inf", "-0.0") else value
    if depth <= 0:
        raise UnconvertibleError("it contains itself, or is nested deeper than limits.nesting")
    if base := base_of(value, (bytes, bytearray)):
        return {"$": "bytes", "v": b2a_base64(value, newline=False).decode()}
    if base := base_of(value, _SEQUENCES):
        return [to_wire(item, depth - 1) for item in base.__iter__(value)]
    if base := base_of(value, (set, frozenset)):
        return {"$": "set", "v": [to_wire(item, depth - 1) for item in base.__iter__(value)]}
    if base := base_of(value, (sys.modules["collections"].OrderedDict, dict)):
        pairs = [
            [to_wire(key, depth - 1), to_wire(dict.__getitem__(value, key), depth - 1)] for key in base.__iter__(value)
        ]
        if not all(type(key) is str for key, _ in pairs):
            return {"$": "map", "v": pairs}
        return {"$": "object", "v": pairs} if any(key == "$" for key, _ in pairs) else dict(pairs)
    return to_wire(_simpler(value), depth - 1)


def _adapters_of(value: Any) -> list[BuiltinAdapter]:
    return packages.of(top_level(str(base.__module__)) for base in type(value).__mro__)


def _summary_by_adapter(value: Any) -> dict[str, Any]:
    return next((adapter.summarize(value) for adapter in _adapters_of(value) if adapter.summarize), {})


def _simpler(value: Any) -> Any:
    for adapter in _adapters_of(value):
        if adapter.simplify and (simple := adapter.simplify(value)) is not NotImplemented:
            return simple
    if base := base_of(value, (str, int, float)):
        return base.__getnewargs__(value)[0]
    if type(value) is range and len(value) <= 10_000_000:
        return list(value)
    if is_instance(value, "datetime", "date", "time"):
        return value.isoformat()
    if is_instance(value, "pathlib", "PurePath"):
        return str(value)
    raise UnconvertibleError(f"a value of type {type_name(value)} has no JavaScript form")


def to_python_wire(value: Any, depth: int) -> Any:
    """The form that keeps Python's types, for a client in Python."""
    try:
        return {"$": "python", "v": stepgraph_wire.encode(value, depth)}
    except stepgraph_wire.UnconvertibleError as error:
        raise UnconvertibleError(str(error)) from None


def _import(name: str) -> Any:
    if name in sys.stdlib_module_names:
        return stdlib(name)
    __import__(name)
    return sys.modules[name]


def from_wire(wire: Any) -> Any:
    if isinstance(wire, list):
        return [from_wire(item) for item in wire]
    if not isinstance(wire, dict):
        return wire
    if "$" not in wire:
        return {key: from_wire(item) for key, item in wire.items()}
    tag, content = wire["$"], wire.get("v", "")
    if tag == "python":
        return stepgraph_wire.decode(content, _import)
    if tag == "set":
        return {_hashable(from_wire(item)) for item in content}
    if tag in ("map", "object"):
        return {_hashable(from_wire(key)): from_wire(item) for key, item in content}
    if tag == "date":
        return stdlib("datetime").datetime.fromisoformat(content.replace("Z", "+00:00"))
    return None if tag == "undefined" else {"bigint": int, "float": float, "bytes": a2b_base64}[tag](content)  # type: ignore[operator]


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def small_json(value: Any) -> list[Any]:
    """The value in a list if it is small plain JSON, or else an empty list."""
    todo = [value]
    for item in todo:
        kind = type(item)
        if kind in (list, tuple, dict) and len(todo) + len(item) < 1000:
            if kind is dict and not all(type(key) is str for key in item):
                return []
            todo += item.values() if kind is dict else item
        elif (
            kind not in (str, int, float, bool, type(None))
            or type(to_wire(item, 1)) is dict
            or (kind is str and len(item) > 10_000)
        ):
            return []
    try:
        wire = to_wire(value, 50)
    except UnconvertibleError:
        return []
    return [] if "'$'" in repr(wire) else [wire]


def type_name(value: Any) -> str:
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    return kind.__qualname__ if package in ("builtins", "__main__") else f"{package}.{kind.__qualname__}"


def _preview(value: Any, depth: int = 3) -> str:
    base = base_of(value, (dict, set, frozenset, *_SEQUENCES))
    if base:
        if depth == 0:
            return "…"
        items = islice(base.__iter__(value), _PREVIEW_ITEMS)
        shown = [
            _preview(item, depth - 1)
            + (f": {_preview(dict.__getitem__(value, item), depth - 1)}" if base is dict else "")
            for item in items
        ]
        left, right = tuple({list: "[]", deque: "[]", tuple: "()"}.get(base, "{}"))
        return left + ", ".join(shown + ["…"] * (base.__len__(value) > len(shown))) + right
    if base_of(value, (type, FunctionType)):
        return f"<{type(value).__name__} {value.__qualname__}>"
    if library.library_module(type(value).__module__) is None:
        fields = islice(attributes_of(value).items(), _PREVIEW_ITEMS * 2 if depth else 0)
        return f"{type_name(value)}({', '.join(f'{name}={_preview(item, depth - 1)}' for name, item in fields)})"
    if preview := _summary_by_adapter(value).get("preview"):
        return str(preview)
    return repr(value[:200]) + "…" * (len(value) > 200) if type(value) in (str, bytes) else repr(value)


def summarize(value: Any) -> dict[str, Any]:
    summary: dict[str, Any] = {"type": type_name(value)}
    try:
        preview = _preview(value)
    except Exception as error:
        preview = f"<cannot be shown: {type(error).__name__}>"
    summary["preview"] = preview[:_PREVIEW_CHARS] + "…" * (len(preview) > _PREVIEW_CHARS)
    if base := base_of(value, (str, bytes, dict, set, frozenset, *_SEQUENCES)):
        summary["length"] = base.__len__(value)
    if base is dict:
        summary["keys"] = [key if type(key) is str else _preview(key) for key in islice(dict.__iter__(value), _LISTED)]
    return {**_summary_by_adapter(value), **summary}
