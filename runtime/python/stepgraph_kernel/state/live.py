"""Which copy of each location the host wants, and which the kernel has.

The namespace only ever holds values that belong before the step at hand. Others are put aside, and come back if the
host moves on to a place where they belong.
"""

from __future__ import annotations

import gc
import os
from itertools import count

from ..packages import in_stdlib
from ..support import ABSENT
from ..values.anchors import anchors
from ..values.saving import load
from ..values.scan import scan
from ..values.walk import Place
from .places import kind_of
from .sharing import shares_as_before

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..values.facts import Facts
    from .places import Keeper
    from .sharing import Census

#: Starts the token of a copy that does something when dropped, such as flushing a file. Rebinding it reads it.
FINALIZING = "!"
#: These kinds make their value anew each time they are asked.
_TEMPORARY = ("state", "env")


def _has_resources(facts: Facts) -> bool:
    return facts.external or (facts.opaque and not all(map(in_stdlib, facts.packages)))


class Root:
    """The value of one location in a copy."""

    __slots__ = ("aside", "copy", "facts", "location")

    def __init__(self, location: str, facts: Facts, copy: Copy) -> None:
        self.location = location
        self.facts = facts
        self.copy = copy
        #: The value, while it is not in its place.
        self.aside: Any = ABSENT


class Copy:
    """Values that share objects."""

    __slots__ = ("locations", "roots", "token")

    def __init__(self, token: str, locations: list[str]) -> None:
        self.token = token
        #: As it was made. Some may have been rebound since.
        self.locations = locations
        self.roots: dict[str, Root] = {}


class Live:
    def __init__(self, keepers: dict[str, Keeper]) -> None:
        """`keepers` is by location, or else by kind."""
        self._keepers = keepers
        self.view: dict[str, tuple[str, list[str]]] = {}
        #: The view's locations of each kind.
        self.kinds: dict[str, dict[str, None]] = {}
        self.active: dict[str, Root] = {}
        self._copies: dict[str, Copy] = {}
        self._aside: dict[Root, None] = {}
        #: Their finalizers would run between steps, and change live values and files unseen.
        self._never_dropped: list[Any] = []
        self._dropped_resources = False
        self._prefix = os.urandom(6).hex()
        self._numbers = count()

    def keeper(self, location: str) -> Keeper:
        return self._keepers.get(location) or self._keepers[kind_of(location)]

    def of_kind(self, kind: str) -> list[str]:
        return list(self.kinds.get(kind, ()))

    def token(self, location: str) -> str | None:
        return self.view[location][0] if location in self.view else None

    def tokens(self) -> list[str]:
        """Of the copies that this process has, in place or put aside."""
        return list(self._copies)

    def roots(self) -> list[Root]:
        return [*self.active.values(), *self._aside]

    def variables(self) -> list[Any]:
        """Their values, also of those put aside and those that the running step has bound."""
        return [*vars(Place.main).values(), *(root.aside for root in self._aside)]

    def start_new_tokens(self) -> None:
        """A copy of this process goes on to make other values, which must not get the tokens that this one gives."""
        self._prefix = os.urandom(6).hex()

    def new_token(self, finalizes: bool = False) -> str:
        return f"{FINALIZING * finalizes}{self._prefix}.{next(self._numbers)}"

    def look(self, changes: Iterable[list[Any]]) -> None:
        for location, token, *links in changes:
            self.note(location, token, links[0] if links else [])
            root = self.active.get(location)
            if root and root.copy.token != token:
                self.put_aside(root)

    def note(self, location: str, token: str | None, links: list[str]) -> None:
        of_kind = self.kinds.setdefault(kind_of(location), {})
        if token is None:
            self.view.pop(location, None)
            of_kind.pop(location, None)
        else:
            self.view[location] = (token, links)
            of_kind[location] = None

    def put_aside(self, root: Root) -> None:
        if any(handle.holds_lock() for handle in root.facts.handles):
            self.drop(root.copy)
            return
        keeper = self.keeper(root.location)
        root.aside = keeper.get(root.location)
        keeper.clear(root.location)
        del self.active[root.location]
        self._aside[root] = None

    def activate(self, location: str) -> Root | None:
        """Puts the wanted copy in its place, with all that shares objects with it. None if it is not live."""
        copy = self._copies.get(self.view[location][0])
        if copy is None:
            return None
        wanted = [one for one in copy.locations if self.token(one) == copy.token]
        if not all(one in copy.roots and all(h.is_current() for h in copy.roots[one].facts.handles) for one in wanted):
            self.drop(copy)
            return None
        for root in [copy.roots[one] for one in wanted if one not in self.active]:
            self.take_back(root)
        return self.active[location]

    def take_back(self, root: Root) -> None:
        if root in self._aside:
            self.keeper(root.location).put(root.location, root.aside)
            root.aside = ABSENT
            self.active[root.location] = root
            del self._aside[root]

    def drop(self, copy: Copy) -> None:
        """The copy's values are wrong now, or of no more use."""
        for root in list(copy.roots.values()):
            for handle in root.facts.handles:
                handle.disarm()
            if self.active.get(root.location) is root:
                root.aside = self.keeper(root.location).get(root.location)
                self.keeper(root.location).clear(root.location)
            self.release(root)

    def release(self, root: Root) -> None:
        """The root leaves its copy, and whatever is in its place stays there."""
        if self.active.get(root.location) is root:
            del self.active[root.location]
        self._aside.pop(root, None)
        self._dropped_resources |= root.aside is not ABSENT and _has_resources(root.facts)
        if root.facts.finalizes and root.aside is not ABSENT:
            self._never_dropped.append(root.aside)
        root.aside = ABSENT
        root.copy.roots.pop(root.location, None)
        if not root.copy.roots:
            self._copies.pop(root.copy.token, None)

    def settle(self) -> None:
        for root in list(self._aside):
            if root not in self._aside or self.token(root.location) == root.copy.token:
                continue
            if any(self.token(one) == root.copy.token for one in root.copy.roots):
                self.release(root)
            else:
                self.drop(root.copy)

    def may_hold_resources(self) -> bool:
        """Whether a value that does not belong here may still have a port bound, or a native library's file open."""
        return self._dropped_resources or any(_has_resources(root.facts) for root in self._aside)

    def drop_stand_ins(self) -> None:
        for copy in list(self._copies.values()):
            if any(root.facts.has_stand_in for root in copy.roots.values()):
                self.drop(copy)

    def forget_dead_classes(self) -> None:
        """`__subclasses__` lists every class that is alive, so nothing may hold one that does not belong here."""
        for root in [*self._aside, *self.active.values()]:
            stale = any(anchors.objects.get(link) is not anchor for link, anchor in root.facts.links.items())
            if stale or (root in self._aside and kind_of(root.location) == "def"):
                self.release(root) if root in self._aside else self.drop(root.copy)
        anchors.last = dict(anchors.objects)
        gc.collect()

    def scan(self, location: str, hashed: dict[Any, list[str]], *, later: bool = False) -> Facts:
        keeper = self.keeper(location)
        return scan(location, lambda: keeper.get(location), hashed, kind_of(location) in _TEMPORARY, later)

    def enter(self, token: str, facts: dict[str, Facts], locations: list[str] | None = None) -> None:
        """The values that are in these places now make a copy."""
        copy = self._copies[token] = Copy(token, locations or list(facts))
        for location, one in facts.items():
            self.active[location] = copy.roots[location] = Root(location, one, copy)

    def restore(self, saved: dict[str, list[Any]]) -> dict[str, str]:
        """Loads copies from their blobs, by token. Returns why, for each that could not be."""
        loaded: dict[str, tuple[list[str], dict[str, str], Census]] = {}
        failed: dict[str, str] = {}
        depth = dict.fromkeys(saved, 0)
        loading: list[str] = []

        def bring(token: str) -> None:
            depth[token] += 1
            loading.append(token)
            try:
                values, digests, census = load(saved[token])
                for location in [one for one in values if self.token(one) == token]:
                    self.keeper(location).put(location, values[location])
                loaded[token] = (list(values), digests, census)
            except Exception as error:
                failed[token] = f"loading it failed ({type(error).__name__}: {error})"
            loading.pop()

        def fetch(location: str) -> None:
            # A module holds its functions, which hold the module. A second pass over the one that is waiting for the
            # other finds that one made, and the first pass then fills the same object again.
            token = self.token(location)
            if token in saved and token not in failed and depth[token] < 2:
                bring(token)
            elif token is not None:
                self.activate(location)

        for token in saved.keys() & self._copies.keys():
            self.drop(self._copies[token])
        anchors.fetch, anchors.reusing = fetch, self._drop_holders
        anchors.wanted = lambda location: self.token(location) == loading[-1]
        for token in saved:
            if not depth[token]:
                bring(token)
        anchors.fetch = None

        hashed: dict[Any, list[str]] = {}
        for token, (locations, digests, census) in loaded.items():
            facts = {one: self.scan(one, hashed) for one in locations if self.token(one) == token}
            if any(
                one.digest != digests.get(location, one.digest) and not one.unstable for location, one in facts.items()
            ):
                failed.setdefault(token, "it came back different")
            if len(facts) > 1 and not shares_as_before(facts, census, len(facts) == len(locations)):
                failed.setdefault(token, "it no longer shares what it did")
            if token not in failed:
                self.enter(token, facts, locations)
        for location in [one for one, (token, _) in self.view.items() if token in failed] if failed else ():
            self.keeper(location).clear(location)
        return failed

    def _drop_holders(self, location: str) -> None:
        """The anchor that was at this location last is about to take another state."""
        for root in [one for one in self._aside if one.location == location and one.aside is anchors.last[location]]:
            self.drop(root.copy)
