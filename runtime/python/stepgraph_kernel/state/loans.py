"""Ties an array to the native objects that may use its memory, as `torch.from_numpy` and `pyarrow.array` make them.

No pass over such an object finds the array, but the array's reference count tells that something has taken hold of it.
Tied values are one group, which only a replay can bring back.
"""

from __future__ import annotations

import sys
from sys import getrefcount

from ..support import ident
from ..values.arrays import owner_of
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


class Loans:
    def __init__(self, space: dict[str, Any], reached: Iterable[str]) -> None:
        """Made just before the step runs."""
        self._space = space
        self._before = self._counts(reached)

    def _counts(self, locations: Iterable[str]) -> dict[tuple[str, int], tuple[int, int]]:
        """Of the variables that are arrays: the references to each, and to the array that owns its memory."""
        space, ndarray = self._space, getattr(sys.modules.get("numpy"), "ndarray", None)
        names = [subject_of(one) for one in locations if kind_of(one) == "name"] if ndarray else []
        return {
            (f"name:{name}", ident(space[name])): (getrefcount(space[name]), getrefcount(owner_of(space[name])))
            for name in names
            if ndarray and issubclass(type(space.get(name)), ndarray)
        }

    def tie(self, facts: dict[str, Facts], old: dict[str, Facts], changed: Iterable[str]) -> None:
        """`facts` are of all that the step could reach or has made, and `old` of the same before it ran."""
        tied = [one for one in facts if one in old and _TIE in old[one].members]
        borrowers = [one for one in changed if facts[one].may_borrow]
        for key, counts in self._counts(facts).items() if borrowers else ():
            before = self._before.get(key, (_ALONE, _ALONE))
            tied += [key[0]] if counts[0] > before[0] or counts[1] > before[1] else []
        for location in (*tied, *borrowers) if tied else ():
            facts[location].members[_TIE] = _TIE
            facts[location].savable = False


def own_members(facts: Facts) -> Any:
    """The addresses of the objects in a value, as a new pass over it would give them."""
    return facts.members.keys() - {_TIE} if _TIE in facts.members else facts.members.keys()
