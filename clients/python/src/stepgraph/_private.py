"""A server of this process's own, which ends when this process does."""

from __future__ import annotations

import atexit
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, Literal, TypedDict, cast

from ._errors import StepgraphError
from ._http import Http

_STOP_SECONDS = 30
#: Its one client needs no protection from itself.
_LIMITS = ["--kernels=1000", "--max-request=500", "--max-file=1e9", "--max-rate=1000000"]
_GET_NODE = "Install Node 20.19 or later from https://nodejs.org."
_GET_COMMAND = "In a clone of the stepgraph repository, run `npm install && npm link`. Or give the url= of a server."


class ServerOptions(TypedDict, total=False):
    """The library's options that choose the kernel, its containment and its folders."""

    runtime: Literal["cpython", "pyodide", "javascript"]
    python: str | os.PathLike[str]
    workspace: str | os.PathLike[str]
    state_dir: str | os.PathLike[str]
    memory_mb: int
    env: Mapping[str, str]
    sandbox: Literal["required", "off"]
    allow_network: bool
    readable: Sequence[str | os.PathLike[str]]
    launcher: Sequence[str]
    replay_effects: bool
    checkpoints: bool
    stateless_packages: Sequence[str]
    adapters: Sequence[str | os.PathLike[str]]
    ignore: Sequence[str]


def flags_of(options: ServerOptions, timeout_ms: float | None) -> list[str]:
    for name, value in options.items():
        if name not in ServerOptions.__annotations__:
            raise TypeError(f"Session.open() got an unexpected keyword argument {name!r}")
        if name in ("readable", "launcher", "stateless_packages", "adapters", "ignore") and isinstance(
            value, (str, os.PathLike)
        ):
            raise StepgraphError("BAD_ARGUMENT", f"{name} is a list, not {value!r}.")
    runtime, launcher = options.get("runtime", "cpython"), options.get("launcher")
    sandbox = options.get("sandbox")
    if runtime not in ("cpython", "pyodide", "javascript"):
        raise StepgraphError("BAD_ARGUMENT", f'runtime is "cpython", "pyodide" or "javascript", not {runtime!r}.')
    if sandbox not in (None, "required", "off"):
        raise StepgraphError("BAD_ARGUMENT", f'sandbox is "required" or "off", not {sandbox!r}.')
    own_python = sys.executable if runtime == "cpython" and not launcher else None
    values: list[tuple[str, Any]] = [
        ("python", options.get("python", own_python)),
        ("workspace", options.get("workspace")),
        ("state", options.get("state_dir")),
        ("memory", options.get("memory_mb")),
        ("launcher", launcher and shlex.join(launcher)),
        # The library has no time limit by default.
        ("timeout", "1e9" if timeout_ms is None else timeout_ms / 1000),
        *(("read", path) for path in options.get("readable", ())),
        *(("stateless", package) for package in options.get("stateless_packages", ())),
        *(("adapter", path) for path in options.get("adapters", ())),
        *(("ignore", pattern) for pattern in options.get("ignore", ())),
        # The values go by the environment, since other users can read a command line.
        *(
            ("env", f"{name}={value}" if _steers_server(name) else name)
            for name, value in options.get("env", {}).items()
        ),
    ]
    switches = {
        "--javascript": runtime == "javascript",
        "--sandbox": sandbox == "required",
        "--no-sandbox": sandbox == "off",
        "--allow-network": options.get("allow_network"),
        "--no-checkpoints": not options.get("checkpoints", True),
        "--replay-effects": options.get("replay_effects"),
    }
    return [f"--{name}={value}" for name, value in values if value is not None] + [
        flag for flag, is_on in switches.items() if is_on
    ]


def _steers_server(variable: str) -> bool:
    return (
        re.fullmatch(r"PATH|HOME|TMPDIR|VIRTUAL_ENV|CONDA_PREFIX|(NODE|LD|DYLD|XDG|STEPGRAPH)_.*", variable) is not None
    )


_lock = threading.RLock()
_running: dict[object, PrivateServer] = {}


class PrivateServer:
    """It stops when its standard input closes, which the system sees to even after `kill -9`."""

    def __init__(self, key: object, flags: list[str], env: Mapping[str, str]) -> None:
        self._key = key
        self._users = 0
        self._owner = os.getpid()
        token = secrets.token_urlsafe(24)
        passed = {name: value for name, value in env.items() if not _steers_server(name)}
        environment = {**os.environ, **passed, "STEPGRAPH_TOKEN": token, "VIRTUAL_ENV": "", "CONDA_PREFIX": ""}
        with tempfile.TemporaryFile() as log:
            try:
                self._process = subprocess.Popen(
                    [_find_command(), "serve", "--attached", *_LIMITS, *flags],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=environment,
                    # Ctrl-C in a terminal cancels the running step, and must not stop the server too.
                    start_new_session=True,
                )
            except OSError as error:
                raise StepgraphError("SERVER_START", f"Cannot run `stepgraph`: {error}. {_GET_COMMAND}") from error
            try:
                with cast("IO[bytes]", self._process.stdout) as stdout:
                    url = stdout.readline().decode(errors="replace").strip()
                if not url.startswith("http://"):
                    self.stop()
                    log.seek(0)
                    raise _start_error(log.read().decode(errors="replace").strip() or url)
            except BaseException:
                self.stop()
                raise
        self.http = Http(url, token)

    @classmethod
    def acquire(cls, flags: list[str], env: Mapping[str, str], *, shared: bool) -> PrivateServer:
        """Sessions with the same options share a server, for as long as one of them is open."""
        # Flags may hold relative paths.
        key = (os.getcwd() if flags else None, *flags, *env.items()) if shared else object()
        with _lock:
            if key not in _running or _running[key]._process.poll() is not None:
                _running[key] = cls(key, flags, env)
            return _running[key].retain()

    def retain(self) -> PrivateServer:
        with _lock:
            self._users += 1
        return self

    def release(self) -> None:
        with _lock:
            self._users -= 1
            if self._users > 0:
                return
            if _running.get(self._key) is self:
                del _running[self._key]
        self.http.close()
        self.stop()

    @property
    def is_ours(self) -> bool:
        """False in a forked child, which may use the server and must leave it running."""
        return self._owner == os.getpid()

    def stop(self) -> None:
        self._close_pipe()
        try:
            if self.is_ours:
                self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _close_pipe(self) -> None:
        with suppress(OSError):
            cast("IO[bytes]", self._process.stdin).close()


def _find_command() -> str:
    command = shutil.which("stepgraph")
    if command is None:
        advice = _GET_COMMAND if shutil.which("node") else f"Node is missing too. {_GET_NODE} {_GET_COMMAND}"
        raise StepgraphError("SERVER_START", f"The `stepgraph` command is not on the PATH. {advice}")
    return command


def _start_error(log: str) -> StepgraphError:
    refusal = re.search(r"^stepgraph: (.*) \(([A-Z_]+)\)$", log, re.MULTILINE | re.DOTALL)
    if refusal:
        hint = ' From Python, these are launcher=[...] and sandbox="off".' * (refusal[2] == "SANDBOX_UNAVAILABLE")
        return StepgraphError(refusal[2], refusal[1] + hint)
    if not shutil.which("node"):
        return StepgraphError("SERVER_START", f"`stepgraph` needs Node, which is not on the PATH. {_GET_NODE}")
    return StepgraphError("SERVER_START", f"`stepgraph serve`, which needs Node 20.19 or later, did not start: {log}")


@atexit.register
def _stop_all() -> None:
    for server in list(_running.values()):
        server.stop()


def _forget_in_child() -> None:
    """A forked child that held the pipes open would keep the servers alive after their owner."""
    global _lock
    _lock = threading.RLock()
    for server in _running.values():
        server._close_pipe()
    _running.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_in_child)
