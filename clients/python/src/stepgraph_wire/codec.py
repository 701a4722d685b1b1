"""The walk over a value. The other modules know the types, one family each."""

from __future__ import annotations

from binascii import b2a_base64

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

    #: Given one of the value's classes, it returns the wire form, or `None` if it does not know that class.
    Encode = Callable[[Any, type, "Encoder"], Any]
    Decode = Callable[[Any, "Decoder"], Any]

_SAFE_INTEGER = 2**53 - 1


class UnconvertibleError(Exception):
    pass


def tagged(tag: str, content: Any = None) -> dict[str, Any]:
    return {"$": tag, "v": content}


def to_base64(data: Any) -> str:
    return b2a_base64(data, newline=False).decode()


class Encoder:
    def __init__(self, by_package: Mapping[str, Encode], nesting: int, for_javascript: bool) -> None:
        self._by_package = by_package
        self._depth_left = nesting
        self.for_javascript = for_javascript

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if kind is str or kind is bool or value is None:
            return value
        if kind is int:
            return value if abs(value) <= _SAFE_INTEGER else tagged("bigint", hex(value))
        if kind is float:
            # JavaScript writes 1.0 as 1. The remainder of an infinity or a NaN is a NaN.
            is_plain = 0 < value % 1 < 1 or (self.for_javascript and value.is_integer())
            return value if is_plain else tagged("float", repr(value))
        if self._depth_left <= 0:
            raise UnconvertibleError("it contains itself, or is nested too deeply")
        self._depth_left -= 1
        try:
            # An instance of a subclass passes as the nearest class that is known.
            for base in kind.__mro__:
                encode = self._by_package.get(str(base.__module__).partition(".")[0])
                if encode and (wire := encode(value, base, self)) is not None:
                    return wire
        finally:
            self._depth_left += 1
        raise UnconvertibleError(
            f"a value of type {kind.__qualname__} cannot be sent. Convert it, or save it to a file"
        )

    def each(self, values: Iterable[Any]) -> list[Any]:
        return [self(value) for value in values]

    def fields(self, tag: str, *values: Any) -> dict[str, Any]:
        return tagged(tag, self.each(values))


class Decoder:
    def __init__(self, by_tag: Mapping[str, Decode], import_module: Callable[[str], Any]) -> None:
        self._by_tag = by_tag
        self.module = import_module

    def __call__(self, wire: Any) -> Any:
        if type(wire) is list:
            return [self(item) for item in wire]
        if type(wire) is not dict:
            return wire
        if "$" not in wire:
            return {key: self(item) for key, item in wire.items()}
        if wire["$"] not in self._by_tag:
            raise UnconvertibleError(f"it has the unknown tag {wire['$']!r}. Upgrade stepgraph on both sides")
        return self._by_tag[wire["$"]](self(wire.get("v")), self)
