"""Logging handlers. A log file is closed between steps, so that its handler can be saved and each use is seen."""

from __future__ import annotations

import sys
from _weakref import ref

from ..support import ident
from . import instances

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .facts import Facts
    from .walk import Walk

#: Every handler that has been part of a value, by address.
_handlers: dict[int, Any] = {}


def open_again(path: str, mode: str, **options: Any) -> Any:
    return open(path, mode.replace("w", "a").replace("x", "a"), **options)


def reduce_handler(walk: Walk, handler: Any) -> Any:
    """A handler with no stream opens one for its next record."""
    if isinstance(handler, sys.modules["logging"].FileHandler) and handler.stream is not None and not walk.saving:
        handler.stream.close()
        handler.stream, handler._builtin_open = None, open_again
    _handlers[ident(handler)] = ref(handler)
    raw = instances.reducer_for(type(handler))
    return raw(walk, handler) if raw else walk.opaque(handler)


def present_handlers(values: list[Facts], *, with_streams: bool) -> None:
    """`logging.shutdown` must find the handlers in these values, and none of another version of the program."""
    listed = getattr(sys.modules.get("logging"), "_handlerList", [])
    keys = [key for one in values for key in sorted(one.members.keys() & _handlers.keys(), key=one.members.__getitem__)]
    # The list is gone through backwards, and a handler must be flushed before the one that it passes records to.
    present = [_handlers[key] for key in reversed(dict.fromkeys(keys))]
    listed[:] = [one for one in listed if ident(one()) not in _handlers] + present
    for handler in [one() for one in present if with_streams]:
        was_open = getattr(handler, "_builtin_open", None) is open_again and not handler._closed
        if was_open and handler.stream is None:
            handler.stream = handler._open()
