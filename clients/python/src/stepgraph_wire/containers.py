"""The built-in types, and those of `collections`."""

from __future__ import annotations

from binascii import a2b_base64
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple

from .codec import tagged, to_base64

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .codec import Decode, Encoder

PACKAGES = ("builtins", "collections")

_FACTORIES = {kind.__name__: kind for kind in (list, dict, set, int, float, str, Counter)}


def encode(value: Any, base: Any, encoder: Encoder) -> Any:
    """Goes through the methods of `base`, so that no code of a subclass runs."""
    if base is list:
        return encoder.each(list.__iter__(value))
    if base is tuple:
        items, names = encoder.each(tuple.__iter__(value)), getattr(type(value), "_fields", None)
        if encoder.for_javascript:
            return items
        is_named = type(names) is tuple and len(names) == len(items)
        return (
            tagged("namedtuple", [type(value).__name__, encoder(names), items]) if is_named else tagged("tuple", items)
        )
    if base in (dict, OrderedDict, Counter, defaultdict):
        return _mapping(value, base, encoder)
    if base in (set, frozenset):
        return tagged(base.__name__, encoder.each(base.__iter__(value)))
    if base in (bytes, bytearray):
        return tagged(base.__name__, to_base64(value))
    if base in (str, int, float):
        return encoder(base.__getnewargs__(value)[0])
    if base is complex:
        return encoder.fields("complex", value.real, value.imag)
    if base is range:
        return encoder.fields("range", value.start, value.stop, value.step)
    if base is deque:
        return tagged("deque", [encoder.each(deque.__iter__(value)), value.maxlen])
    return None


def _mapping(value: Any, base: Any, encoder: Encoder) -> Any:
    pairs = [[encoder(key), encoder(item)] for key, item in base.items(value)]
    if base is defaultdict and value.default_factory in _FACTORIES.values():
        return tagged("defaultdict", [value.default_factory.__name__, pairs])
    if base in (OrderedDict, Counter):
        return tagged(base.__name__, pairs)
    if not all(type(key) is str for key, _ in pairs):
        return tagged("map", pairs)
    # JavaScript moves an object's numeric keys to the front.
    return tagged("object", pairs) if any(key == "$" or key.isdigit() for key, _ in pairs) else dict(pairs)


def _named_tuple(name: str, fields: tuple[str, ...], items: list[Any]) -> Any:
    return namedtuple(name if name.isidentifier() else "Row", fields, rename=True)(*items)


def _hashable(value: Any) -> Any:
    """A JavaScript kernel has no tuples."""
    return tuple(map(_hashable, value)) if type(value) is list else value


DECODERS: dict[str, Decode] = {
    "python": lambda value, _: value,
    "undefined": lambda *_: None,
    "bigint": lambda text, _: int(text, 0),
    "float": lambda text, _: float(text),
    "complex": lambda parts, _: complex(*parts),
    "bytes": lambda text, _: a2b_base64(text),
    "bytearray": lambda text, _: bytearray(a2b_base64(text)),
    "range": lambda parts, _: range(*parts),
    "tuple": lambda items, _: tuple(items),
    "namedtuple": lambda parts, _: _named_tuple(*parts),
    "deque": lambda parts, _: deque(*parts),
    "set": lambda items, _: set(map(_hashable, items)),
    "frozenset": lambda items, _: frozenset(items),
    "map": lambda pairs, _: {_hashable(key): item for key, item in pairs},
    "object": lambda pairs, _: dict(pairs),
    "OrderedDict": lambda pairs, _: OrderedDict(pairs),
    "Counter": lambda pairs, _: Counter(dict(pairs)),
    "defaultdict": lambda parts, _: defaultdict(_FACTORIES[parts[0]], parts[1]),
}
