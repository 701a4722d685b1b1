"""A log file is closed between steps, so that its handler can be saved and each use of the file is seen."""

from __future__ import annotations

from _weakref import ref

from ..support import ident
from . import instances

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from .facts import Facts
    from .walk import Walk

#: By address. One that has been loaded is not in `logging`'s own list.
_handlers: dict[int, Any] = {}


def open_again(path: str, mode: str, **options: Any) -> Any:
    return open(path, mode.replace("w", "a").replace("x", "a"), **options)


def reduce_handler(walk: Walk, handler: Any) -> Any:
    """A handler with no stream opens one for its next record."""
    if handler.stream is not None and not walk.saving:
        handler.stream.close()
        handler.stream, handler._builtin_open = None, open_again
    _handlers[ident(handler)] = ref(handler)
    raw = instances.reducer_for(type(handler))
    return raw(walk, handler) if raw else walk.opaque(handler)


def open_streams(values: Iterable[Facts]) -> None:
    """For a step that may use the streams of the handlers in these values itself."""
    for key in {key for facts in values for key in facts.members.keys() & _handlers.keys()}:
        handler = _handlers[key]()
        was_open = getattr(handler, "_builtin_open", None) is open_again and not handler._closed
        if was_open and handler.stream is None:
            handler.stream = handler._open()
