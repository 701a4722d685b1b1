"""The CPython process that runs steps."""

from __future__ import annotations

import builtins
import os
import sys
from _signal import SIGINT, signal
from _struct import unpack
from _thread import RLock, get_ident
from os import _exit, close, write

from . import frames
from .channel import Channel, create_server, describe_failure
from .frames import HEADER, NOTICES, encode, from_json, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, NoReturn

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))


class PipeChannel(Channel):
    def __init__(self, requests: int, replies: int) -> None:
        super().__init__()
        self._requests = open(requests, "rb", closefd=False)  # noqa: SIM115
        self._replies = replies
        self.forked = False
        os.register_at_fork(after_in_child=self._leave)

    def _leave(self) -> None:
        """A step's forked child must not speak on its parent's pipes."""
        if not self.forked:
            close(self._requests.fileno())
            close(self._replies)
        self.forked = True
        self._lock = RLock()
        self._main_thread = get_ident()

    def call(self, call: dict[str, Any]) -> Any:
        if not self.forked:
            return super().call(call)
        if call["kind"] == "function":
            return {"error": f"{call['name']}() cannot be called from a child process."}
        return [] if call["kind"] == "lacks" else None

    def _write(self, kind: int, text: str, parts: Sequence[Any] = ()) -> None:
        if self.forked:
            return
        for buffer in encode(kind, text, parts):
            rest = memoryview(buffer)
            while rest:
                rest = rest[write(self._replies, rest) :]
        if kind in NOTICES:
            # Until the supervisor has taken the earlier output, it could not tell later output from it.
            self._requests.read(1)

    def _read(self) -> tuple[str, list[Any]]:
        read = self._requests.read
        header = read(HEADER.size)
        if len(header) < HEADER.size:
            _exit(1)
        count = HEADER.unpack(header)[1]
        text, *parts = [read(length) for length in unpack(f"<{count}Q", read(8 * count))]
        return text.decode(), parts

    def serve(self, bytecode: bytes) -> None:
        server = create_server(self)
        # The lock is held from a reply to the next request, so that other threads speak only while one is open.
        text, parts = self._whole(self._exchange, frames.READY, "null", [bytecode] if bytecode else [])
        while True:
            request = from_json(text)
            reply = to_json(server.handle(request["method"], request["params"], parts))
            if self.forked:
                _exit(0)
            del request, parts
            text, parts = self._whole(self._exchange, frames.REPLY, reply)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, MemoryError):
            self._whole(self._write, frames.DIED, '{"outOfMemory":true}')
        else:
            self._whole(self._write, frames.FAILURE, to_json(describe_failure(error)))


def run(requests: int, replies: int, bytecode: bytes) -> NoReturn:
    """Ends without flushing: a file that a failed step left open must not be written after its rollback."""
    channel = PipeChannel(requests, replies)
    try:
        signal(SIGINT, lambda number, frame: None)
        sys.dont_write_bytecode = True
        for stream, errors in (sys.stdout, "strict"), (sys.stderr, "backslashreplace"):
            stream.reconfigure(encoding="utf-8", errors=errors, line_buffering=True)  # type: ignore[union-attr]
        channel.serve(bytecode)
    except BaseException as error:
        channel.fail(error)
    finally:
        _exit(1)
