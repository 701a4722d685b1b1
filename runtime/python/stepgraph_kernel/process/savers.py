"""Sends a step's large blobs from a fork of the worker, which keeps them as they are while the next step runs."""

from __future__ import annotations

import os

from . import frames
from .frames import HEADER
from .registry import PIPE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def send_blobs(pipe: int, number: int, hashes: dict[str, str], blobs: dict[str, Any]) -> None:
    """Run by the fork. `hashes` is by placeholder."""
    messages: list[tuple[dict[str, Any], list[Any]]] = [({"hashes": hashes}, [])]
    messages += [({"hash": hashed}, [content]) for hashed, content in blobs.items()]
    for message, parts in messages:
        for buffer in frames.encode(frames.SAVED, frames.to_json({"number": number, **message}), parts):
            rest = memoryview(buffer)
            while rest:
                rest = rest[os.write(pipe, rest) :]


class Saver:
    """The supervisor's end. It passes on only whole frames, since the worker's go to the host between them."""

    def __init__(self, number: int, pid: int, pipe: int) -> None:
        self.pid, self.pipe = pid, pipe
        self.has_ended = False
        self._number = number
        self._pieces: list[bytes] = []
        self._header = b""
        self._missing = HEADER.size

    def read(self) -> list[Any]:
        """The buffers to send to the host. The last frame has no blob, and comes however the fork has ended."""
        piece = os.read(self.pipe, min(self._missing, PIPE_BYTES))
        if not piece:
            os.close(self.pipe)
            self.has_ended = True
            return frames.encode(frames.SAVED, frames.to_json({"number": self._number}))
        self._pieces.append(piece)
        self._missing -= len(piece)
        if self._missing:
            return []
        if not self._header:
            self._header = b"".join(self._pieces)
            self._missing = HEADER.unpack(self._header)[2]
            return []
        whole, self._pieces, self._header, self._missing = self._pieces, [], b"", HEADER.size
        return whole
