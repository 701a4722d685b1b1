"""Fingerprints a value, and finds what it shares and reaches, in one pass.

The C pickler does the walking, with its memo off: the memo would make equal values differ by which strings they
share. Mutable objects are numbered here instead, so that sharing one inside a value is part of its fingerprint.
"""

from __future__ import annotations

from _pickle import PickleBuffer
from enum import EnumMeta
from itertools import count, repeat
from operator import is_
from sys import getrefcount

from ..support import ident, top_level
from . import sets
from .buffers import LARGE, hash_chunks
from .facts import IMMUTABLE
from .library import is_function, known, nan_reference, shared_nans
from .plans import plan_for
from .postponed import is_placeholder, postponed
from .trees import LONG, Sink, hash_tree, survey
from .walk import HookedPickler, Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .facts import Facts

_ATOMS = frozenset((int, bool, type(None)))
#: A longer string is hashed once, however often a value holds it.
_SHORT = 4096
_KEEP_IDENTITY = (tuple, frozenset, str, bytes)
_ENTER, _LEAVE = object(), object()


def _temporaries(objects: list[Any], alone: int) -> list[int]:
    """Lets go of the objects in order, and returns the addresses of those that nothing else held."""
    found = []
    objects.reverse()
    while objects:
        obj = objects.pop()
        if getrefcount(obj) <= alone:
            found.append(ident(obj))
    return found


_ALONE = next(held for held in range(1, 9) if _temporaries([[]], held))


def _hashes_by_address(kind: Any) -> bool:
    return kind.__hash__ is object.__hash__


def _text_of(reference: tuple[str, ...], obj: Any) -> str:
    """Which of a package's modules one of its singletons is known by depends on what a process met first."""
    is_singleton = reference[0] == "global" and not (issubclass(type(obj), type) or is_function(obj))
    return " ".join(("global", top_level(reference[1]), reference[2]) if is_singleton else reference)


class Scan(Walk):
    def __init__(self, location: str, hashed: dict[Any, list[str]], flat: bool, later: bool) -> None:
        super().__init__((location,), plan_for)
        self._hashed, self._later = hashed, later
        self._sink = Sink()
        self._owners: dict[Any, int] = {}
        self._seen: dict[int, int] = {}
        #: What stands for each class, function and other object of a library that has been met.
        self._named: dict[int, str] = {}
        self._kept: list[Any] = []
        self._inert: list[int] = []
        self._lasting: set[int] = set()
        self._borrowed: dict[int, Any] = {}
        self._made_temporaries = False
        #: For a value too deep to recurse over: the objects that wait their turn.
        self._queue: list[Any] | None = [] if flat else None
        self._due: Any = None

    def run(self, value: Callable[[], Any], temporary: bool) -> Facts:
        sink = self._sink
        pickler = HookedPickler(sink, self._reduce, self._visitor())
        pickler.fast = True
        whole = value()
        pickler.dump(whole)
        # After `b = a`, `a is b` holds for an immutable value too.
        itself = ident(whole) if type(whole) in _KEEP_IDENTITY and len(whole) > 1 and not temporary else None
        del whole
        for due in self._queue or ():
            self._due = due
            pickler.dump(due)
        self._due = self._queue = None
        self._finish(temporary)
        if itself is not None:
            self.facts.members[itself] = IMMUTABLE
        self.facts.size += sink.size
        self.facts.digest = postponed.hash_of(b"".join(sink.unhashed or ()), 32, sink.hash)
        return self.facts

    def _visitor(self) -> Callable[[Any], Any]:
        seen, keep, other, flat = self._seen, self._kept.append, self._visit_other, self._queue is not None
        named = self._named

        def visit(obj: Any) -> Any:
            kind = type(obj)
            if (kind is str and len(obj) < _SHORT) or kind in _ATOMS or (kind is float and obj == obj):
                return None
            key = ident(obj)
            if key in named:
                return named[key]
            if (kind is dict or kind is list) and key not in seen and key not in known and not flat:
                seen[key] = len(seen)
                keep(obj)
                return None if len(obj) < LONG else self._as_tree(obj)
            return other(obj, kind, key)

        return visit

    def _as_tree(self, top: Any) -> str | None:
        found = survey(top)
        if found is None:
            return None
        inner, items, nans = found
        numbered = dict(zip(map(ident, inner), count(len(self._seen))))
        unshared = len(numbered) == len(inner) and numbered.keys().isdisjoint(self._seen.keys())
        sink = hash_tree(top, items) if unshared and numbered.keys().isdisjoint(known.keys()) else None
        if sink is None:
            return None
        self._seen.update(numbered)
        self._kept += inner
        self.facts.size += sink.size
        self.facts.special |= bool(nans)
        for nan in shared_nans().values() if nans else ():
            shared = bytes(map(is_, nans, repeat(nan)))
            sink.hash.update(shared if any(shared) else b"")
        return f"tree {sink.hash.hexdigest()}"

    def _visit_other(self, obj: Any, kind: type, key: int) -> Any:
        """Returns what stands for the object, or None to have it taken apart."""
        if obj is self._due:
            self._due = None
            return self._whole(obj, kind)
        if key in self._seen:
            return self._seen[key]
        if kind is float:
            self.facts.special = True
            return repr(nan_reference(obj))
        if kind is tuple:
            if len(obj) < 64 and tuple not in map(type, obj):
                return None
            self._inert.append(key)
        elif kind is bytes or kind is str or kind is frozenset:
            if len(obj) < (1 if kind is frozenset else _SHORT):
                return None
            self._inert.append(key)
        elif obj is _ENTER or obj is _LEAVE:
            self.sealed += 1 if obj is _ENTER else -1
            return "storage"
        elif kind is PickleBuffer:
            return hash_chunks(obj.raw()) if obj.raw().nbytes >= LARGE else obj.raw().tobytes()
        else:
            plan = None if kind is dict or kind is list or kind is set or kind is bytearray else self.plan(kind)
            reference = self.reference(obj) if not (plan and plan.inert) or callable(obj) else None
            if reference is not None:
                text = _text_of(reference, obj)
                # Only an object that is known stays alive, and so keeps its address.
                if key in known:
                    self._named[key] = text
                return text
            if plan and (plan.inert or (self.sealed and plan.storage)):
                return None
            if plan and isinstance(kind, EnumMeta) and not self.owns(kind):
                return None
            if plan and plan.lasting:
                self._lasting.add(key)
        self._seen[key] = len(self._seen)
        self._kept.append(obj)
        if self._queue is not None and len(self._seen) > 1:
            self._queue.append(obj)
            return self._seen[key]
        return self._whole(obj, kind)

    def _whole(self, obj: Any, kind: type) -> Any:
        if kind is not set and kind is not frozenset:
            return self._as_tree(obj) if kind is tuple and len(obj) >= LONG else None
        self._made_temporaries = True
        self.facts.special = True
        items = list(obj)
        if any(map(_hashes_by_address, set(map(type, items)))):
            # Hashed by address, so in an arbitrary order even in a fresh run.
            self.facts.unstable = True
        return kind.__name__, repr(sets.signature(obj) if kind is set else None), items

    def _reduce(self, obj: Any) -> Any:
        self._made_temporaries = True
        plan = self.plan(type(obj))
        self.facts.plain &= plan.plain
        if plan.borrows and not self.sealed:
            self.facts.may_borrow |= plan.borrows(obj)
        try:
            return plan.reduce(self, obj)
        except (RecursionError, MemoryError):
            raise
        except Exception:
            # As when an adapter meets another version of its package.
            return self.opaque(obj)

    def content(self, key: Any, owner: Any, view: Callable[[], Any]) -> Any:
        if key is None:
            return "".join(hash_chunks(view()))
        self._owners[key] = ident(owner)
        if ident(owner) not in self._seen:
            self.borrow(owner)
        hashes = self.facts.buffers.get(key) or self._hashed.get(key)
        if not hashes or (not self._later and any(map(is_placeholder, hashes))):
            hashes = hash_chunks(view(), later=self._later)
        if placeholders := self._later and set(filter(is_placeholder, hashes)):
            self.facts.placeholders |= placeholders
            self._sink.unhashed = self._sink.unhashed or []
        self.facts.buffers[key] = hashes
        return "".join(hashes)

    def borrow(self, owner: Any) -> None:
        self._borrowed[ident(owner)] = owner

    def shares(self, owner: Any) -> bool:
        return not self.sealed

    def seal(self, inner: Any) -> Any:
        # Taken out of turn, storage is treated like any other object, which at worst groups more values.
        return (None, inner, None) if self._queue is not None else (_ENTER, inner, _LEAVE)

    def _finish(self, temporary: bool) -> None:
        """The address of an object that was made only for this pass will be reused, and must not be remembered."""
        facts, members = self.facts, self._seen
        self.notes.clear()
        gone = _temporaries(self._kept, _ALONE) if temporary or self._made_temporaries else []
        self._kept.clear()
        for key in (*(one for one in gone if one not in self._lasting), *self._inert):
            members.pop(key, None)
        borrowed = list(self._borrowed.values())
        facts.borrowed = set(self._borrowed)
        self._borrowed.clear()
        facts.borrowed.difference_update(_temporaries(borrowed, _ALONE))
        facts.members = members
        for key, owner in self._owners.items():
            if owner not in members and owner not in facts.borrowed:
                del facts.buffers[key]
        self._hashed.update(facts.buffers)


def scan(
    location: str, value: Callable[[], Any], hashed: dict[Any, list[str]], temporary: bool = False, later: bool = False
) -> Facts:
    """`hashed` has the buffers known not to have changed since they were hashed, and gains this value's.

    With `later`, placeholders stand for the hashes of its other large buffers.
    """
    for flat in (False, True):
        walk = Scan(location, hashed, flat, later)
        try:
            return walk.run(value, temporary)
        except RecursionError:
            continue
        except MemoryError:
            raise
        except Exception:
            break
    # Nothing is known of the rest of it, so it may reach anything.
    facts = walk.facts
    facts.opaque = facts.dynamic = True
    facts.plain = False
    facts.refuse("it could not be taken apart")
    facts.members, facts.buffers = walk._seen, {}
    return facts
