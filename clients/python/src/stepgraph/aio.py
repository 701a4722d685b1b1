"""The client for asyncio. Each call waits in a thread of its own, and cancelling its task cancels it on the server."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

from . import _graph, _session, _tools
from ._http import Cancellation, cancellation
from ._records import Event, SessionInfo

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._private import ServerOptions

__all__ = ["AsyncSession", "ExecutionStateGraph", "Session", "get_reads", "get_writes", "infer_edges", "step_tools"]

P = ParamSpec("P")
T = TypeVar("T")
Blocking = TypeVar("Blocking")

# asyncio's own pool is small, and a few long runs would hold up every other call. Threads are made only as needed.
_threads = ThreadPoolExecutor(max_workers=4096, thread_name_prefix="stepgraph")


async def _in_thread(work: Callable[[], T], scope: Cancellation | None = None) -> T:
    context, scope = copy_context(), scope or Cancellation()
    context.run(cancellation.set, scope)
    try:
        return await asyncio.wrap_future(_threads.submit(context.run, work))
    except asyncio.CancelledError:
        scope.cancel()
        raise


async def _opened(open: Callable[[], _session.Session]) -> _session.Session:
    """If the task is cancelled meanwhile, nobody else will close what was opened."""
    opening = _threads.submit(copy_context().run, open)
    try:
        return await asyncio.wrap_future(opening)
    except asyncio.CancelledError:
        opening.add_done_callback(_close_result)
        raise


def _close_result(opening: Future[_session.Session]) -> None:
    if not opening.cancelled() and not opening.exception():
        opening.result().close()


def _function(blocking: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(blocking)
    async def function(*args: P.args, **named: P.kwargs) -> T:
        return await _in_thread(partial(blocking, *args, **named))

    return function


class _Wrapper(Generic[Blocking]):
    def __init__(self, blocking: Blocking) -> None:
        self._blocking = blocking


def _method(
    blocking: Callable[Concatenate[Blocking, P], T],
) -> Callable[Concatenate[_Wrapper[Blocking], P], Coroutine[Any, Any, T]]:
    @wraps(blocking)
    async def method(self: _Wrapper[Blocking], /, *args: P.args, **named: P.kwargs) -> T:
        return await _in_thread(partial(blocking, self._blocking, *args, **named))

    return method


def _awaiting(functions: _session.Functions) -> _session.Functions:
    """Functions are called in the waiting thread. What one gives that can be awaited is awaited on the present loop."""
    loop = asyncio.get_running_loop()

    async def result_of(awaitable: Awaitable[Any]) -> Any:
        return await awaitable

    def call(function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        result = function(*args, **named)
        if not inspect.isawaitable(result):
            return result
        future = asyncio.run_coroutine_threadsafe(result_of(result), loop)
        if scope := cancellation.get():
            scope.on_cancel(future.cancel)
        return future.result()

    return {name: partial(call, one) if callable(one) else one for name, one in functions.items()}


class _Opening:
    """`await` it, or use it in `async with`."""

    def __init__(self, open: Callable[[], Awaitable[AsyncSession]]) -> None:
        self._open = open

    def __await__(self) -> Generator[Any, None, AsyncSession]:
        return self._open().__await__()

    async def __aenter__(self) -> AsyncSession:
        self._session = await self._open()
        return self._session

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()


class AsyncSession(_Wrapper[_session.Session]):
    """`stepgraph.Session`, with methods to await. Its functions may be `async`."""

    @classmethod
    def open(
        cls,
        *,
        url: str | None = None,
        token: str | None = None,
        id: str | None = None,
        functions: _session.Functions | None = None,
        recorded: Iterable[str] = (),
        timeout_ms: float | None = None,
        **options: Unpack[ServerOptions],
    ) -> _Opening:
        async def open() -> AsyncSession:
            settings: Any = dict(options, url=url, token=token, id=id, recorded=recorded, timeout_ms=timeout_ms)
            awaiting = functions and _awaiting(functions)
            return cls(await _opened(partial(_session.Session.open, functions=awaiting, **settings)))

        return _Opening(open)

    @property
    def id(self) -> str:
        return self._blocking.id

    @property
    def info(self) -> SessionInfo:
        return self._blocking.info

    async def set_functions(self, functions: _session.Functions, *, recorded: Iterable[str] = ()) -> None:
        await _in_thread(partial(self._blocking.set_functions, _awaiting(functions), recorded=recorded))

    async def fork(self) -> AsyncSession:
        return AsyncSession(await _opened(self._blocking.fork))

    def on(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """Calls the listener on the present loop. Returns the function that stops that."""
        loop = asyncio.get_running_loop()
        return self._blocking.on(lambda event: loop.call_soon_threadsafe(listener, event))

    async def events(self) -> AsyncGenerator[Event, None]:
        """Every event of the session from the first `anext` on, whoever runs it."""
        scope = Cancellation()
        events = await _in_thread(self._blocking.events, scope)
        try:
            while event := await _in_thread(partial(next, events, None), scope):
                yield event
        finally:
            scope.cancel()
            # If a thread is still reading, that one ends the generator.
            with suppress(ValueError):
                events.close()

    async def __aenter__(self) -> AsyncSession:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    add_step = _method(_session.Session.add_step)
    edit_step = _method(_session.Session.edit_step)
    move_step = _method(_session.Session.move_step)
    remove_step = _method(_session.Session.remove_step)
    set_steps = _method(_session.Session.set_steps)
    set = _method(_session.Session.set)
    unset = _method(_session.Session.unset)
    inputs = _method(_session.Session.inputs)
    undo = _method(_session.Session.undo)
    plan = _method(_session.Session.plan)
    run = _method(_session.Session.run)
    cancel = _method(_session.Session.cancel)
    peek = _method(_session.Session.peek)
    get = _method(_session.Session.get)
    describe = _method(_session.Session.describe)
    variables = _method(_session.Session.variables)
    get_step = _method(_session.Session.get_step)
    steps = _method(_session.Session.steps)
    definitions = _method(_session.Session.definitions)
    history = _method(_session.Session.history)
    slice = _method(_session.Session.slice)
    edges = _method(_session.Session.edges)
    packages = _method(_session.Session.packages)
    diagnose = _method(_session.Session.diagnose)
    graph_page = _method(_session.Session.graph_page)
    tool_definitions = _method(_session.Session.tool_definitions)
    call_tool = _method(_session.Session.call_tool)
    files = _method(_session.Session.files)
    upload = _method(_session.Session.upload)
    download = _method(_session.Session.download)
    download_to = _method(_session.Session.download_to)
    delete_file = _method(_session.Session.delete_file)
    close = _method(_session.Session.close)
    delete = _method(_session.Session.delete)


class ExecutionStateGraph(_Wrapper[_graph.ExecutionStateGraph]):
    """`stepgraph.ExecutionStateGraph`, with methods to await. Make one with `create` or `from_json`."""

    @classmethod
    async def create(
        cls, *, language: _graph.Language = "python", url: str | None = None, token: str | None = None
    ) -> ExecutionStateGraph:
        return cls(await _in_thread(partial(_graph.ExecutionStateGraph, language=language, url=url, token=token)))

    @classmethod
    async def from_json(cls, saved: Any, *, url: str | None = None, token: str | None = None) -> ExecutionStateGraph:
        return cls(await _in_thread(partial(_graph.ExecutionStateGraph.from_json, saved, url=url, token=token)))

    to_json = _method(_graph.ExecutionStateGraph.to_json)
    add_step = _method(_graph.ExecutionStateGraph.add_step)
    edit_step = _method(_graph.ExecutionStateGraph.edit_step)
    move_step = _method(_graph.ExecutionStateGraph.move_step)
    remove_step = _method(_graph.ExecutionStateGraph.remove_step)
    add_edge = _method(_graph.ExecutionStateGraph.add_edge)
    record_output = _method(_graph.ExecutionStateGraph.record_output)
    stale_steps = _method(_graph.ExecutionStateGraph.stale_steps)
    get_node = _method(_graph.ExecutionStateGraph.get_node)
    get_ancestors = _method(_graph.ExecutionStateGraph.get_ancestors)
    get_subgraph_from = _method(_graph.ExecutionStateGraph.get_subgraph_from)
    graph = _method(_graph.ExecutionStateGraph.graph)
    close = _method(_graph.ExecutionStateGraph.close)


async def step_tools(session: AsyncSession) -> list[Callable[..., Coroutine[Any, Any, str]]]:
    """`stepgraph.step_tools`, as coroutine functions."""
    return [_function(tool) for tool in await _in_thread(partial(_tools.step_tools, session._blocking))]


Session = AsyncSession
get_reads = _function(_graph.get_reads)
get_writes = _function(_graph.get_writes)
infer_edges = _function(_graph.infer_edges)
