"""Brings a set back in its own order.

A set's order, now and after later additions, follows from its hash table: the size, the slot of each item and the
slots that removals have marked. `pickle` keeps none of that. The table is only ever read here; it is rebuilt through
ordinary set operations, and a load is checked against the fingerprint afterwards.
"""

from __future__ import annotations

from array import array
from hashlib import sha256
from itertools import compress, count, repeat
from operator import eq, truth

from ..support import stdlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    #: The table's size, where `pop` looks first, the slot and hash of each item, and the marked slots.
    #: The two long lists are packed, since saving makes a call for each object.
    Layout = tuple[int, int, bytes, bytes, list[int]]

_WORD = array("l").itemsize
_HEADER = object.__basicsize__
_LINEAR_PROBES, _PERTURB_SHIFT = 9, 5
_peek: Any = None


def _words(address: int, length: int) -> array[int]:
    global _peek
    if _peek is None:
        _peek = stdlib("ctypes").c_char
    return array("l", bytes((_peek * (length * _WORD)).from_address(address)))


def _table(items: Any) -> tuple[int, array[int], array[int], bool] | None:
    """Where `pop` looks first, the keys and hashes, and whether a slot is marked. None if sets are not as expected."""
    try:
        fill, used, mask, table, _, finger = _words(id(items) + _HEADER, 6)
    except ImportError:
        return None
    base: Any = set if isinstance(items, set) else frozenset
    if used != base.__len__(items) or not used <= fill <= mask or mask & (mask + 1):
        return None
    entries = _words(table % (1 << 8 * _WORD), 2 * (mask + 1))
    return finger, entries[::2], entries[1::2], fill > used


def layout_of(items: Any) -> Layout | None:
    if (table := _table(items)) is None:
        return None
    finger, keys, hashes, has_marks = table
    slots, found = list(compress(count(), keys)), list(compress(hashes, keys))
    marked = [slot for slot in slots if hashes[slot] == -1] if has_marks else []
    if marked:
        slots, found = [slot for slot in slots if hashes[slot] != -1], [hashed for hashed in found if hashed != -1]
    return len(keys), finger, array("l", slots).tobytes(), array("l", found).tobytes(), marked


def signature(items: Any) -> tuple[int, bytes, bytes] | None:
    """For a fingerprint: the layout without the hashes, which may come from addresses."""
    if (table := _table(items)) is None:
        return None
    finger, keys, hashes, has_marks = table
    marks = bytes(map(eq, hashes, repeat(-1))) if has_marks else b""
    return finger, sha256(bytes(map(truth, keys))).digest(), sha256(marks).digest()


def _probes(hashed: int, size: int) -> Iterator[int]:
    perturb = hashed % (1 << 8 * _WORD)
    slot = perturb % size
    while True:
        yield from range(slot, slot + (_LINEAR_PROBES + 1 if slot + _LINEAR_PROBES < size else 1))
        perturb >>= _PERTURB_SHIFT
        slot = (slot * 5 + 1 + perturb) % size


class _Peg:
    """Takes a chosen slot. Comparing it raises while `armed`."""

    armed = False

    def __init__(self, hashed: int) -> None:
        self.hashed = hashed

    def __hash__(self) -> int:
        return self.hashed

    def __eq__(self, other: object) -> bool:
        if self.armed:
            raise InterruptedError
        return NotImplemented


def _start(target: set[Any], size: int, first: Any) -> None:
    """Leaves `first` alone in a table of `size` slots: `update` makes room for all that it is given, and is stopped."""
    set.clear(target)
    set.add(target, first)
    if size > 8:
        stopper = _Peg(hash(first))
        padding: dict[object, None] = dict.fromkeys([stopper, *range(size // 2 - 3)])
        stopper.armed = True
        try:
            set.update(target, padding)
        except InterruptedError:
            return
        # `first` answered the comparison itself.
        set.clear(target)


def _order(wanted: dict[int, Any], hashes: dict[int, int], size: int) -> list[Any] | None:
    """An order of insertion in which each item finds its slot to be the first free one."""
    placed: dict[int, Any] = {}
    for start in wanted:
        stack = [start]
        while stack:
            slot = stack[-1]
            free = next(probe for probe in _probes(hashes[slot], size) if probe == slot or probe not in placed)
            if free == slot:
                placed[stack.pop()] = wanted[slot]
            elif free in wanted and len(stack) <= len(wanted):
                stack.append(free)
            else:
                return None
    return list(placed.values())


def _insertions(items: list[Any], layout: Layout | None) -> tuple[list[Any], list[_Peg]] | None:
    """What to add, and of that what to remove again. None for items hashed by address, whose order is arbitrary."""
    if layout is None or array("l", map(hash, items)).tobytes() != layout[3]:
        return None
    size, slots, hashes, marked = layout[0], list(array("l", layout[2])), list(array("l", layout[3])), layout[4]
    pegs = [_Peg(slot) for slot in marked]
    wanted = dict(zip(marked + slots, pegs + items, strict=True))
    order = _order(wanted, dict(zip(marked + slots, marked + hashes, strict=True)), size)
    return (order, pegs) if order else None


def refill(target: set[Any], items: list[Any], layout: Layout | None) -> None:
    plan = _insertions(items, layout)
    if plan is None or layout is None:
        set.clear(target)
        set.update(target, items)
        return
    order, pegs = plan
    _start(target, layout[0], order[0])
    set.update(target, order)
    for peg in pegs:
        set.remove(target, peg)


def frozen(items: list[Any], layout: Layout | None) -> frozenset[Any]:
    """A frozen set cannot be given a table, so this tries the ways in which it may have been made."""
    made = frozenset(items)
    plan = None if list(made) == items else _insertions(items, layout)
    if plan is None:
        return made
    mutable: set[Any] = set()
    refill(mutable, items, layout)
    for source in (plan[0], dict.fromkeys(plan[0]), mutable):
        if list(candidate := frozenset(source)) == items:
            return candidate
    return made
