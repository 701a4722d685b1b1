"""Hashes that are worked out later, by a fork, while the next step runs.

Until then a placeholder stands for each chunk's hash, and for each hash of something that has a placeholder in it.
A placeholder equals no other hash, so one that is never replaced can cost a recomputation but not a wrong result.
"""

from __future__ import annotations

import os
from hashlib import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

#: Starts every placeholder of this kernel. A part that is unique to the placeholder follows.
_MARK = os.urandom(8).hex()
_UNIQUE_DIGITS = 16


def is_placeholder(hashed: str) -> bool:
    return hashed.startswith(_MARK)


def new_placeholder(length: int = 64) -> str:
    """For a blob's hash, or for a digest of half that length."""
    return (_MARK + os.urandom(_UNIQUE_DIGITS // 2).hex()).ljust(length, "0")


def filled_in(data: bytes, hashes: dict[str, str]) -> bytes:
    """With the hashes in place of their placeholders, which are as long."""
    first, *pieces = data.split(_MARK.encode())
    filled = [first]
    for piece in pieces:
        start = _MARK + piece[:_UNIQUE_DIGITS].decode("latin-1")
        hashed = hashes.get(start) or hashes.get(start.ljust(64, "0"), _MARK)
        filled += hashed.encode(), piece[len(hashed) - len(_MARK) :]
    return b"".join(filled)


class Postponed:
    """The hashes of one step's results that wait for those of chunks."""

    def __init__(self) -> None:
        #: By placeholder, in order: a hash of the data so far, and the rest of the data.
        self._waiting: dict[str, tuple[Any, bytes]] = {}

    def hash_of(self, data: bytes, length: int = 64, begun: Any = None) -> str:
        """The first digits of the SHA-256 of what `begun` has taken in and `data`, or a placeholder for them."""
        begun = begun or sha256()
        if _MARK.encode() not in data:
            begun.update(data)
            return str(begun.hexdigest()[:length])
        placeholder = new_placeholder(length)
        self._waiting[placeholder] = (begun, data)
        return placeholder

    def __contains__(self, placeholder: str) -> bool:
        return placeholder in self._waiting

    def __len__(self) -> int:
        return len(self._waiting)

    def work_out(self, of_chunks: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Every hash by its placeholder, given those of the chunks."""
        hashes = dict(of_chunks)
        for placeholder, (begun, data) in self._waiting.items():
            begun.update(filled_in(data, hashes))
            hashes[placeholder] = begun.hexdigest()[: len(placeholder)]
        return hashes

    def clear(self) -> None:
        self._waiting.clear()


postponed = Postponed()
