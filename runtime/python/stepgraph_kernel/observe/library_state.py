"""Sees a step change what a library keeps for itself, by comparing the library's modules before and after.

What a library does while it is imported is left out, so the comparison pauses around each import.
"""

from __future__ import annotations

import builtins
import sys
import warnings
from collections import defaultdict
from types import FunctionType, ModuleType

from ..packages import in_stdlib, packages, public_name
from ..support import ABSENT, LastingObjects, ident, is_kernel_module, top_level
from ..values import library
from . import native_data
from .containers import NAMES, OBJECT, PROBE, Containers, is_constant, key_of, same_items
from .first_use import filling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from .containers import Node
    from .import_graph import ImportGraph

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

#: The interpreter fills these in on first use.
_BOOKKEEPING = {"__slotnames__", "__warningregistry__", "__annotations__", "__annotations_cache__", "__annotate_func__"}
#: A package may load hundreds of modules on demand. Past this many in a step, what they do counts as the step's.
_MOST_PAUSES = 12
_NATIVE_DATA = "the data of its native code"


class Observation:
    """Of one step."""

    def __init__(self) -> None:
        #: For each package that it changed, the first thing that changed.
        self.changed: dict[str, str] = {}
        #: For a trusted package whose changes may all be fillings on first use: the functions that could make them.
        self.fillers: dict[str, set[str]] = {}
        #: Those with a filling that could as well be the work of a setter.
        self.doubtful: set[str] = set()
        #: For each untrusted package that it used and that keeps something which cannot be seen into: what that is.
        self.blind: dict[str, str] = {}
        #: The untrusted packages that it used and that have native code, each with whether that code's data changed.
        self.native: dict[str, bool] = {}
        #: For each package, a setter that it called or a native property that it assigned to.
        self.setters: dict[str, str] = {}
        #: For each package, a function of which it drew from a hidden generator.
        self.drawn: dict[str, str] = {}
        #: The packages that it used beside those that it was known to reach.
        self.used: set[str] = set()
        #: The nodes of the import graph that it loaded, and how long that took.
        self.loaded: set[str] = set()
        self.import_seconds = 0.0


class LibraryState:
    def __init__(self, graph: ImportGraph) -> None:
        self._graph = graph
        self._watched: dict[str, Containers] = {}
        self._modules: set[str] = set()
        self._last_searched: object = None
        self._native_files: dict[str, list[str]] = {}
        #: The packages that the running step reaches itself. None between steps, and if it need not be observed.
        self._direct: set[str] | None = None
        self._paused: list[Containers] | None = None
        self._compares = False
        self._imports_on_demand = 0
        #: What was there before the step, wherever a comparison has found a difference.
        self._before: dict[tuple[Node, Any], tuple[Containers, Any]] = {}
        #: By address, the objects that a library holds and that a variable may hold too, each with its package.
        self._shared: dict[int, tuple[str, Node]] = {}

    def index(self, direct: Iterable[str]) -> None:
        """Brings the copies of the libraries' state up to date, so that `begin` has little left to do."""
        self.begin(direct)
        self._direct = None

    def begin(self, direct: Iterable[str]) -> None:
        self._direct, self._before, self._paused, self._imports_on_demand = set(direct), {}, None, 0
        self._watch_new_modules()
        for containers in self._scope():
            self._differences(containers)

    def widen(self, more: set[str]) -> None:
        """A local module is about to run, and imports these packages."""
        if self._direct is None:
            return self.begin(more)
        known = self._scope()
        self._direct |= more
        self._watch_new_modules()
        for containers in [one for one in self._scope() if one not in known]:
            self._differences(containers)

    def reach(self, package: str) -> None:
        """The step's own code imports it."""
        if self._direct is not None:
            self._direct.add(package)

    def pause(self, module: str, *, by_session: bool) -> None:
        """A library's module is about to run. One that its own package loads on demand is taken to touch no other."""
        if self._direct is None:
            return
        package = packages.owner(top_level(module))
        if self._paused is None:
            on_demand = "." in module and not by_session
            self._imports_on_demand += on_demand
            if on_demand and self._imports_on_demand > _MOST_PAUSES:
                self._paused, self._compares = [], False
                return
            self._paused, self._compares = (
                [one for one in self._scope() if not on_demand or in_stdlib(one.package)],
                True,
            )
            self._compare(self._paused)
        if self._compares and package in self._watched and self._watched[package] not in self._paused:
            self._paused.append(self._watched[package])
            self._compare(self._paused[-1:])

    def resume(self) -> None:
        paused, self._paused = self._paused, None
        if paused is not None:
            for containers in paused:
                self._differences(containers)
            self._watch_new_modules()

    def end(self) -> Observation:
        found = Observation()
        if self._direct is None:
            return found
        self.resume()
        untrusted = self._untrusted()
        found.blind = {one: "its state" for one in untrusted if one not in self._watched and one in sys.modules}
        self._compare(self._scope())
        found.native = dict.fromkeys(untrusted & self._native_files.keys(), False)
        # What follows may import a module, which must not start another comparison.
        before, self._direct, self._before = self._before, None, {}
        for (node, key), (containers, old) in before.items():
            if not node.alive or not _is_change(containers, node, key, old):
                continue
            if node.name == _NATIVE_DATA:
                found.native[containers.package] = True
                continue
            name = f"{node.path()}.{key}" if node.role == NAMES else node.path()
            is_first = containers.package not in found.changed
            found.changed.setdefault(containers.package, name)
            if containers.caches is not None and (is_first or containers.package in found.fillers):
                known = found.fillers.pop(containers.package, set())
                if filled := filling(node, key, old, _item(node, key)):
                    found.fillers[containers.package] = known | filled.setters
                    found.doubtful.update([containers.package] * filled.doubtful)
            self._share_below(node, containers.package)
        for package in untrusted & self._watched.keys():
            if spot := self._watched[package].blind_spot:
                found.blind[package] = spot
        return found

    def holder_of(self, members: dict[int, int]) -> str | None:
        """A package that holds one of a value's objects."""
        found = [self._shared[address] for address in members.keys() & self._shared.keys()]
        return min((package for package, node in found if node.alive), default=None)

    def _untrusted(self) -> set[str]:
        """What a trusted package does with its own dependencies is covered by its adapter."""
        found = list(packages.cautious(self._direct or ()))
        later = packages.cautious(self._graph.used - self._graph.for_adapted) if found else set()
        found += later.difference(found)
        for package in found:
            found += packages.cautious(self._graph.imported_by(package)).difference(found)
        return {package for package in found if library.library_module(package)}

    def _scope(self) -> list[Containers]:
        used = self._graph.closure({*(self._direct or ()), *self._graph.used}, everything=True)
        owners = set(map(packages.owner, used))
        return [one for package, one in self._watched.items() if package in owners or in_stdlib(package)]

    def _compare(self, scope: list[Containers]) -> None:
        for containers in scope:
            for node, key, old in self._differences(containers):
                self._before.setdefault((node, key), (containers, old))

    def _differences(self, containers: Containers) -> list[Any]:
        try:
            return containers.differences()
        except Exception as error:
            self._give_up(containers, error)
            return []

    def _give_up(self, containers: Containers, error: Exception) -> None:
        packages.give_up(containers.package, error)
        containers.blind_spot = "its state"

    def _watch_new_modules(self) -> None:
        untrusted = self._untrusted()
        beyond_stdlib = not all(map(in_stdlib, self._direct or ()))
        circumstances = (len(sys.modules), self._graph.load_count, untrusted, beyond_stdlib)
        if circumstances == self._last_searched:
            return
        self._last_searched = circumstances
        grown: dict[str, Containers] = {}
        # In the order in which they finished loading, so that an object goes to the package that made it.
        for name in [name for name in list(sys.modules) if name not in self._modules]:
            package, module = packages.owner(top_level(name)), sys.modules.get(name)
            if package in packages.stateless or is_kernel_module(package) or name == "__main__":
                self._modules.add(name)
            elif in_stdlib(package) or (beyond_stdlib and (package in packages.adapters or package in untrusted)):
                self._modules.add(name)
                if library.is_library_module(module):
                    containers = self._add_module(public_name(package), name, module)
                    grown.pop(containers.package, None)
                    grown[containers.package] = containers
        with LastingObjects():
            for containers in sorted(grown.values(), key=lambda one: not in_stdlib(one.package)):
                self._grow(containers)

    def _grow(self, containers: Containers) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                containers.grow()
            except Exception as error:
                self._give_up(containers, error)

    def _add_module(self, package: str, name: str, module: Any) -> Containers:
        adapter = packages.adapters.get(package)
        if package not in self._watched:
            caches: set[str] | None = set() if in_stdlib(package) else None
            if adapter:
                caches = {*adapter.caches, *(name for one in adapter.settings.values() for name in one.attributes)}
            self._watched[package] = Containers(package, caches)
            if caches is None:
                self._watched[package].on_node = lambda node: self._share(node, package)
        containers = self._watched[package]
        containers.add_module(name, module)
        file = vars(module).get("__file__")
        try:
            if adapter and adapter.native_state and name == package:
                containers.add_probe(f"the native state of {package}", adapter.native_state, module)
        except Exception as error:
            self._give_up(containers, error)
        if containers.caches is None and isinstance(file, str) and not file.endswith((".py", ".pyc")):
            self._native_files.setdefault(package, []).append(file)
            containers.add_probe(_NATIVE_DATA, native_data.digest, file)
        return containers

    def _share(self, node: Node, package: str) -> None:
        if not isinstance(node.holder, ModuleType | type | FunctionType | tuple | frozenset):
            self._shared[ident(node.holder)] = (package, node)

    def _share_below(self, top: Node, package: str) -> None:
        todo = [child for child in top.children if ident(child.holder) not in library.known]
        for node in todo:
            self._share(node, package)
            todo += node.children


def _is_change(containers: Containers, node: Node, key: Any, old: Any) -> bool:
    """Whether the difference is still there, and is more than something filled in on first use."""
    if node.role == PROBE:
        return bool(node.values != old)
    if node.role == OBJECT:
        return not _same_contents(old, node.values) and not _only_memoized(node, old)
    new = _item(node, key)
    # A bare object stands where a value is to be loaded on demand.
    if _is_equal(old, new) or (type(old) is object and old is not ABSENT and containers.caches is not None):
        return False
    # `eval` adds it to the dictionary that it is given.
    if key == "__builtins__" and old is ABSENT:
        return False
    if node.role != NAMES:
        # Reading a `defaultdict` adds an empty entry.
        by_default = type(node.container) is defaultdict and type(new) in (list, set, dict) and not new
        return not (old is ABSENT and (by_default or (_is_memo(node.parent) and is_constant(new))))
    if key in _BOOKKEEPING or (old is ABSENT and type(new).__name__ == "PyCapsule"):
        return False
    if containers.is_cache(key) and (type(new) not in (bool, str) or key in (containers.caches or ())):
        return False
    if type(new) is FunctionType and is_kernel_module(new.__globals__.get("__name__")):
        return False
    if isinstance(new, ModuleType) and (old is ABSENT or old is None or isinstance(old, ModuleType)):
        return False
    if old is ABSENT and isinstance(node.holder, ModuleType):
        return "__getattr__" not in node.container and not hasattr(type(node.holder), "__getattr__")
    # A cached property.
    return old is not ABSENT or not any(_is_lazy(vars(base).get(key)) for base in type(node.holder).__mro__)


def _item(node: Node, key: Any) -> Any:
    if node.role in (OBJECT, PROBE):
        return ABSENT
    if type(key) is str and type(node.container) is dict:
        return node.container.get(key, ABSENT)
    return next((value for other, value in zip(node.keys, node.values, strict=True) if key_of(other) == key), ABSENT)


def _is_lazy(attribute: Any) -> bool:
    return hasattr(type(attribute), "__get__") and not isinstance(attribute, FunctionType | classmethod | staticmethod)


def _is_memo(node: Node | None) -> bool:
    return node is not None and type(node.holder).__name__ == "_lru_cache_wrapper"


def _only_memoized(node: Node, old: list[Any]) -> bool:
    """A function's memory of results that cannot change."""
    known = set(map(ident, old))
    return _is_memo(node) and all(is_constant(value) for value in node.values if ident(value) not in known)


def _same_contents(old: list[Any], new: list[Any]) -> bool:
    return same_items(old, new) or (len(old) == len(new) and all(map(_is_equal, old, new)))


def _is_equal(old: Any, new: Any, depth: int = 4) -> bool:
    """As when a context manager puts back a copy of what was there."""
    kind = type(old)
    if old is new or kind is not type(new):
        return old is new
    if kind in (int, float, str, bytes):
        return bool(old == new)
    if kind not in (dict, list, tuple, set, frozenset) or len(old) != len(new) or not depth:
        return False
    pairs = zip(*([*one, *one.values()] if kind is dict else one for one in (old, new)), strict=True)
    return all(_is_equal(a, b, depth - 1) for a, b in pairs)
