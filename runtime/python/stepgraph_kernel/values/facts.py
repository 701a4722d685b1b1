"""What one pass over a value finds out."""

from __future__ import annotations

from ..code_facts import Uses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .open_file import Handle

#: In place of a position among the members: the value itself, which is immutable.
IMMUTABLE = -2


class Reachable(Uses):
    """What code that gets hold of a value can reach through it."""

    __slots__ = ("dynamic", "external", "handles", "holds_globals", "needs", "owners", "packages", "unseen_files")

    def __init__(self) -> None:
        super().__init__()
        #: Locations, beside the variables in `globals`.
        self.needs: set[str] = set()
        self.packages: set[str] = set()
        #: References to the library modules, classes and tables in it.
        self.owners: set[tuple[str, ...]] = set()
        self.handles: list[Handle] = []
        #: It can reach any variable.
        self.dynamic = False
        #: It holds a live connection to the outside.
        self.external = False
        #: A library's object in it keeps the session's globals, to look names up later.
        self.holds_globals = False
        self.unseen_files = False

    def absorb(self, other: Reachable) -> None:
        self.add(other)
        self.needs |= other.needs
        self.packages |= other.packages
        self.owners |= other.owners
        self.handles += other.handles
        self.dynamic |= other.dynamic
        self.holds_globals |= other.holds_globals
        self.external |= other.external
        self.unseen_files |= other.unseen_files


class Facts(Reachable):
    __slots__ = (
        *("borrowed", "buffers", "digest", "finalizes", "has_stand_in", "hides", "links", "may_borrow", "members"),
        *("obstacle", "opaque", "placeholders", "plain", "size", "special", "under_way", "unstable"),
    )

    def __init__(self) -> None:
        super().__init__()
        self.digest = ""
        #: Roughly, the bytes that were hashed, less those in large buffers.
        self.size = 0
        #: The mutable objects in it, by address, each with its place in the pass.
        self.members: dict[int, int] = {}
        #: Arrays whose memory a data frame uses and copies before it writes. Frames do not share through these.
        self.borrowed: set[int] = set()
        #: The hashes of its large buffers.
        self.buffers: dict[Any, list[str]] = {}
        #: Those that stand for hashes of its chunks. While there are any, the digest is one too.
        self.placeholders: set[str] = set()
        #: The anchors that it refers to, by location.
        self.links: dict[str, Any] = {}
        #: Part of it cannot be seen into, so the digest may miss a change.
        self.opaque = False
        #: That part may hold functions and values of the session, which no pass finds.
        self.hides = False
        #: Why it cannot be saved, if it cannot.
        self.obstacle: str | None = None
        #: It was restored without a part that could not be saved.
        self.has_stand_in = False
        #: It has a native part, which may use the memory of an array unseen.
        self.may_borrow = False
        #: Its digest depends on addresses, and will differ after a load.
        self.unstable = False
        #: Data that runs no code and does not change when it is looked at.
        self.plain = True
        #: Dropping it runs code, or shows in a weak reference.
        self.finalizes = False
        #: It stands for work that goes on in the background.
        self.under_way = False
        #: It has a part that `pickle` would not ask a reducer about.
        self.special = False

    def learn(self, hashes: dict[str, str]) -> None:
        """`hashes` is by placeholder. If it lacks this value's, the next pass finds the value changed."""
        if self.placeholders:
            buffers = self.buffers if self.placeholders <= hashes.keys() else {}
            self.buffers = {key: [hashes.get(one, one) for one in chunks] for key, chunks in buffers.items()}
            self.digest, self.placeholders = hashes.get(self.digest, self.digest), set()

    def refuse(self, why: str) -> None:
        self.obstacle = self.obstacle or why
