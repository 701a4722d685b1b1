"""Temporary files and folders that outlive the step that made them.

They lie outside the workspace, where nothing is undone, but they are the session's own. So they count as the state of
a package, which a replay brings back. Those made through `tempfile` are that package's state, and a replay gives a new,
empty folder. Each entry of a folder that only a confined kernel sees, such as its own `/tmp`, is a package of its own.
"""

from __future__ import annotations

import os

from ..support import stdlib
from .world import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..state.package_states import PackageStates
    from .sightings import Sightings

WHY_UNSAVED = "the step writes a temporary file or folder that outlives it"
_TEMPFILE = "tempfile"
_ENTRY = "<temporary file "


def stands_for_files(package: str) -> bool:
    return package == _TEMPFILE or package.startswith(_ENTRY)


def _package(entry: str) -> str:
    return f"{_ENTRY}{entry}>"


class Scratch:
    def __init__(self, confined: bool) -> None:
        folders = ["/tmp", "/var/tmp", os.environ.get("HOME"), os.environ.get("TMPDIR")] if confined else []
        self._private = {os.path.join(os.path.realpath(folder), "") for folder in folders if folder}
        #: What is there from the start leads to folders of the host.
        self._mounted = {folder + name for folder in self._private for name in listing(folder)}
        self._made_by_tempfile: set[str] = set()
        self._entries: set[str] = set()

    @property
    def roots(self) -> set[str]:
        """The files and folders that steps have made in this process."""
        return self._made_by_tempfile | self._entries

    def claim(self, seen: Sightings, states: PackageStates) -> tuple[set[str], set[str]]:
        """Takes its paths out of what a step did to the outside. Returns the packages that it needs, and changes."""
        if not seen.outside and not seen.probes:
            return set(), set()
        used, wrote = self._claim_tempfile(seen, complete=states.is_current(_TEMPFILE))
        needed, changed = self._claim_private(seen, states)
        return needed.union([_TEMPFILE] * used), changed.union([_TEMPFILE] * wrote)

    def _claim_tempfile(self, seen: Sightings, *, complete: bool) -> tuple[bool, bool]:
        """Unless this process has run every step that made one, and its list is `complete`, any such path counts."""
        self._made_by_tempfile.update(path for path in seen.temporary if path in seen.outside and os.path.lexists(path))
        roots = self._made_by_tempfile if complete else {os.path.realpath(stdlib("tempfile").gettempdir())}
        starts = tuple(os.path.join(root, "") for root in roots)
        written = [path for path in seen.outside if os.path.join(path, "").startswith(starts)]
        read = [one for one in seen.probes if os.path.join(one.removeprefix("outside:"), "").startswith(starts)]
        for path in written:
            del seen.outside[path]
        seen.probes.difference_update(read)
        return bool(written or read), bool(written)

    def _claim_private(self, seen: Sightings, states: PackageStates) -> tuple[set[str], set[str]]:
        """A step that acts on the outside may not be replayed, so what it adds stays an outside file."""

        def is_known(entry: str) -> bool:
            return states.wanted(_package(entry)) is not None

        acts = not seen.effects.isdisjoint(("network", "process"))
        entries = {path: entry for path in seen.outside if (entry := self._entry_of(path))}
        left = {entry for path, entry in entries.items() if seen.outside[path] or os.path.lexists(path)}
        changed = {entry for entry in left if not acts or is_known(entry)}
        passing = set(entries.values()) - left
        read = {
            probe: entry
            for probe in seen.probes
            if (entry := self._entry_of(probe.removeprefix("outside:"))) and entry not in passing
        }
        for path in [path for path, entry in entries.items() if entry in changed]:
            del seen.outside[path]
        seen.probes -= {probe for probe, entry in read.items() if entry in changed or is_known(entry)}
        self._entries |= changed
        return set(map(_package, {*read.values(), *(changed - seen.replaced)})), set(map(_package, changed))

    def _entry_of(self, path: str) -> str | None:
        folder = max((one for one in self._private if path.startswith(one) and path != one), key=len, default=None)
        entry = folder and folder + path[len(folder) :].partition(os.sep)[0]
        return None if entry in self._mounted else entry
