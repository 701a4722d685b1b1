"""The framing of the kernel protocol. runtime/frames.ts is its twin and describes the layout."""

from __future__ import annotations

import builtins
from _json import encode_basestring_ascii, make_encoder, make_scanner
from _struct import Struct, pack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

BOOT, REQUEST, ANSWER, INTERRUPT = range(4)
READY, REPLY, NOTICE, STARTED, FINISHED, CALL, PACKAGES, FAILURE, DIED, CACHE = range(4, 14)
TRACE, TRACE_ANSWER = range(14, 16)
ORDER, LOST, SAVED = range(16, 19)
NOTICES = (NOTICE, STARTED, FINISHED)
GREETING = b"\0stepgraph kernel\0"
HEADER = Struct("<BIQ")
# Parts smaller than this are cheaper to copy than to write on their own.
SMALL_BYTES = 1 << 16


class JsonSettings:
    """What the C parser asks of a `json.JSONDecoder`, which is slow to import and open to patching by steps."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


_scan = make_scanner(JsonSettings)  # type: ignore[arg-type]


def _refuse(value: object) -> None:
    raise TypeError(f"A value of type {type(value).__name__} cannot be sent to the host")


def to_json(body: object) -> str:
    """ASCII, so that lone surrogates survive."""
    return "".join(make_encoder({}, _refuse, encode_basestring_ascii, None, ":", ",", False, False, False)(body, 0))


def from_json(text: str) -> Any:
    return _scan(text, 0)[0]


def flat(part: Any) -> memoryview:
    """The bytes of any buffer, copied only if they are not contiguous."""
    view = memoryview(part)
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())


def encode(kind: int, text: str, parts: Sequence[Any] = ()) -> list[bytes | memoryview]:
    """The buffers to write, in order."""
    sections: list[bytes | memoryview] = [text.encode(), *map(flat, parts)]
    count = len(sections)
    size = 8 * count + sum(map(len, sections))
    sections.insert(0, pack(f"<BIQ{count}Q", kind, count, size, *map(len, sections)))
    return [b"".join(sections)] if size < SMALL_BYTES else sections
