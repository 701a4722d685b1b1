"""Open files and databases. A step that can reach one may use the file without opening it."""

from __future__ import annotations

import os
import sys
from io import FileIO

from ..observe.linux import path_of
from .open_file import Handle, inode_of
from .walk import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .walk import Walk


def reduce_stream(walk: Walk, stream: Any) -> Any:
    """`with open(…) as file` leaves a closed file behind, which has no state left to hide."""
    try:
        buffered = getattr(stream, "buffer", stream)
        raw = getattr(buffered, "raw", buffered)
        if type(raw) is not FileIO or not stream.closed or type(stream).__module__ != "_io":
            return _reduce_open_stream(walk, stream)
        return closed_file, (raw.name, stream.mode, stream is not raw, getattr(stream, "encoding", None))
    except (ValueError, AttributeError, OSError):
        return walk.opaque(stream)


def closed_file(name: Any, mode: str, buffered: bool, encoding: str | None) -> Any:
    with open(os.devnull, mode, -buffered, encoding, opener=lambda path, flags: os.open(path, os.O_RDWR)) as stream:
        getattr(getattr(stream, "buffer", stream), "raw", stream).name = name  # type: ignore[misc,union-attr,unused-ignore]
    return stream


def _reduce_open_stream(walk: Walk, raw: Any) -> Any:
    if Place.flushes_files and not raw.closed and raw.writable():
        raw.flush()
    if not isinstance(raw, FileIO):
        return walk.opaque(raw)
    if not raw.closed:
        descriptor = raw.fileno()
        named = [] if isinstance(raw.name, int) else [os.path.realpath(os.fsdecode(raw.name))]
        paths = [path for path in (*named, path_of(descriptor)) if path and inode_of(path) == inode_of(descriptor)]
        if paths:
            walk.facts.handles.append(Handle(paths[0], writes=raw.writable(), descriptor=descriptor))
    return walk.opaque(raw, [])


def reduce_database(walk: Walk, database: Any) -> Any:
    try:
        cursor = sys.modules["sqlite3"].Cursor(database)
        cursor.row_factory = None
        files = [os.fsdecode(row[2]) for row in cursor.execute("pragma database_list") if row[2]]
    except Exception as error:
        files = []
        walk.facts.unseen_files |= "closed" not in str(error)
    walk.facts.handles += [Handle(file, writes=True, database=database) for file in files]
    return walk.opaque(database)


def reduce_socket(walk: Walk, socket: Any) -> Any:
    walk.facts.external |= socket.fileno() >= 0
    return walk.unsavable(socket, [socket.fileno() >= 0])


def reduce_memory_map(walk: Walk, memory: Any) -> Any:
    walk.facts.unseen_files = True
    return walk.opaque(memory, [])
