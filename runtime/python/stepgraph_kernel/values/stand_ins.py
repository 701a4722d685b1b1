"""Values that come back with a stand-in for a part that cannot be saved, until a step needs that part."""

from __future__ import annotations

from ..support import Detour

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

#: Asked for like a location, so that the host remembers it for the step.
ORIGINALS = "kernel:the original of a restored value"


class StandIns:
    def __init__(self) -> None:
        #: From now on such a value fails to load, and so is rebuilt by replay.
        self.refused = False
        #: The step that runs has used a stand-in.
        self.used = False
        #: The attributes through which code could tell a stand-in from the original.
        self.attributes: set[str] = set()

    def admit(self, why: str, *, shown_by: str) -> None:
        """Called by a load that is about to make one."""
        if self.refused:
            raise ValueError(why)
        self.attributes.add(shown_by)

    def demand_originals(self) -> NoReturn:
        self.used = True
        raise Detour


stand_ins = StandIns()
