"""Reading frames from pipes and writing them to the host, a piece at a time."""

from __future__ import annotations

import os
import select

from .frames import HEADER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from mmap import mmap


class FrameCutter:
    """Finds the frames in a stream without waiting for the whole of one."""

    def __init__(self) -> None:
        self.kind = -1
        self.remaining = 0
        self._header = b""

    def cut(self, chunk: bytes | memoryview) -> Iterator[tuple[bool, memoryview]]:
        """Yields pieces of frames, each with whether it is the first of its frame."""
        rest = memoryview(self._header + chunk if self._header else chunk)
        while len(rest) >= (1 if self.remaining else HEADER.size):
            first = not self.remaining
            if first:
                self.kind, _, size = HEADER.unpack_from(rest)
                self.remaining = HEADER.size + size
            piece, rest = rest[: self.remaining], rest[self.remaining :]
            self.remaining -= len(piece)
            yield first, piece
        self._header = bytes(rest)


def read_available(fd: int, buffer: mmap) -> memoryview | None:
    """The view is good until the buffer's next use."""
    try:
        return memoryview(buffer)[: os.readv(fd, [buffer])]
    except BlockingIOError:
        return None


def write_all(data: bytes | memoryview) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(1, rest) :]
        except BlockingIOError:
            select.select([], [1], [])
