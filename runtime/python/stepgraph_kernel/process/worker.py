"""The channel of the CPython process that runs steps."""

from __future__ import annotations

from _thread import RLock, get_ident
from os import _exit, close, dup2, register_at_fork

from .channel import Channel
from .frames import NOTICES, REPLY
from .registry import Registry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class SupervisedChannel(Channel):
    def __init__(self, requests: int, replies: int, registry: int) -> None:
        super().__init__(requests, replies)
        self.registry = Registry(registry)
        #: This process is a stand-in, and ends with its reply.
        self.is_disposable = False
        self._forked = False
        register_at_fork(after_in_child=self._leave)

    @property
    def descriptors(self) -> tuple[int, ...]:
        return self._requests.fileno(), self._replies, self.registry.descriptor

    def disconnect(self) -> None:
        """In a copy of the worker. The supervisor learns of a worker's end when its pipes close."""
        close(self._requests.fileno())
        close(self._replies)

    def connect(self, requests: int, replies: int) -> None:
        dup2(requests, self._requests.fileno(), inheritable=False)
        dup2(replies, self._replies, inheritable=False)

    def wait_for_turn(self) -> None:
        if not self._requests.read(1):
            _exit(1)

    def _leave(self) -> None:
        """A step's forked child must not speak on its parent's pipes."""
        if not self._forked:
            self.disconnect()
            self.registry.close()
        self._forked = True
        self._lock = RLock()
        self._main_thread = get_ident()

    def call(self, call: dict[str, Any]) -> Any:
        if not self._forked:
            return super().call(call)
        if call["kind"] == "function":
            return {"error": f"{call['name']}() cannot be called from a child process."}
        return [] if call["kind"] == "lacks" else None

    def _write(self, kind: int, text: str, parts: Sequence[Any] = ()) -> None:
        if not self._forked:
            super()._write(kind, text, parts)
            if kind in NOTICES:
                # Until the supervisor has taken the earlier output, it could not tell later output from it.
                self._requests.read(1)
        if kind == REPLY and (self._forked or self.is_disposable):
            _exit(0)
