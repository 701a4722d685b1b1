"""Which libraries import which, and what they read of files and the environment as they load."""

from __future__ import annotations

import builtins
import sys
from time import perf_counter

from ..packages import in_stdlib, packages
from ..support import top_level, with_parents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))


class ImportGraph:
    """Its nodes are the modules that were asked for from outside their package, with all of that package they load."""

    def __init__(self) -> None:
        self._imports: dict[str, set[str]] = {}
        #: The same with their parent packages, as far as that has been worked out.
        self._expanded: dict[str, set[str]] = {}
        #: For each node, the environment variables and paths that it read, as locations, with what it found.
        self._inputs: dict[str, dict[str, str | None]] = {}
        self._loading: list[str] = []
        self._by_package: dict[str, set[str]] = {}
        #: The packages that any code has imported while the step ran, loaded already or not.
        self.used: set[str] = set()
        #: For each of those that an import statement named, the packages that hold the statements.
        self._importers: dict[str, set[str]] = {}
        #: The nodes that the step loaded.
        self.loaded: set[str] = set()
        #: How long that took.
        self.seconds = 0.0
        self._since = 0.0
        #: Of all modules, in this process.
        self.load_count = 0
        #: The nodes that are no local modules.
        self._libraries: set[str] = set()
        self._closures: dict[tuple[frozenset[str], bool, int], set[str]] = {}

    def begin(self) -> None:
        self.used, self._importers, self.loaded, self.seconds = set(), {}, set(), 0.0

    @property
    def for_adapted(self) -> set[str]:
        """Those of `used` that only packages with an adapter have imported."""
        return {one for one, importers in self._importers.items() if importers <= packages.adapters.keys()}

    def note(self, name: str, importer: object = None) -> None:
        node = self._loading[-1] if self._loading else None
        if node in self._libraries:
            if name not in self._imports[node]:
                self._closures.clear()
                self._expanded.pop(node, None)
                self._imports[node].add(name)
                self._by_package[top_level(node)].add(top_level(name))
        else:
            self.used.add(top_level(name))
            if type(importer) is str:
                self._importers.setdefault(top_level(name), set()).add(top_level(importer))

    def enter(self, name: str) -> None:
        self.note(name)
        self.load_count += 1
        self._since = self._since if self._loading else perf_counter()
        is_part = "." in name and bool(self._loading) and top_level(name) == top_level(self._loading[-1])
        node = self._loading[-1] if is_part else name
        self._loading.append(node)
        self._imports.setdefault(node, set())
        self._by_package.setdefault(top_level(node), set())
        self.loaded.add(node)

    def leave(self) -> None:
        self._loading.pop()
        self.seconds += 0 if self._loading else perf_counter() - self._since

    def mark_library(self) -> None:
        self._libraries.add(self._loading[-1])

    @property
    def loading_library(self) -> bool:
        return bool(self._loading) and self._loading[-1] in self._libraries

    @property
    def outermost(self) -> str:
        """The library whose import began the ones under way."""
        return next(node for node in self._loading if node in self._libraries)

    def note_input(self, location: str, found: str | None) -> None:
        self._inputs.setdefault(self._loading[-1], {}).setdefault(location, found)

    def imported_by(self, package: str) -> set[str]:
        return {one for one in self._by_package.get(package, ()) if one in sys.modules}

    def closure(self, direct: Iterable[str], *, everything: bool = False) -> set[str]:
        """These packages, and all that they use.

        A package that one of them has imported only on demand is left out if its adapter can tell each use of it.
        """
        key = (frozenset(direct), everything, len(sys.modules))
        if key not in self._closures:
            self._closures[key] = self._find_closure(set(key[0]), everything)
        return set(self._closures[key])

    def _find_closure(self, found: set[str], everything: bool) -> set[str]:
        todo = list(found)
        for package in todo:
            more = self.imported_by(package) - found
            for other in [] if everything else [one for one in packages.of(more) if one.entry_point]:
                if other.package not in map(top_level, self._imports.get(package, ())):
                    more -= {other.package, *other.includes}
            found |= more
            todo += more
        return found

    def nodes_below(self, modules: Iterable[str]) -> set[str]:
        """Those that importing these modules loads in a new process."""
        found = with_parents(modules) & self._imports.keys()
        todo = list(found)
        for node in todo:
            more = (self._imports.keys() & self._with_parents(node)) - found
            found |= more
            todo += more
        return found

    def _with_parents(self, node: str) -> set[str]:
        if node not in self._expanded:
            self._expanded[node] = with_parents(self._imports[node])
        return self._expanded[node]

    def inputs_of(self, nodes: Iterable[str]) -> dict[str, dict[str, str | None]]:
        return {
            node: self._inputs[node] for node in sorted(self._inputs.keys() & nodes) if not in_stdlib(top_level(node))
        }
