"""The socket on which forks of the worker make themselves known to the supervisor, and hand it their pipes."""

from __future__ import annotations

import fcntl
from _socket import AF_UNIX, MSG_DONTWAIT, SCM_RIGHTS, SOCK_DGRAM, SOL_SOCKET, socket, socketpair
from _struct import pack
from os import pipe

from .frames import from_json, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

PIPE_BYTES = 1 << 20
#: What the supervisor asks of a checkpoint: to fork a new worker, and to wait for its oldest one and report its end.
RESUME, REAP = b"r", b"w"


def wide_pipe() -> tuple[int, int]:
    ends = pipe()
    try:  # noqa: SIM105 (importing contextlib would slow every start)
        fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    except (AttributeError, OSError):
        pass
    return ends


def open_ends() -> tuple[int, int]:
    first, second = socketpair(AF_UNIX, SOCK_DGRAM)
    return first.detach(), second.detach()


class Registry:
    """One end."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._socket = socket(AF_UNIX, SOCK_DGRAM, 0, descriptor)

    def send(self, message: dict[str, Any], *descriptors: int) -> None:
        rights = [(SOL_SOCKET, SCM_RIGHTS, pack(f"{len(descriptors)}i", *descriptors))] if descriptors else []
        self._socket.sendmsg([to_json(message).encode()], rights)

    def receive(self) -> Iterator[tuple[dict[str, Any], list[int]]]:
        """The messages that have come so far, each with its descriptors."""
        while True:
            try:
                text, rights, _, _ = self._socket.recvmsg(1 << 16, 64, MSG_DONTWAIT)
            except BlockingIOError:
                return
            yield from_json(text.decode()), [one for _, _, data in rights for one in memoryview(data).cast("i")]

    def close(self) -> None:
        self._socket.close()
