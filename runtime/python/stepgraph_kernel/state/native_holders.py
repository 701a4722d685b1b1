"""Ties a value to the native objects that have taken hold of it, such as an array whose memory one of them uses.

No pass over such an object finds the value, but the value's reference count tells that something holds it.
Tied values are one group, which only a replay can bring back.
"""

from __future__ import annotations

from itertools import filterfalse
from sys import getrefcount

from ..packages import in_stdlib
from ..support import ident
from ..values.library import library_module
from ..values.plans import plan_for
from .places import kind_of, subject_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..values.facts import Facts

#: Among a value's members, in place of an address and a position.
_TIE = -3
#: The variable, and the argument of `getrefcount`.
_ALONE = 2


def _memory_owner(kind: type) -> Any:
    base = next((base for base in kind.__mro__ if library_module(base.__module__)), object)
    return plan_for(base).memory_owner


class NativeHolders:
    def __init__(self, space: dict[str, Any], reached: Iterable[str]) -> None:
        """Made just before the step runs."""
        self._space = space
        self._before = self._counts(reached)

    def _counts(self, locations: Iterable[str]) -> dict[tuple[str, int], tuple[int, int]]:
        """For each variable: the references to its value, and for an array those to the one that owns its memory."""
        space, counts = self._space, {}
        for name in [subject_of(one) for one in locations if kind_of(one) == "name" and subject_of(one) in space]:
            owner_of = _memory_owner(type(space[name]))
            of_owner = getrefcount(owner_of(space[name])) if owner_of else 0
            counts[f"name:{name}", ident(space[name])] = (getrefcount(space[name]), of_owner)
        return counts

    def tie(self, facts: dict[str, Facts], old: dict[str, Facts], changed: Iterable[str]) -> None:
        """`facts` are of all that the step could reach or has made, and `old` of the same before it ran."""
        tied = [one for one in facts if one in old and _TIE in old[one].members]
        borrowers = [one for one in changed if facts[one].may_borrow]
        hiders = [one for one in changed if facts[one].hides]
        holders = [one for one in (*borrowers, *hiders) if tied]
        for (location, address), counts in self._counts(facts).items() if borrowers or hiders else ():
            before = self._before.get((location, address), (_ALONE, _ALONE))
            if counts[0] <= before[0] and counts[1] <= before[1]:
                continue
            others = [one for one in hiders if one != location]
            if counts[1]:
                others += borrowers
            elif facts[location].members.get(address, -1) < 0 or _is_held_by_another(location, address, facts):
                continue
            tied += [location] if others else []
            holders += others
        for location in (*tied, *holders, *_made_together(hiders, facts, old)):
            facts[location].members[_TIE] = _TIE
            facts[location].refuse("it shares memory or an object with native code, which cannot be saved")


def _made_together(hiders: list[str], facts: dict[str, Facts], old: dict[str, Facts]) -> set[str]:
    """A new native object may be linked, out of sight, to those of its package that the step made or used."""
    own = [one for one in hiders if kind_of(one) == "name" and not facts[one].external]
    by_library: dict[str, set[str]] = {}
    for one in own:
        for package in filterfalse(in_stdlib, facts[one].packages):
            by_library.setdefault(package, set()).add(one)
    return {one for mates in by_library.values() if len(mates) > 1 and not mates <= old.keys() for one in mates}


def _is_held_by_another(location: str, address: int, facts: dict[str, Facts]) -> bool:
    return any(address in one.members for other, one in facts.items() if other != location)


def own_members(facts: Facts) -> Any:
    """The addresses of the objects in a value, as a new pass over it would give them."""
    return facts.members.keys() - {_TIE} if _TIE in facts.members else facts.members.keys()
