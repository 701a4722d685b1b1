"""The standard streams, which are two pipes to the supervisor."""

from __future__ import annotations

import sys
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            stream.flush()  # type: ignore[union-attr]
        except Exception:
            continue


def keep_in_order(drain: Callable[[], None]) -> None:
    """Two pipes have no common order. So before a write to the other stream, `drain` waits until both are empty."""
    main, last = get_ident(), None

    def watch(raw: Any) -> None:
        write = raw.write

        def ordered(data: Any) -> Any:
            nonlocal last
            if last is not raw and get_ident() == main:
                last = raw
                drain()
            return write(data)

        raw.write = ordered

    for stream in (sys.stdout, sys.stderr):
        buffer = stream.buffer
        watch(getattr(buffer, "raw", buffer))
