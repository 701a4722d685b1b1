"""The blobs of a saved value, of which the large ones are read from the store's folder only when they are needed."""

from __future__ import annotations

from hashlib import sha256
from io import FileIO

from .buffers import chunks_of, hash_chunks, on_all_cores

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class Blobs:
    """Behaves as a list of `bytes`. In `items`, a hash stands for the file of that name."""

    def __init__(self, items: list[Any], folder: str) -> None:
        self._items, self._folder = items, folder

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[bytes]:
        return map(self._read, self._items)

    def __getitem__(self, index: Any) -> Any:
        item = self._items[index]
        return Blobs(item, self._folder) if isinstance(index, slice) else self._read(item)

    def read_into(self, target: memoryview) -> None:
        """With no copy in between. The blobs are the chunks of one buffer."""
        items, chunks = self._items, chunks_of(target)

        def read(at: int) -> None:
            if not isinstance(items[at], str):
                chunks[at][:] = items[at]
                return
            with FileIO(f"{self._folder}/{items[at]}") as file:
                file.readinto(chunks[at])

        on_all_cores(read, len(items))
        for item, found in zip(items, hash_chunks(target), strict=True):
            _check(item, found)

    def _read(self, item: Any) -> Any:
        if not isinstance(item, str):
            return item
        with FileIO(f"{self._folder}/{item}") as file:
            content = file.readall()
        _check(item, sha256(content).hexdigest())
        return content


def _check(item: Any, found: str) -> None:
    if isinstance(item, str) and item != found:
        raise ValueError("a part of it is damaged")


def fill(target: memoryview, content: Any) -> None:
    """`content` is what `Walk.content` or `Walk.buffer` gave when the value was saved."""
    if isinstance(content, Blobs):
        content.read_into(target)
        return
    at = 0
    for chunk in content:
        target[at : at + len(chunk)] = chunk
        at += len(chunk)
