"""Files that steps leave in the folders that only a confined kernel sees, such as its own `/tmp`.

They end with the kernel. So each entry of such a folder counts as a package of its own, whose state a replay brings
back.
"""

from __future__ import annotations

import os

from .world import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .sightings import Sightings

PREFIX = "<temporary file "
WHY_UNSAVED = "the step writes a temporary file or folder that outlives it"


def _package(entry: str) -> str:
    return f"{PREFIX}{entry}>"


class PrivateFiles:
    def __init__(self, confined: bool) -> None:
        folders = ["/tmp", "/var/tmp", os.environ.get("HOME"), os.environ.get("TMPDIR")] if confined else []
        self._folders = {os.path.join(os.path.realpath(folder), "") for folder in folders if folder}
        #: What is there from the start leads to folders of the host.
        self._mounted = {folder + name for folder in self._folders for name in listing(folder)}
        #: Those that steps have written in this process.
        self.entries: set[str] = set()

    def claim(self, seen: Sightings, is_known: Callable[[str], bool]) -> tuple[set[str], set[str]]:
        """Takes its paths out of what a step did to the outside. Returns the packages that it needs, and changes.

        A step that acts on the outside may not be replayed, so what it adds stays an outside file.
        """
        acts = not seen.effects.isdisjoint(("network", "process"))
        entries = {path: entry for path in seen.outside if (entry := self._entry_of(path))}
        left = {entry for path, entry in entries.items() if seen.outside[path] or os.path.lexists(path)}
        changed = {entry for entry in left if not acts or is_known(_package(entry))}
        passing = set(entries.values()) - left
        read = {
            probe: entry
            for probe in seen.probes
            if (entry := self._entry_of(probe.removeprefix("outside:"))) and entry not in passing
        }
        for path in [path for path, entry in entries.items() if entry in changed]:
            del seen.outside[path]
        seen.probes -= {probe for probe, entry in read.items() if entry in changed or is_known(_package(entry))}
        self.entries |= changed
        return set(map(_package, {*read.values(), *(changed - seen.replaced)})), set(map(_package, changed))

    def _entry_of(self, path: str) -> str | None:
        folder = max((one for one in self._folders if path.startswith(one) and path != one), key=len, default=None)
        entry = folder and folder + path[len(folder) :].partition(os.sep)[0]
        return None if entry in self._mounted else entry
