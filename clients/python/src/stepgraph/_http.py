"""Requests to a server, over connections that are kept open."""

from __future__ import annotations

import json
import os
import selectors
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any, BinaryIO
from urllib.parse import quote, urlencode, urlsplit

from ._errors import StepgraphError

EVENT_STREAM = "text/event-stream"
_CONNECT_SECONDS = 30
#: Below what servers and proxies allow an idle connection.
_IDLE_SECONDS = 30
_RATE_LIMIT_TRIES = 30
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def path_of(*segments: str, **query: str | None) -> str:
    for segment in segments:
        if not isinstance(segment, str) or not segment:
            raise StepgraphError("BAD_ARGUMENT", f"Expected an id or a name, not {segment!r}.")
    search = urlencode({name: value for name, value in query.items() if value is not None})
    path = "".join(f"/{quote(segment, safe='', errors='surrogatepass')}" for segment in segments)
    return f"{path}?{search}" if search else path


class Cancellation:
    """Lets another thread cut off the requests of one call, which the server takes as cancelling them."""

    def __init__(self) -> None:
        self.cancelled = False
        self.connections: set[HTTPConnection] = set()
        self._callbacks: list[Callable[[], object]] = []

    def on_cancel(self, callback: Callable[[], object]) -> None:
        self._callbacks.append(callback)
        if self.cancelled:
            callback()

    def cancel(self) -> None:
        self.cancelled = True
        for callback in list(self._callbacks):
            callback()
        for connection in list(self.connections):
            with suppress(OSError, AttributeError):
                connection.sock.shutdown(socket.SHUT_RDWR)


cancellation: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


class Http:
    """Threads may share it."""

    def __init__(self, url: str, token: str | None) -> None:
        token = (token or os.environ.get("STEPGRAPH_TOKEN", "")).strip()
        self._parts = urlsplit(url.strip())
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname:
            raise StepgraphError("BAD_ARGUMENT", f"{url!r} is not a URL such as http://127.0.0.1:8000.")
        if not (token and token.isascii() and token.isprintable()):
            raise StepgraphError("BAD_ARGUMENT", "Give the server's token as token=, or set STEPGRAPH_TOKEN.")
        self.url = url
        self._authorization = f"Bearer {token}"
        self._idle: list[tuple[HTTPConnection, float, int]] = []

    def call(
        self, method: str, path: str, body: Any = None, on_message: Callable[[str, Any], None] | None = None
    ) -> Any:
        """Gives the result. `on_message` gets the events and calls that come before it."""
        try:
            # An empty object is the default, and a body costs a second packet.
            data = None if body is None or body == {} else json.dumps(body, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise StepgraphError("BAD_ARGUMENT", f"An argument cannot be sent: {error}.") from None
        headers = {"Content-Type": "application/json", "Accept": EVENT_STREAM if on_message else "application/json"}
        with self.request(method, path, data, headers) as response:
            if on_message is None or response.getheader("Content-Type") != EVENT_STREAM:
                return json.loads(self.read(response) or "null")
            for kind, message in self.messages(response):
                if kind == "result":
                    self.read(response)
                    return message
                on_message(kind, message)
            raise self._unreachable(EOFError("the answer was cut short"))

    def discard(self, path: str) -> None:
        """Deletes something that the client made for itself, if it and the server are still there."""
        with suppress(StepgraphError):
            self.call("DELETE", path)

    @contextmanager
    def request(
        self, method: str, path: str, body: bytes | BinaryIO | None = None, headers: dict[str, str] | None = None
    ) -> Iterator[HTTPResponse]:
        """Leaving the block before the answer has been read closes the connection."""
        connection, scope = self._connection(), cancellation.get() or Cancellation()
        scope.connections.add(connection)
        finished = False
        try:
            if scope.cancelled:
                raise StepgraphError("CANCELLED", "The call was cancelled.")
            response = self._send(connection, method, path, body, headers or {})
            yield response
            finished = response.isclosed() and not response.will_close
        finally:
            scope.connections.discard(connection)
            if finished and not scope.cancelled:
                self._idle.append((connection, time.monotonic(), os.getpid()))
            else:
                connection.close()

    def read(self, response: HTTPResponse, size: int | None = None) -> bytes:
        try:
            return response.read(size)
        except (OSError, HTTPException) as error:
            raise self._unreachable(error) from error

    def messages(self, response: HTTPResponse) -> Iterator[tuple[str, Any]]:
        """The server-sent events of an answer. One that holds an error is raised."""
        kind = ""
        while True:
            try:
                line = response.readline()
            except (OSError, HTTPException) as error:
                raise self._unreachable(error) from error
            if not line.endswith(b"\n"):
                return
            name, _, content = line.partition(b": ")
            if name == b"event":
                kind = content.decode().strip()
            elif name == b"data" and kind == "error":
                raise _error(json.loads(content))
            elif name == b"data":
                yield kind, json.loads(content)

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _send(
        self, connection: HTTPConnection, method: str, path: str, body: bytes | BinaryIO | None, headers: dict[str, str]
    ) -> HTTPResponse:
        headers = {**headers, "Authorization": self._authorization}
        tries = 0
        while True:
            try:
                connection.request(method, self._parts.path.rstrip("/") + path, body, headers)
                response = connection.getresponse()
            except (OSError, HTTPException) as error:
                raise self._unreachable(error) from error
            if response.status < 300:
                return response
            text = self.read(response)
            try:
                refusal = _error(json.loads(text))
            except (ValueError, TypeError, KeyError):
                raise self._unreachable(HTTPException(f"it answered {response.status}, {text[:200]!r}")) from None
            tries += 1
            # Such a request was turned away before it did anything.
            is_file = body is not None and not isinstance(body, bytes)
            if refusal.code != "RATE_LIMIT" or tries == _RATE_LIMIT_TRIES or is_file:
                raise refusal
            time.sleep(0.25)

    def _connection(self) -> HTTPConnection:
        with suppress(IndexError):
            while True:
                connection, since, process = self._idle.pop()
                if process == os.getpid() and time.monotonic() - since < _IDLE_SECONDS and _is_open(connection):
                    return connection
                connection.close()
        kind = HTTPSConnection if self._parts.scheme == "https" else HTTPConnection
        try:
            connection = kind(self._parts.netloc, timeout=_CONNECT_SECONDS, blocksize=1 << 16)
            connection.connect()
        except (OSError, HTTPException) as error:
            raise self._unreachable(error) from error
        # A step may run for hours.
        connection.sock.settimeout(None)
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection

    def _unreachable(self, cause: Exception) -> StepgraphError:
        return StepgraphError("SERVER_UNREACHABLE", f"No answer from a stepgraph server at {self.url}: {cause}.")


def _is_open(connection: HTTPConnection) -> bool:
    """An idle connection has something to read only when the server has closed it."""
    with _Selector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return not selector.select(0)


def _error(body: Any) -> StepgraphError:
    return StepgraphError(body["error"]["code"], body["error"]["message"], body["error"].get("line"))
