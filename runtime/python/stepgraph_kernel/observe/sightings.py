"""What the watcher has seen of one execution."""

from __future__ import annotations

from os.path import join

from ..values.walk import Place


class Sightings:
    def __init__(self, tainted: set[str]) -> None:
        self.tainted = tainted
        #: Workspace and `env:` locations.
        self.reads: set[str] = set()
        self.probes: set[str] = set()
        #: Paths outside the workspace that it changed, or made and removed, and whether each was there before.
        self.outside: dict[str, bool] = {}
        #: The files that it wrote anew, whatever they held.
        self.replaced: set[str] = set()
        #: What it made through `tempfile`.
        self.temporary: set[str] = set()
        self.variables_set: dict[str, None] = {}
        #: The modules and globals that `pickle` has looked up.
        self.unpickled: set[tuple[str, str]] = set()
        self.effects: set[str] = set()
        #: For each process that it started, the packages through which it did. Empty if the session's code did.
        self.started_by: list[set[str]] = []
        #: Up to when the paths that it read were checked for changes.
        self.ended_ns = 0
        #: Why what it read cannot be relied on.
        self.unrepeatable: str | None = None
        #: Paths outside the workspace that only a library used, for itself.
        self.for_libraries: set[str] = set()
        #: If it may open files unseen: the paths that it names, with their fingerprints before it ran.
        self.named: dict[str, str] | None = None

    def changed_meanwhile(self, path: str) -> None:
        name = path.removeprefix(join(Place.workspace, ""))
        self.unrepeatable = self.unrepeatable or f"the file `{name}` changed while the step ran"
