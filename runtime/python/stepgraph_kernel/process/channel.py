"""How the kernel talks to the host, and the loop that serves its requests."""

from __future__ import annotations

import builtins
import sys
from _signal import SIGINT, getsignal, signal
from _struct import unpack
from _thread import RLock, get_ident
from fcntl import F_DUPFD_CLOEXEC, fcntl
from gc import enable
from os import _exit, write

from ..support import CollectorPaused
from . import frames
from .frames import HEADER, encode, from_json, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, NoReturn

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

NOTICE_KINDS = {"started": frames.STARTED, "finished": frames.FINISHED}
# The channel keeps clear of the low descriptors, which steps duplicate onto and close.
FIRST_PRIVATE_FD = 100


def private_copy(descriptor: int) -> int:
    return fcntl(descriptor, F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD)


class Channel:
    """Safe to use from any thread. An interrupt that comes during an exchange is delivered after it."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests = open(requests, "rb", closefd=False)  # noqa: SIM115
        self._replies = replies
        self._lock = RLock()
        self._main_thread = get_ident()

    def notify(self, notice: dict[str, Any], parts: Sequence[Any] = ()) -> None:
        self._whole(self._write, NOTICE_KINDS.get(notice["kind"], frames.NOTICE), to_json(notice), parts)

    def call(self, call: dict[str, Any]) -> Any:
        """Blocks for the answer. A thread that calls between requests waits for the next one."""
        return from_json(self._whole(self._exchange, frames.CALL, to_json(call))[0])

    def ensure_packages(self, import_names: Iterable[str]) -> None:
        """Makes the packages behind these top-level names importable, where the host supplies packages."""

    def serve(self, create_server: Callable[[Channel], Any], to_cache: bytes = b"") -> NoReturn:
        """Ends without flushing: a file that a failed step left open must not be written after its rollback."""
        try:
            server = self._start(create_server)
            if to_cache:
                self._whole(self._write, frames.CACHE, "null", [to_cache])
            text, parts = self._whole(self._exchange, frames.READY, "null")
            while True:
                request = from_json(text)
                answer = server.handle(request["method"], request["params"], parts)
                # Without one, another process has replied in this one's place.
                reply = None if answer is None else to_json(answer)
                del request, parts, answer
                # The lock is held until the next request, so that other threads speak only while one is open.
                text, parts = self._whole(self._exchange, frames.REPLY, reply)
        except MemoryError:
            self._whole(self._write, frames.DIED, '{"outOfMemory":true}')
        except BaseException as error:
            self._whole(self._write, frames.FAILURE, to_json(describe_failure(error)))
        finally:
            _exit(1)

    def _start(self, create_server: Callable[[Channel], Any]) -> Any:
        signal(SIGINT, lambda number, frame: None)
        sys.dont_write_bytecode = True
        for stream, errors in (sys.stdout, "strict"), (sys.stderr, "backslashreplace"):
            stream.reconfigure(encoding="utf-8", errors=errors, line_buffering=True)  # type: ignore[union-attr]
        sys.path[:] = filter(None, sys.path)
        server = create_server(self)
        enable()
        # Only now, since a file in the workspace could shadow a module that the kernel imports.
        sys.path[:] = ["", *filter(None, sys.path)]
        return server

    def _write(self, kind: int, text: str, parts: Sequence[Any] = ()) -> None:
        for buffer in encode(kind, text, parts):
            rest = memoryview(buffer)
            while rest:
                rest = rest[write(self._replies, rest) :]

    def _exchange(self, kind: int, text: str | None, parts: Sequence[Any] = ()) -> tuple[str, list[bytes]]:
        if text is not None:
            self._write(kind, text, parts)
        read = self._requests.read
        header = read(HEADER.size)
        if len(header) < HEADER.size:
            _exit(1)
        count = HEADER.unpack(header)[1]
        answer, *received = [read(length) for length in unpack(f"<{count}Q", read(8 * count))]
        return answer.decode(), received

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
        # A finalizer that touched a file would start a second exchange inside this one.
        with self._lock, CollectorPaused():
            return action(*args)


def describe_failure(error: BaseException) -> str:
    """A traceback, written without imports: the workspace may shadow `traceback`."""
    lines = []
    entry = error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        lines.append(f'  File "{code.co_filename}", line {entry.tb_lineno}, in {code.co_name}')
        entry = entry.tb_next
    return "\n".join(["Traceback (most recent call last):", *lines[-40:], f"{type(error).__name__}: {error}"])
