"""Blocking waits for Pyodide, whose own event loop leaves waiting to JavaScript and so cannot run to completion."""

from __future__ import annotations

import asyncio
import functools
import operator
import sys
import time
from _signal import SIGINT, getsignal
from collections.abc import Callable
from time import monotonic
from typing import Any

# Waits for so many seconds, and says whether an interrupt cut that short. The host sets it.
wait: Callable[[float], bool]


def _pause(seconds: float) -> None:
    if wait(seconds) and callable(handler := getsignal(SIGINT)):  # noqa: F821
        handler(SIGINT, sys._getframe())


def _sleep(seconds: float, /) -> None:
    if not isinstance(seconds, float):
        seconds = operator.index(seconds)
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    sys.audit("time.sleep", seconds)
    deadline = monotonic() + seconds
    while (left := deadline - monotonic()) > 0:
        _pause(left)


class Timers:
    """Stands where a selector would: there are no sockets to wait for."""

    def select(self, timeout: float | None) -> list[Any]:
        if timeout != 0:
            _pause(float("inf") if timeout is None else timeout)
        return []


class BlockingLoop(asyncio.BaseEventLoop):
    _selector = Timers()

    def _process_events(self, events: list[Any]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        """There are no threads, so `asyncio.to_thread` runs its function at once."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def install() -> None:
    events: Any = asyncio.events
    policy = events._BaseDefaultEventLoopPolicy()
    policy._loop_factory = BlockingLoop
    events._set_running_loop(None)
    events._set_event_loop_policy(policy)
    asyncio.run = asyncio.runners.run
    time.sleep = functools.update_wrapper(_sleep, time.sleep)  # type: ignore[assignment]
