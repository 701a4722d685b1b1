"""A bounded sample of what a value holds at any depth, in the form of `valuePart` in runtime/protocol.ts."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from itertools import islice
from types import FunctionType, ModuleType

from . import library
from .convert import base_of, is_instance, type_name
from .instances import attributes_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

_MOST_PARTS, _MOST_ITEMS, _LONGEST_TEXT = 3000, 100, 80
_COLLECTIONS = (dict, list, tuple, deque, set, frozenset)
#: A tuple this short is taken for a record, whose places are its fields.
_RECORD = 8


def _text(value: Any) -> str:
    """Only of types whose text runs none of the session's code."""
    kind = type(value)
    if kind is str:
        return str(value[:_LONGEST_TEXT])
    if kind is int and value.bit_length() > 200:
        return ""
    package = kind.__module__.partition(".")[0]
    is_plain = kind in (int, float, bool, type(None)) or package in ("datetime", "decimal", "fractions")
    if is_plain or (package in ("numpy", "pandas") and not hasattr(kind, "__iter__")):
        return str(value)[:_LONGEST_TEXT]
    return ""


def _cells(column: Any) -> list[Any]:
    """The first cells, and a missing one if there is any."""
    head, rest = column.iloc[:_MOST_ITEMS], column.iloc[_MOST_ITEMS:]
    return [*head.tolist(), *rest[rest.isna().to_numpy()].iloc[:1].tolist()]


def _inside(value: Any, field: str) -> tuple[int, Iterable[Any], Iterable[tuple[Any, Any]]] | None:
    """The size of a container, its keys, and its items with their fields."""
    if base := base_of(value, _COLLECTIONS):
        size, items = base.__len__(value), list(islice(base.__iter__(value), _MOST_ITEMS))
        if base is dict:
            return size, items, zip(items, dict.values(value), strict=False)
        if base is tuple and (names := vars(type(value)).get("_fields")):
            return size, names, zip(names, items, strict=False)
        is_record = base is tuple and size <= _RECORD
        return size, (), [(f"{field}#{at}" if is_record else field, item) for at, item in enumerate(items)]
    if is_instance(value, "pandas", "DataFrame", "Series"):
        labels = [] if is_instance(value.index, "pandas", "RangeIndex") else value.index[:_MOST_ITEMS].tolist()
        columns = list(islice(value.items(), _MOST_ITEMS)) if value.ndim == 2 else [(value.name, value)]
        share = max(5, _MOST_PARTS // max(1, len(columns)) - 1)
        cells = [(name, cell) for name, column in columns for cell in _cells(column)[-share:]]
        return len(value), [*(name for name, _ in columns if name is not None), *labels], cells
    if is_instance(value, "numpy", "ndarray") and value.ndim:
        missing = [float("nan")] * bool(value.dtype.kind == "f" and value.size and (low := value.min()) != low)
        return len(value), (), [(field, item) for item in [*value.flat[:_MOST_ITEMS].tolist(), *missing]]
    is_code = base_of(value, (type, FunctionType, ModuleType))
    if not is_code and library.library_module(type(value).__module__) is None:
        attributes = dict(islice(attributes_of(value).items(), _MOST_ITEMS))
        return len(attributes), attributes, attributes.items()
    return None


def _walk(value: Any) -> Iterator[dict[str, Any]]:
    todo: deque[tuple[str, Any]] = deque([("", value)])
    while todo:
        field, item = todo.popleft()
        part = {"field": field, "type": type_name(item), "text": _text(item)}
        inside = _inside(item, field)
        yield {**part, "size": inside[0]} if inside else part
        if inside:
            yield from ({"field": field, "type": type_name(key), "text": _text(key), "key": True} for key in inside[1])
            todo += [(key[:_LONGEST_TEXT] if type(key) is str else field, inner) for key, inner in inside[2]]


def parts_of(value: Any) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    # What was found before a library refused is still a sample.
    with suppress(Exception):
        found.extend(islice(_walk(value), _MOST_PARTS))
    return found
