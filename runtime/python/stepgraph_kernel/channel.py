"""How the kernel talks to the host, and the loop that serves its requests."""

from __future__ import annotations

import builtins
import sys
from _signal import SIGINT, getsignal, signal
from _thread import RLock, get_ident
from gc import disable, enable, isenabled

from . import frames
from .frames import from_json, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

NOTICE_KINDS = {"started": frames.STARTED, "finished": frames.FINISHED}


class Channel:
    """Safe to use from any thread. An interrupt that comes during an exchange is delivered after it."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._main_thread = get_ident()

    def notify(self, notice: dict[str, Any], parts: Sequence[Any] = ()) -> None:
        self._whole(self._write, NOTICE_KINDS.get(notice["kind"], frames.NOTICE), to_json(notice), parts)

    def call(self, call: dict[str, Any]) -> Any:
        """Blocks for the answer. A thread that calls between requests waits for the next one."""
        return from_json(self._whole(self._exchange, frames.CALL, to_json(call))[0])

    def ensure_packages(self, import_names: Iterable[str]) -> None:
        """Makes the packages behind these top-level names importable, where the host supplies packages."""

    def _write(self, kind: int, text: str, parts: Sequence[Any] = ()) -> None:
        raise NotImplementedError

    def _read(self) -> tuple[str, list[Any]]:
        raise NotImplementedError

    def _exchange(self, kind: int, text: str, parts: Sequence[Any] = ()) -> tuple[str, list[Any]]:
        self._write(kind, text, parts)
        return self._read()

    def _whole(self, action: Callable[..., Any], *args: Any) -> Any:
        handler = getsignal(SIGINT) if get_ident() == self._main_thread else None
        if not callable(handler):
            return self._alone(action, args)
        deferred: list[Any] = []
        signal(SIGINT, lambda *received: deferred.append(received))
        try:
            return self._alone(action, args)
        finally:
            signal(SIGINT, handler)
            if deferred:
                handler(*deferred[0])

    def _alone(self, action: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        with self._lock:
            # A finalizer that touched a file would start a second exchange inside this one.
            collecting = isenabled()
            disable()
            try:
                return action(*args)
            finally:
                if collecting:
                    enable()


def create_server(channel: Channel) -> Any:
    from .server import Server

    server = Server(channel)
    sys.path[:] = ["", *(entry for entry in sys.path if entry)]
    return server


def describe_failure(error: BaseException) -> str:
    """A traceback, written without imports: the workspace may shadow `traceback`, and memory may be short."""
    lines = ["Traceback (most recent call last):"]
    entry = error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        lines.append(f'  File "{code.co_filename}", line {entry.tb_lineno}, in {code.co_name}')
        entry = entry.tb_next
    return "\n".join([lines[0], *lines[1:][-40:], f"{type(error).__name__}: {error}"])
