"""Finds out what a step changed, by looking again at all that it could reach, and makes copies of that."""

from __future__ import annotations

from types import FunctionType, ModuleType

from ..support import ABSENT, ident
from ..values import library
from ..values.anchors import anchors
from ..values.facts import Reachable
from ..values.saving import save
from ..values.walk import Place
from .live import FINALIZING
from .native_holders import own_members
from .places import kind_of
from .sharing import groups_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ..code_facts import Uses
    from ..values.facts import Facts
    from ..values.saving import Saved
    from .live import Live, Root
    from .native_holders import NativeHolders
    from .sharing import Group


#: Every annotated assignment adds to this, which is no reason for one to wait for another.
ANNOTATIONS = "name:__annotations__"
#: Stands among a value's members for the background work that may change it. No object has this address.
_BACKGROUND = 0


def _differs(old: Facts, new: Facts) -> bool:
    # An equal list in place of another may end a sharing, so the objects count as well as their content.
    return old.digest != new.digest or own_members(old) != own_members(new)


class Changes:
    def __init__(self, live: Live, code: Uses, roots: dict[str, Root], reads: set[str], *, settled: bool) -> None:
        """`code` is all that the step could run, and `roots` what it could reach. `find` adds to `reads`.

        Unless `settled`, work of the step's goes on, and may change any mutable value in reach.
        """
        self._settled = settled
        self._live = live
        self._code = code
        self._reads = reads
        self._old = dict(roots)
        self._hashed: dict[Any, list[str]] = {}
        #: Of every value that may share objects with a changed one.
        self._facts: dict[str, Facts] = {}
        #: In the order found. The value is False if the step only may have changed it.
        self.changed: dict[str, bool] = {}
        self.removed: list[str] = []

    def find(self, candidates: Iterable[str], unchanged: Iterable[str], *, keeping: bool, later: bool) -> None:
        """`candidates` may hold a new value, and `unchanged` are known not to. Only `keeping` scans new ones.

        With `later`, the large buffers of new variables are not hashed yet.
        """
        live = self._live
        for location in unchanged if self._settled else ():
            self._trust(self._old[location])
        fresh = [one for one in candidates if one not in self._old and live.keeper(one).get(one) is not ABSENT]
        if not keeping:
            self.changed.update(dict.fromkeys(fresh, True))
        anchors.admit(self._taken if keeping else None)
        try:
            todo = [*(fresh if keeping else ()), *(one for one in self._old if one not in self._facts)]
            self._adopt_bound(todo if keeping else [])
            for location in todo:
                self._look(location, todo, later=later and location not in self._old and kind_of(location) == "name")
            for location in anchors.adopted:
                self._look(location, [])
            if keeping and (not self._settled or any(self._facts[one].under_way for one in todo if one in self._facts)):
                self._tie_to_background()
        finally:
            anchors.admit(None)
        for root in list(self._old.values()) if self.changed else ():
            for mate in root.copy.roots.values():
                if mate.location not in self._old and live.active.get(mate.location) is mate:
                    self._old[mate.location] = mate
                    self._trust(mate)

    def _tie_to_background(self) -> None:
        """The values in reach become one group, whose content is known again when a later step waits for the work."""
        for location, facts in self._facts.items():
            if facts.members and kind_of(location) == "name":
                facts.opaque, facts.members[_BACKGROUND] = True, 0
                facts.refuse("work that goes on in the background may change it")
                # The step that waits must reach all that the work can, such as a variable that it rebinds.
                facts.add(self._code)
                self.changed.setdefault(location, False)

    def callable_code(self, own: Uses) -> Reachable:
        """The session's code that the step could have handed to a library. `own` is what its source defines."""
        held = Reachable()
        held.add(own)
        for location, facts in self._facts.items():
            if facts.globals or kind_of(location) in ("def", "module"):
                held.add(facts)
                held.needs.update([location] if kind_of(location) in ("def", "module") else [])
        return held

    def note_holders(
        self, held: Reachable, holder_of: Callable[[dict[int, int]], str | None], changed: set[str]
    ) -> None:
        """Native objects may call the code in `held`, and libraries may hold objects that variables have too.

        Adds the variables that the `changed` packages hold to `held`.
        """
        for location, facts in self._facts.items():
            if facts.hides:
                facts.absorb(held)
                if location in self._old:
                    facts.needs |= self._old[location].facts.needs
        for location, facts in self._facts.items():
            package = holder_of(facts.members) if kind_of(location) == "name" else None
            if package and (package in changed or location in self.changed):
                facts.refuse(f"it shares an object with the package {package}")
                facts.packages.add(package)
                held.needs.add(location)
                self.changed.setdefault(location, False)

    def _taken(self, location: str) -> bool:
        self._reads.add(location)
        return location in self._live.view

    def _trust(self, root: Root) -> None:
        self._facts[root.location] = root.facts
        self._hashed.update(root.facts.buffers)

    def _adopt_bound(self, locations: list[str]) -> None:
        """A function or module that is bound straight to a name keeps its identity, unless it is part of a value."""
        values = [self._live.keeper(one).get(one) for one in locations if kind_of(one) in ("name", "module")]
        spaces = {ident(vars(Place.main))}
        for value in values:
            if type(value) is ModuleType and value is not Place.main and not library.is_library_module(value):
                if ident(vars(value)) not in spaces:
                    spaces.add(ident(vars(value)))
                    values += vars(value).values()
                if ident(value) not in library.known:
                    anchors.adopt(value)
        for value in values:
            free = type(value) is FunctionType and value.__closure__ is None and ident(value) not in library.known
            held = free and any(ident(value) in root.facts.members for root in self._old.values())
            if free and not held and ident(value.__globals__) in spaces:
                anchors.adopt(value)

    def _look(self, location: str, todo: list[str], *, later: bool = False) -> None:
        live, old = self._live, self._old.get(location)
        if live.keeper(location).get(location) is ABSENT:
            self.removed.append(location)
            differs = True
        else:
            facts = self._facts[location] = live.scan(location, self._hashed, later=later)
            differs = old is None or _differs(old.facts, facts)
            # A connection to the outside is not rewound, so using one is no change.
            if not differs and not (facts.opaque and not facts.external and location in self._reads):
                return
            self.changed[location] = differs
        for mate in old.copy.roots.values() if old else ():
            if mate.location not in self._old and live.active.get(mate.location) is mate:
                self._old[mate.location] = mate
                todo.append(mate.location)
            elif mate.location in self._facts and self._facts[mate.location] is mate.facts:
                del self._facts[mate.location]
                todo.append(mate.location)

    def roll_back(self) -> list[str]:
        """Drops whatever is no longer as it was, and returns what surely changed."""
        live = self._live
        surely = [location for location, differs in self.changed.items() if differs and self._content_differs(location)]
        for location in (*self.changed, *self.removed):
            if location in self._old:
                live.drop(self._old[location].copy)
            live.keeper(location).clear(location)
        return [location for location in surely + self.removed if location != ANNOTATIONS]

    def _content_differs(self, location: str) -> bool:
        old, new = self._old.get(location), self._facts.get(location)
        return old is None or new is None or old.facts.digest != new.digest

    def commit(
        self, replaced: Iterable[Root], native_holders: NativeHolders, send: Callable[[Saved], None], limit: int
    ) -> tuple[list[dict[str, Any]], set[str]]:
        """Makes a copy of each group with a change in it, and gives the locations that those were shared with too.

        `replaced` were put aside in case the step rebound them. `send` takes a saved copy of up to `limit` bytes.
        """
        live = self._live
        sharers: set[str] = set()
        for root in replaced:
            replaced_now = root.location in self.changed or root.location in self.removed
            if replaced_now and live.active.get(root.location) is not root:
                live.release(root)
        native_holders.tie(self._facts, {location: root.facts for location, root in self._old.items()}, self.changed)
        self._outlive_mates()
        groups = [group for group in groups_of(self._facts) if any(one in self.changed for one in group.locations)]
        for location in (*(one for group in groups for one in group.locations), *self.removed):
            old = self._old.get(location)
            if old is None:
                continue
            sharers.update(old.copy.locations)
            # Those that were put aside may share what has just been changed.
            for root in [
                one for one in old.copy.roots.values() if one is old or live.active.get(one.location) is not one
            ]:
                live.release(root)
        for location in self.removed:
            live.note(location, None, [])
        order = {location: at for at, location in enumerate(self.changed)}
        for group in groups:
            group.locations.sort(key=lambda location: order.get(location, -1))
        groups.sort(key=lambda group: order.get(group.locations[-1], -1))
        return [self._copy(group, send, limit) for group in groups], sharers

    def _outlive_mates(self) -> None:
        """When an object is finalized depends on who has let go of it, so a replay must take in this step."""
        gone = [self._old[one].copy for one in (*self.changed, *self.removed) if one in self._old]
        for copy in [copy for copy in gone if copy.token.startswith(FINALIZING)]:
            for location in [one for one in copy.roots if one in self._facts]:
                self.changed.setdefault(location, False)

    def _copy(self, group: Group, send: Callable[[Saved], None], limit: int) -> dict[str, Any]:
        live = self._live
        facts = {location: self._facts[location] for location in group.locations}
        obstacle = next((location for location, one in facts.items() if one.obstacle), None)
        saved = None if obstacle else self._save(facts, group)
        # Only a chunk that is sent to the store can be hashed on the way.
        sent = set(saved.hashes if saved and saved.size <= limit else ())
        if not all(one.placeholders <= sent for one in facts.values()):
            self._hash_now(facts)
            saved = self._save(facts, group) if sent else saved
        finalizes = any(one.finalizes or one.handles for one in facts.values())
        token = live.new_token(finalizes)
        links = sorted({link for one in facts.values() for link in one.links} - facts.keys())
        members = []
        for location, one in facts.items():
            live.note(location, token, links)
            known = not one.opaque
            changed = location in self.changed and (not known or self._content_differs(location))
            changed &= location != ANNOTATIONS
            members.append(
                {"location": location, "fingerprint": group.fingerprint(one.digest) if known else None}
                | ({} if changed else {"incidental": True})
            )
        live.enter(token, facts)
        copy: dict[str, Any] = {"token": token, "members": members, **({"links": links} if links else {})}
        copy.update({"finalizes": True} if finalizes else {})
        if saved and saved.size <= limit:
            send(saved)
            return {**copy, "blobs": saved.hashes}
        if obstacle:
            is_mate = len(facts) > 1 and kind_of(obstacle) == "name"
            return {**copy, "unsaved": facts[obstacle].obstacle, **({"unsavedFor": obstacle} if is_mate else {})}
        return {**copy, "unsaved": "it is over limits.savedValueBytes" if saved else "it could not be saved"}

    def _hash_now(self, facts: dict[str, Facts]) -> None:
        for location, one in facts.items():
            if one.placeholders:
                again = self._live.scan(location, self._hashed)
                one.digest, one.buffers, one.placeholders = again.digest, again.buffers, set()

    def _save(self, facts: dict[str, Facts], group: Group) -> Saved | None:
        values = {location: self._live.keeper(location).get(location) for location in facts}
        neighbours = [self._live.keeper(one).get(one) for one in self._old if kind_of(one) == "name"]
        return save(values, facts, neighbours, group.census())
