"""Tells a step that writes to a SQLite database from one that only queries it. Both open the file for writing."""

from __future__ import annotations

import sys
from os import fsdecode
from types import MethodType

from ..support import is_kernel_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

#: SQLite's codes for reading a column, selecting, calling a function, recursing, and for transactions and savepoints.
_READING = {20, 21, 31, 33, 22, 32}
_PRAGMA, _ATTACH, _DETACH = 19, 24, 25
#: With a value, these pragmas change the file. So do the last two without one.
_WRITING_PRAGMAS = {"user_version", "application_id", "schema_version", "journal_mode", "auto_vacuum"}
_MAINTENANCE = {"wal_checkpoint", "incremental_vacuum"}


def file_of(database: Any) -> tuple[str | None, bool]:
    """The path that a name or a URI stands for, and whether a connection to it can write."""
    name = fsdecode(database)
    if not name.startswith("file:"):
        return None if name == ":memory:" else name, True
    path, _, query = name[len("file:") :].partition("?")
    if "%" in path:
        first, *escaped = path.encode().split(b"%")
        path = fsdecode(first + b"".join(bytes.fromhex(part[:2].decode()) + part[2:] for part in escaped))
    if "mode=memory" in query or path == ":memory:":
        return None, True
    return path.removeprefix("//localhost"), "mode=ro" not in query and "immutable=1" not in query


class Observer:
    """The watcher's callbacks. A connection must not hold them, or all of the kernel would be part of its value."""

    #: Gets the connection's own file, or None for one that is attached.
    on_write: Callable[[str | None], None]
    #: Gets the file's name, or None if that is a parameter.
    on_attach: Callable[[str | None], None]


def _authorize(path: str, action: int, first: str | None, second: str | None, schema: str | None, _: object) -> int:
    if action == _ATTACH and first != "":
        Observer.on_attach(first)
    elif action == _PRAGMA:
        name = str(first).lower()
        if name in _MAINTENANCE or (second is not None and name in _WRITING_PRAGMAS):
            Observer.on_write(path if schema in (None, "main") else None)
    # `VACUUM` shows as attaching a database with no name.
    elif action not in _READING and action != _DETACH and schema != "temp":
        Observer.on_write(path if schema in (None, "main") else None)
    return 0


def watch(connection: Any, path: str) -> bool:
    """Tells the `Observer` as a statement is prepared. Those that were prepared before are prepared again.

    False if the connection is closed or belongs to another thread.
    """
    sqlite = sys.modules["_sqlite3"]
    try:
        sqlite.Connection.set_authorizer(connection, MethodType(_authorize, path))
    except sqlite.Error:
        return False
    return True


def when_connected(connection: Any, action: Callable[[], None]) -> bool:
    """The audit event comes while the connection is being made, so this waits for the next call or return in Python.

    False if a profiler is in the way.
    """
    if sys.getprofile() is not None:
        return False

    def at_next_event(frame: Any, event: str, argument: object) -> None:
        if is_kernel_module(frame.f_globals.get("__name__")):
            return
        try:
            connection.isolation_level  # noqa: B018 (raises until the connection is made)
        except Exception:
            return
        sys.setprofile(None)
        action()

    sys.setprofile(at_next_event)
    return True
