"""Finds the values that share mutable objects, and so must be saved and restored together."""

from __future__ import annotations

from ..support import digest
from ..values.facts import IMMUTABLE
from ..values.postponed import postponed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..values.facts import Facts

    Census = dict[tuple[str, ...], int]


class Group:
    def __init__(self, location: str) -> None:
        self.locations = [location]
        #: For each shared object: who has it, and where in them.
        self.shared: list[list[tuple[str, int]]] = []
        self.structure = ""

    def fingerprint(self, own_digest: str) -> str:
        """A member's fingerprint says how it shares, but not what the other members hold."""
        return postponed.hash_of(repr((own_digest, self.structure)).encode(), 32) if self.structure else own_digest

    def census(self) -> Census:
        """How many objects each set of members shares."""
        counts: Census = {}
        for holders in self.shared:
            key = tuple([location for location, _ in holders])
            counts[key] = counts.get(key, 0) + 1
        return counts


def shares_as_before(facts: dict[str, Facts], census: Census, whole: bool) -> bool:
    """After a load of these members of a group, which are all of it if `whole`. A reducer may have copied a part."""
    groups = groups_of(facts)
    missing: Census = {}
    for holders, count in census.items():
        key = tuple(one for one in holders if one in facts)
        missing[key] = missing.get(key, 0) + count * (len(key) > 1)
    for group in groups:
        for key, count in group.census().items():
            missing[key] = missing.get(key, 0) - count
    return not (whole and len(groups) > 1) and all(count <= 0 for count in missing.values())


def groups_of(facts: dict[str, Facts]) -> list[Group]:
    """Every location is in one group, most of them alone."""
    group_of = {location: Group(location) for location in facts}
    for holders in _shared_objects(facts):
        group = group_of[holders[0][0]]
        for location, _ in holders[1:]:
            other = group_of[location]
            if other is not group:
                if len(other.locations) > len(group.locations):
                    group, other = other, group
                group.locations += other.locations
                group.shared += other.shared
                group_of.update(dict.fromkeys(other.locations, group))
        # Sharing an immutable value is kept, for `is`, but cannot carry a change from one holder to another.
        if holders[0][1] != IMMUTABLE:
            group.shared.append(sorted(holders))
    groups = list({id(group): group for group in group_of.values()}.values())
    for group in groups:
        group.structure = digest(sorted(group.shared)) if group.shared else ""
    return groups


def _shared_objects(facts: dict[str, Facts]) -> list[list[tuple[str, int]]]:
    holding = sorted((item for item in facts.items() if item[1].members), key=lambda item: len(item[1].members))
    earlier: dict[int, str] = {}
    holders: dict[int, list[tuple[str, int]]] = {}
    for at, (location, one) in enumerate(holding, 1):
        for key in earlier.keys() & one.members.keys():
            first = earlier[key]
            holders.setdefault(key, [(first, facts[first].members[key])]).append((location, one.members[key]))
        # The largest is only ever looked into, so that a small step beside a huge value stays cheap.
        if at < len(holding):
            earlier.update(dict.fromkeys(one.members, location))
    largest = holding[-1] if holding else None
    for location, one in facts.items():
        for key in one.borrowed:
            owner = largest[0] if largest and key in largest[1].members else earlier.get(key)
            if owner is not None and owner != location:
                holders.setdefault(key, [(owner, facts[owner].members[key])]).append((location, -1))
    return list(holders.values())
