"""File descriptors that a step leaves open as bare numbers, as the ends of a pipe, or as shared memory.

The values say nothing of what lies behind them, and mean nothing in another process. So that counts as the state of the
package `fcntl`: going back replays the steps that opened and used them.
"""

from __future__ import annotations

import os

PACKAGE = "fcntl"
WHY_UNSAVED = "the step uses a file descriptor, a pipe or shared memory that outlives it"
_OPENS = {"pipe", "pipe2", "openpty", "dup", "mkstemp", "memfd_create", "O_RDONLY", "O_WRONLY", "O_RDWR"}
_OPENS |= {"Pipe", "socketpair", "SharedMemory"}
#: Code that mentions none of these is taken to leave such descriptors alone.
USES = {"read", "write", "readv", "writev", "pread", "pwrite", "lseek", "ftruncate", "sendfile", "fstat", "select"}
USES |= {"open", "fdopen", "FileIO", "close", "dup2", "poll", "buf"}
USES |= {"send", "sendall", "send_bytes", "recv", "recv_bytes"}


def open_now(packages: set[str], mentions: set[str]) -> set[int] | None:
    """None for code that cannot open one."""
    if packages.isdisjoint(("os", "pty", "tempfile", "socket", "multiprocessing")) or mentions.isdisjoint(_OPENS):
        return None
    return {number for number in range(3, 256) if _is_open(number)}


def open_inodes() -> set[tuple[int, int]]:
    statuses = [os.fstat(number) for number in range(3, 256) if _is_open(number)]
    return {(status.st_dev, status.st_ino) for status in statuses}


def _is_open(number: int) -> bool:
    try:
        os.fstat(number)
    except OSError:
        return False
    return True
