from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from stepgraph_wire import UnconvertibleError, decode, encode

from ._errors import StepgraphError
from ._http import Http, path_of
from ._private import PrivateServer, ServerOptions, flags_of
from ._records import (
    Diagnosis,
    Edge,
    Event,
    Package,
    PeekResult,
    Plan,
    RunReport,
    SessionInfo,
    Step,
    StepDefinition,
    StepVersion,
    ToolResult,
    ValueSummary,
    given,
    parse,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Functions = Mapping[str, Callable[..., Any]]
#: The sessions whose steps are waiting for the present code.
_calling: ContextVar[tuple[Session, ...]] = ContextVar("calling", default=())


class Session:
    """An ordered list of steps that share one namespace and one workspace.

    After `run()` the outputs, the variables and the workspace are those of a fresh top-to-bottom run of the successful
    steps. Threads may share a session: overlapping calls take turns.
    """

    def __init__(
        self, http: Http, id: str, private: PrivateServer | None, functions: Functions, *, temporary: bool
    ) -> None:
        """Use `Session.open`."""
        self.id = id
        # This starts the kernel, so one that cannot start is reported at once.
        self.info = parse(SessionInfo, http.call("GET", path_of("sessions", id, "info")))
        self._http = http
        self._private = private
        self._temporary = temporary
        self._functions = dict(functions)
        self._listeners: list[Callable[[Event], object]] = []
        self._executing: list[str] = []
        self._closed = False

    @classmethod
    def open(
        cls,
        *,
        url: str | None = None,
        token: str | None = None,
        id: str | None = None,
        functions: Functions | None = None,
        recorded: Iterable[str] = (),
        timeout_ms: float | None = None,
        **options: Unpack[ServerOptions],
    ) -> Session:
        """Without `url`, starts a private server on this interpreter. An `id` names a session to resume or make."""
        options = {name: value for name, value in options.items() if value is not None}  # type: ignore[assignment]
        flags = flags_of(options, timeout_ms)
        if url is not None and options:
            raise StepgraphError("BAD_ARGUMENT", f"With url=, the server's flags choose {', '.join(options)}.")
        if "workspace" in options and id not in (None, "default"):
            raise StepgraphError("BAD_ARGUMENT", "Give workspace= or id=, not both.")
        has_folders = "workspace" in options or "state_dir" in options
        id = "default" if has_folders and id is None else id
        settings = {} if functions is None else _function_settings(functions, recorded)
        named = None if id is None else path_of("sessions", id)
        if url is None:
            private = PrivateServer.acquire(flags, options.get("env", {}), shared=id is None)
            http = private.http
        else:
            private, http = None, Http(url, token)
            settings |= given(timeout_ms=timeout_ms)
        return cls._connect(http, private, functions or {}, "PUT" if named else "POST", named or "/sessions", settings)

    @classmethod
    def _connect(
        cls, http: Http, private: PrivateServer | None, functions: Functions, method: str, path: str, body: Any = None
    ) -> Session:
        """Sends the request that makes or finds a session. If anything fails, it leaves no new one behind."""
        is_new = method == "POST"
        with ExitStack() as undo:
            undo.callback(private.release if private else http.close)
            id = http.call(method, path, body)["id"]
            if is_new:
                undo.callback(http.discard, path_of("sessions", id))
            session = cls(http, id, private, functions, temporary=is_new and private is not None)
            undo.pop_all()
        return session

    def set_functions(self, functions: Functions, *, recorded: Iterable[str] = ()) -> None:
        """Replaces the functions of this process that steps call by name.

        A step that executes again calls them again, but for the `recorded` ones it gets the answers that it got before.
        """
        self._call("PUT", body=_function_settings(functions, recorded))
        self._functions = dict(functions)

    def add_step(
        self,
        id: str,
        source: str,
        *,
        before: str | None = None,
        volatile: bool | None = None,
        once: bool | None = None,
        may_raise: bool | None = None,
    ) -> str:
        """Appends a step, or inserts it `before` another. Like every change, this executes nothing."""
        body = given(id=id, source=source, before=before, volatile=volatile, once=once, may_raise=may_raise)
        self._call("POST", "steps", body=body)
        return id

    def edit_step(
        self,
        id: str,
        source: str,
        *,
        volatile: bool | None = None,
        once: bool | None = None,
        may_raise: bool | None = None,
    ) -> None:
        """Flags that are not given stay as they are."""
        self._call("PATCH", "steps", id, body=given(source=source, volatile=volatile, once=once, may_raise=may_raise))

    def move_step(self, id: str, *, before: str | None = None) -> None:
        """To the end, without `before`."""
        self._call("POST", "steps", id, "move", body=given(before=before))

    def remove_step(self, id: str) -> None:
        self._call("DELETE", "steps", id)

    def set_steps(self, steps: Iterable[StepDefinition | tuple[str, str] | Mapping[str, Any]]) -> None:
        """Replaces the whole program in one change. A step keeps its results by keeping its id."""
        self._call("PUT", "steps", body=[_definition(step) for step in steps])

    def set(self, name: str, value: Any) -> None:
        """Gives a variable a value before the first step. Changing it makes its readers stale."""
        self._call("PUT", "inputs", name, body={"value": self._encode(value, f"Cannot set `{name}`")})

    def unset(self, name: str) -> None:
        self._call("DELETE", "inputs", name)

    def inputs(self) -> dict[str, Any]:
        return {name: _decode(wire, f"Cannot get `{name}`") for name, wire in self._call("GET", "inputs").items()}

    def undo(self) -> bool:
        """Takes back the last change to the steps or inputs; false if there is none."""
        return bool(self._call("POST", "undo")["undone"])

    def plan(self) -> Plan:
        return parse(Plan, self._call("GET", "plan"))

    def run(
        self,
        *,
        force: Iterable[str] | None = None,
        stop_on_failure: bool | None = None,
        retry_failed: bool | None = None,
        variant: str | None = None,
    ) -> RunReport:
        """Executes the stale steps. Ctrl-C cancels the running one, which rolls back."""
        body = given(force=listed(force), stop_on_failure=stop_on_failure, retry_failed=retry_failed, variant=variant)
        return parse(RunReport, self._execute("POST", "run", body=body))

    def cancel(self) -> None:
        """From another thread or a listener: the running step rolls back, and `run` returns with `cancelled` set."""
        self._http.call("POST", self._path("cancel"))

    def peek(self, source: str, *, timeout_ms: float | None = None) -> PeekResult:
        """Runs code on the present state, and leaves no trace of it."""
        return parse(PeekResult, self._execute("POST", "peek", body=given(source=source, timeout_ms=timeout_ms)))

    def get(self, name: str) -> Any:
        """A copy of a variable as the last run left it, with its Python type."""
        return _decode(self._execute("GET", "variables", name, form="python")["value"], f"Cannot get `{name}`")

    def describe(self, name: str, *, before: str | None = None) -> ValueSummary:
        """A short account of a variable of any type; with `before`, as that step saw it."""
        return parse(ValueSummary, self._execute("GET", "variables", name, "summary", before=before))

    def variables(self) -> list[str]:
        return parse(list[str], self._call("GET", "variables"))

    def get_step(self, id: str) -> Step:
        return parse(Step, self._call("GET", "steps", id))

    def steps(self) -> list[Step]:
        return parse(list[Step], self._call("GET", "steps"))

    def definitions(self) -> list[StepDefinition]:
        return parse(list[StepDefinition], self._call("GET", "definitions"))

    def history(self, id: str) -> list[StepVersion]:
        return parse(list[StepVersion], self._call("GET", "steps", id, "history"))

    def slice(self, id: str) -> list[StepDefinition]:
        """The step and, in order, the steps that its last execution depended on."""
        return parse(list[StepDefinition], self._call("GET", "steps", id, "slice"))

    def edges(self) -> list[Edge]:
        return parse(list[Edge], self._call("GET", "edges"))

    def packages(self) -> list[Package]:
        return parse(list[Package], self._call("GET", "packages"))

    def diagnose(
        self, *, step: str | None = None, feedback: str | None = None, checks: Iterable[str] | None = None
    ) -> Diagnosis | None:
        """What went wrong in the last run and which steps are likely at fault, or `None` if nothing did."""
        found = self._execute("POST", "diagnosis", body=given(step=step, feedback=feedback, checks=listed(checks)))
        return None if found is None else parse(Diagnosis, found)

    def graph_page(self) -> str:
        """The steps and their data flow, as one HTML page that needs no network."""
        with self._http.request("GET", self._path_in_turn("graph")) as response:
            return self._http.read(response).decode()

    def tool_definitions(self) -> list[dict[str, Any]]:
        """The `name`, `description` and JSON Schema `parameters` of each tool that `call_tool` takes."""
        return parse(list[dict[str, Any]], self._http.call("GET", "/tools"))

    def call_tool(self, name: str, arguments: Mapping[str, Any] | None = None) -> ToolResult:
        body = {key: value for key, value in (arguments or {}).items() if value is not None}
        return parse(ToolResult, self._execute("POST", "tools", name, body=body))

    def files(self) -> dict[str, int]:
        """The size of each plain file of the workspace, by its path."""
        listing = self._call("GET", "files")
        if listing["truncated"]:
            warnings.warn(f"Only {len(listing['files'])} files of the workspace are listed.", stacklevel=2)
        return {file["path"]: file["bytes"] for file in listing["files"]}

    def upload(self, path: str | PurePath, content: bytes | str | os.PathLike[str]) -> None:
        """Writes a file of the workspace. A `str` is its text, and a `Path` a local file to copy."""
        target, headers = self._file(path), {"Content-Type": "application/octet-stream"}
        if isinstance(content, os.PathLike):
            with open(content, "rb") as file, self._http.request("PUT", target, file, headers) as response:
                self._http.read(response)
            return
        data = content.encode() if isinstance(content, str) else bytes(memoryview(content))
        with self._http.request("PUT", target, data, headers) as response:
            self._http.read(response)

    def download(self, path: str | PurePath) -> bytes:
        with self._http.request("GET", self._file(path)) as response:
            return self._http.read(response)

    def download_to(self, path: str | PurePath, destination: str | os.PathLike[str]) -> None:
        """Copies a file of any size. The destination is replaced only once all of it has arrived."""
        target = Path(destination)
        with self._http.request("GET", self._file(path)) as response, TemporaryDirectory(dir=target.parent) as folder:
            partial = Path(folder, target.name)
            with partial.open("wb") as file:
                while chunk := self._http.read(response, 1 << 20):
                    file.write(chunk)
            partial.replace(target)

    def delete_file(self, path: str | PurePath) -> None:
        self._http.call("DELETE", self._file(path))

    def on(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """Gives the listener the events of this object's calls. Returns the function that stops that."""
        self._listeners.append(listener)

        def stop() -> None:
            with suppress(ValueError):
                self._listeners.remove(listener)

        return stop

    def events(self) -> Generator[Event, None, None]:
        """Every event of the session from now on, whoever runs it. Close the generator to stop."""

        def stream() -> Generator[Any, None, None]:
            with self._http.request("GET", self._path("events")) as response:
                yield None
                for _, event in self._http.messages(response):
                    yield parse(Event, event)

        events = stream()
        # Subscribes now, and not at the first `next`.
        next(events)
        return events

    def fork(self) -> Session:
        """An independent session with the same steps and results, and a copy of the workspace."""
        path = self._path_in_turn("fork")
        return self._connect(self._http, self._private and self._private.retain(), self._functions, "POST", path)

    def close(self) -> None:
        """Cancels a run that is under way. A session at a `url` or in a `state_dir` can be opened again by its `id`."""
        was_closed, self._closed = self._closed, True
        if was_closed or (self._private and not self._private.is_ours):
            return
        try:
            if self._temporary:
                self._http.discard(path_of("sessions", self.id))
            elif not self._private:
                with suppress(StepgraphError):
                    self._http.call("POST", path_of("sessions", self.id, "cancel" if self._executing else "release"))
        finally:
            (self._private.release if self._private else self._http.close)()

    def delete(self) -> None:
        """Deletes the steps and the workspace, unless that is a folder that you named, and closes the session."""
        self._http.call("DELETE", self._path())
        self.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _path(self, *segments: str, **query: str | None) -> str:
        if self._closed:
            raise StepgraphError("SESSION_CLOSED", "This session is closed.")
        return path_of("sessions", self.id, *segments, **query)

    def _path_in_turn(self, *segments: str, **query: str | None) -> str:
        if self in _calling.get():
            raise StepgraphError("BAD_ARGUMENT", "A function cannot use the session whose step is waiting for it.")
        return self._path(*segments, **query)

    def _file(self, path: str | PurePath) -> str:
        return self._path_in_turn("files", path.as_posix() if isinstance(path, PurePath) else path)

    def _call(self, method: str, *segments: str, body: Any = None) -> Any:
        return self._http.call(method, self._path_in_turn(*segments), body)

    def _execute(self, method: str, *segments: str, body: Any = None, **query: str | None) -> Any:
        """A request during which steps may execute. Across a network it streams, so that no proxy drops it."""
        streams = self._functions or self._listeners or not self._private
        path = self._path_in_turn(*segments, **query)
        self._executing.append(path)
        try:
            return self._http.call(method, path, body, self._hear if streams else None)
        finally:
            self._executing.remove(path)

    def _hear(self, kind: str, message: Any) -> None:
        if kind == "call":
            self._answer(message)
        elif kind == "event":
            for listener in list(self._listeners):
                try:
                    listener(parse(Event, message))
                except Exception as error:
                    warnings.warn(f"A listener raised {error!r}", stacklevel=1)

    def _answer(self, call: Any) -> None:
        name, entered = call["name"], _calling.set((*_calling.get(), self))
        try:
            if name not in self._functions:
                raise LookupError(f"this client has no function {name}")
            args = [_decode(wire, f"Cannot call {name}") for wire in call["args"]]
            named = {key: _decode(wire, f"Cannot call {name}") for key, wire in call["named"].items()}
            value = self._functions[name](*args, **named)
            answer = {"value": self._encode(value, f"Cannot return the result of {name}")}
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        finally:
            _calling.reset(entered)
        path = path_of("sessions", self.id, "calls", call["id"])
        try:
            self._http.call("POST", path, answer)
        except StepgraphError as error:
            if error.code == "LIMIT":
                self._http.call("POST", path, {"error": f"Cannot return the result of {name}: {error.message}"})
            # A call that the server no longer knows was cancelled, and the answer to the request will say so.
            elif error.code not in ("UNKNOWN_CALL", "UNKNOWN_SESSION"):
                raise

    def _encode(self, value: Any, failure: str) -> Any:
        try:
            if self.info.language == "javascript":
                return encode(value, for_javascript=True)
            wire = encode(value)
        except UnconvertibleError as error:
            raise StepgraphError("UNCONVERTIBLE", f"{failure}: {error}.") from None
        return {"$": "python", "v": wire} if isinstance(wire, (dict, list)) else wire


def _decode(wire: Any, failure: str) -> Any:
    try:
        return decode(wire, import_module)
    except UnconvertibleError as error:
        raise StepgraphError("UNCONVERTIBLE", f"{failure}: {error}.") from error.__cause__


def listed(ids: Iterable[str] | None) -> list[str] | None:
    if isinstance(ids, str):
        raise StepgraphError("BAD_ARGUMENT", f"Give a list, such as [{ids!r}].")
    return None if ids is None else list(ids)


def _function_settings(functions: Functions, recorded: Iterable[str]) -> dict[str, Any]:
    for name, function in functions.items():
        if not callable(function):
            raise StepgraphError("BAD_ARGUMENT", f"functions[{name!r}] is not a function.")
    return {"functions": list(functions), "recorded": listed(recorded), "form": "python"}


def _definition(step: StepDefinition | tuple[str, str] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(step, Mapping):
        return given(**step)
    step = step if isinstance(step, StepDefinition) else StepDefinition(*step)
    return given(id=step.id, source=step.source, volatile=step.volatile, once=step.once, may_raise=step.may_raise)
