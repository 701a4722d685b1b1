"""The `package:` locations: the state that a library keeps for itself. It can only move forward, by replay."""

from __future__ import annotations

from ..values.facts import Reachable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .live import Live

#: The token of a state that importing the package gives, so that no step need be replayed for it.
IMPORTED = "imported"


class PackageStates:
    def __init__(self, live: Live) -> None:
        self._live = live
        #: For each package whose state a step has changed in this process: the token of the state that it is in.
        self.tokens: dict[str, str] = {}
        #: What each of those may hold of the session's: functions that it calls later, and variables that it shares.
        self.holds: dict[str, Reachable] = {}

    def wanted(self, package: str) -> str | None:
        token = self._live.token(f"package:{package}")
        return None if token == IMPORTED else token

    def is_current(self, package: str) -> bool:
        """Whether the package is in the state that belongs before the step."""
        return self.tokens.get(package) == self.wanted(package)

    def advance(self, package: str, held: Reachable) -> str:
        """A step has changed it, and may have handed it what `held` reaches. Returns the new state's token."""
        token = self.tokens[package] = self._live.new_token()
        self._live.note(f"package:{package}", token, [])
        self.holds.setdefault(package, Reachable()).absorb(held)
        return token

    def spoil(self, package: str) -> None:
        """A step that is not kept has changed it."""
        self.tokens[package] = "spoilt"
