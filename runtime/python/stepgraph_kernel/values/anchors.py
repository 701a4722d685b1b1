"""The session's classes, top-level functions and local modules.

Each is a location of its own, `def:NAME#HASH.N`, that other values link to. An instance therefore keeps its class
through a save and a load without having to be saved together with every other instance.
"""

from __future__ import annotations

import gc
from itertools import count
from types import FunctionType, ModuleType

from ..code_facts import facts_of
from ..support import ABSENT, digest, ident
from .library import known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


def namespace_of(anchor: Any) -> dict[str, Any]:
    """For a class, the real dictionary behind its read-only view; its lazy annotations hold that."""
    space: dict[str, Any] = gc.get_referents(vars(anchor))[0] if isinstance(anchor, type) else vars(anchor)
    return space


def _outline(anchor: Any) -> tuple[str, str]:
    """A name, and a hash that tells most redefinitions apart, so that they do not depend on each other."""
    if isinstance(anchor, ModuleType):
        return str(vars(anchor).get("__name__")), digest("module")
    parts = vars(anchor) if isinstance(anchor, type) else {"": anchor}
    shape = [(name, facts_of(v.__code__).digest if isinstance(v, FunctionType) else "") for name, v in parts.items()]
    return anchor.__qualname__, digest(anchor.__module__, shape)


class Anchors:
    def __init__(self) -> None:
        self.objects: dict[str, Any] = {}
        #: The object that a location had last. Loading another version reuses it, so that links to it stay good.
        self.last: dict[str, Any] = {}
        self.adopted: list[str] = []
        self._taken: Callable[[str], bool] | None = None
        self._numbers: dict[str, Iterator[int]] = {}
        #: Set during a load: brings an anchor that is not there yet.
        self.fetch: Callable[[str], None] | None = None
        #: Whether the anchor that is being loaded is the one that belongs at its location.
        self.wanted: Callable[[str], bool] = lambda location: False
        #: Called before the last anchor at a location takes another state.
        self.reusing: Callable[[str], None] = lambda location: None

    def require(self, location: str) -> Any:
        if location not in self.objects and self.fetch:
            self.fetch(location)
        return self.objects[location]

    def remake(self, location: str | None, fits: Callable[[Any], bool], make: Callable[[], Any]) -> Any:
        """The object that the location had before if it can take the new state, or else a new one."""
        if location is None or not self.wanted(location):
            return make()
        anchor = self.last.get(location)
        if anchor is not None and fits(anchor):
            self.reusing(location)
        else:
            anchor = make()
        self.put(location, anchor)
        return anchor

    def admit(self, taken: Callable[[str], bool] | None) -> None:
        """From now on a new anchor gets the first location that is not `taken`; with None it gets none."""
        self.adopted, self._taken, self._numbers = [], taken, {}

    def adopt(self, anchor: Any) -> str | None:
        taken = self._taken
        if taken is None:
            return None
        name, outline = _outline(anchor)
        prefix = f"def:{name[:200]}#{outline[:8]}"
        numbers = self._numbers.setdefault(prefix, count())
        location = next(one for number in numbers if not taken(one := f"{prefix}.{number}"))
        self.put(location, anchor)
        self.adopted.append(location)
        return location

    def get(self, location: str) -> Any:
        return self.objects.get(location, ABSENT)

    def put(self, location: str, anchor: Any) -> None:
        self.clear(location)
        self.objects[location] = self.last[location] = anchor
        known[ident(anchor)] = (("def", location), anchor)
        if not isinstance(anchor, FunctionType):
            known[ident(namespace_of(anchor))] = (("def-vars", location), namespace_of(anchor))

    def clear(self, location: str) -> None:
        anchor = self.objects.pop(location, None)
        if anchor is not None:
            known.pop(ident(anchor), None)
            known.pop(ident(namespace_of(anchor)), None)


anchors = Anchors()
