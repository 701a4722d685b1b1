"""A shortcut for large values that are only lists, dictionaries and tuples of numbers and strings, with no sharing.

It goes level by level through functions written in C, where the general pass makes a Python call for each object.
"""

from __future__ import annotations

from _pickle import Pickler
from gc import get_referents
from hashlib import sha256
from itertools import compress
from math import isnan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: A shorter container is not worth the attempt.
LONG = 256
_LEAVES = frozenset((int, float, bool, str, bytes, type(None)))
_FLOAT = frozenset((float,))
_MUTABLE = frozenset((dict, list))
_BRANCHES = _MUTABLE | {tuple}
_DEEPEST = 8
_BYTES_PER_ITEM = 512


class Sink:
    """Hashes what a pickler writes. Raises `OverflowError` past `limit` bytes."""

    def __init__(self, limit: float = float("inf")) -> None:
        self.hash = sha256()
        self.size = 0
        self._limit = limit
        #: Once this is set, it takes what is written in place of `hash`.
        self.unhashed: list[bytes] | None = None

    def write(self, data: bytes) -> None:
        if self.unhashed is None:
            self.hash.update(data)
        else:
            self.unhashed.append(bytes(data))
        self.size += len(data)
        if self.size > self._limit:
            raise OverflowError


def _of_kinds(objects: list[Any], kinds: frozenset[type]) -> list[Any]:
    return list(compress(objects, map(kinds.__contains__, map(type, objects))))


def survey(top: Any) -> tuple[list[Any], int, list[float]] | None:
    """The lists and dictionaries below `top`, the number of items in all, and the NaNs. None if it holds more."""
    nans: list[float] = []
    mutable: list[Any] = []
    level, count = [top], 0
    for _ in range(_DEEPEST):
        items = get_referents(*level)
        count += len(items)
        kinds = set(map(type, items))
        if float in kinds:
            nans += filter(isnan, items if len(kinds) == 1 else _of_kinds(items, _FLOAT))
        if kinds <= _LEAVES:
            return mutable, count, nans
        if not kinds <= _LEAVES | _BRANCHES:
            return None
        level = items if kinds <= _BRANCHES else _of_kinds(items, _BRANCHES)
        # A container that is held many times would multiply the next level.
        if sum(map(len, level)) > 64 * count + 4096:
            return None
        mutable += _of_kinds(level, _MUTABLE) if tuple in kinds else level
    return None


def hash_tree(top: Any, count: int) -> Sink | None:
    """None if it has long strings, which may be one string many times over."""
    sink = Sink(count * _BYTES_PER_ITEM)
    pickler = Pickler(sink, 5)
    pickler.fast = True
    try:
        pickler.dump(top)
    except OverflowError:
        return None
    return sink
