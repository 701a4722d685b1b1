"""A file or a database that a value holds open."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: What SQLite keeps beside a database.
SIDECARS = ("-journal", "-wal", "-shm")
_never_closed: list[Any] = []


def inode_of(where: str | int) -> tuple[int, int] | None:
    try:
        status = os.stat(where)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Handle:
    def __init__(self, path: str, *, writes: bool, descriptor: int | None = None, database: Any = None) -> None:
        self.paths = [path, *(path + suffix for suffix in SIDECARS if database is not None)]
        self.writes = writes
        self._descriptor = descriptor
        self.database = database
        self._inode = inode_of(path)

    def is_current(self) -> bool:
        """False once the host has put another version of the file in its place."""
        return inode_of(self.paths[0]) == self._inode

    def holds_lock(self) -> bool:
        try:
            return self.database is not None and bool(self.database.in_transaction)
        except Exception:
            return False

    def disarm(self) -> None:
        """The handle is of a state that has been undone: closing it must not write to the workspace."""
        if self.database is not None:
            if self.is_current():
                self.database.close()
            else:
                # Closing would delete the journal of the database that is there now.
                _never_closed.append(self.database)
        elif self._descriptor is not None and self.writes and inode_of(self._descriptor) == self._inode:
            null = os.open(os.devnull, os.O_RDWR)
            os.dup2(null, self._descriptor)
            os.close(null)
