"""Temporary files and folders that outlive the step that made them.

They lie outside the workspace, where nothing is undone, but they are the session's own. So they count as the state of
the package `tempfile`: going back replays the steps from the one that made them, which gives a new, empty folder.
"""

from __future__ import annotations

import os

from ..support import stdlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .watcher import Sightings

PACKAGE = "tempfile"


class Scratch:
    def __init__(self) -> None:
        self.roots: set[str] = set()

    def claim(self, seen: Sightings, *, complete: bool) -> tuple[bool, bool]:
        """Takes its paths out of what a step did to the outside, and says whether the step used and changed any.

        Unless this process has run every step that made one, and so its list is `complete`, any temporary path counts.
        """
        if not seen.outside and not seen.probes:
            return False, False
        self.roots.update(path for path in seen.temporary if path in seen.outside and os.path.lexists(path))
        roots = self.roots if complete else {os.path.realpath(stdlib("tempfile").gettempdir())}
        starts = tuple(os.path.join(root, "") for root in roots)
        written = [path for path in seen.outside if os.path.join(path, "").startswith(starts)]
        read = [one for one in seen.probes if os.path.join(one.removeprefix("outside:"), "").startswith(starts)]
        for path in written:
            del seen.outside[path]
        seen.probes.difference_update(read)
        return bool(written or read), bool(written)
