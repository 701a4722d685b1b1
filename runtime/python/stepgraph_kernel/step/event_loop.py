"""The event loop in which steps `await`. There is one for all, since a task or a lock belongs to its loop."""

from __future__ import annotations

import sys
from _thread import get_ident

from ..support import stdlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

#: The package whose state the pending tasks are.
PACKAGE = "asyncio"
_COROUTINE = 0x80


def awaits(code: CodeType | None) -> bool:
    return code is not None and bool(code.co_flags & _COROUTINE)


class EventLoop:
    """In a notebook the loop counts as running throughout a cell, as in Jupyter, so that a cell can create a task.

    Unlike there, `asyncio.run` and `run_until_complete` work too. Before they start they ask `_get_running_loop`,
    which does not tell of a loop that only counts as running.
    """

    def __init__(self, always_running: bool) -> None:
        self._always_running = always_running
        self._loop: Any = None
        self._in_step = False
        self._main_thread = get_ident()
        self._mark: Any = None

    def enter(self) -> None:
        self._in_step = True
        self.on_import()

    def on_import(self, module: Any = None) -> None:
        if self._always_running and self._in_step and "asyncio" in sys.modules and get_ident() == self._main_thread:
            self._hide_idle_loop(sys.modules["asyncio"].events)
            self._mark(self._get())

    def leave(self) -> None:
        """An interrupt while a loop starts or stops also leaves it marked as running, and then no other can run."""
        self._in_step = False
        if mark := getattr(sys.modules.get("asyncio.events"), "_set_running_loop", None):
            mark(None)

    @property
    def descriptors(self) -> list[int]:
        """The two sockets by which other threads wake the loop."""
        sockets = [getattr(self._loop, name, None) for name in ("_ssock", "_csock")]
        return [one.fileno() for one in sockets if one is not None]

    def pending_tasks(self) -> set[Any]:
        return sys.modules["asyncio"].all_tasks(self._loop) if self._loop else set()

    def evaluate(self, code: CodeType, space: dict[str, Any]) -> Any:
        result = eval(code, space)
        if not awaits(code):
            return result
        asyncio = stdlib("asyncio")
        loop = self._get()
        asyncio.set_event_loop(loop)
        task = loop.create_task(result)
        try:
            return loop.run_until_complete(task)
        except BaseException as error:
            if not isinstance(error, Exception):
                for left in asyncio.all_tasks(loop):
                    left._log_destroy_pending = False
                self._loop = None
            raise

    def _get(self) -> Any:
        if self._loop is None or self._loop.is_closed():
            asyncio = stdlib("asyncio")
            # The default, epoll, keeps its state outside the process, and so would rule out checkpoints.
            selector = stdlib("selectors").PollSelector() if sys.platform == "linux" else None
            self._loop = asyncio.SelectorEventLoop(selector) if selector else asyncio.new_event_loop()
        return self._loop

    def _hide_idle_loop(self, events: Any) -> None:
        if self._mark is not None:
            return
        marked, self._mark = events._get_running_loop, events._set_running_loop

        def get_running_loop() -> Any:
            loop = marked()
            return None if loop is self._loop and loop is not None and not loop.is_running() else loop

        def set_running_loop(loop: Any) -> None:
            idle = loop is None and self._in_step and get_ident() == self._main_thread
            self._mark(self._loop if idle else loop)

        events._get_running_loop, events._set_running_loop = get_running_loop, set_running_loop
