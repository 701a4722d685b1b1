"""Hears the calls of the functions that adapters name, whose work leaves no trace that could be observed."""

from __future__ import annotations

import builtins
import sys
from functools import wraps

from ..packages import packages
from ..support import top_level
from ..values.library import library_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .import_graph import ImportGraph

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))


class Calls:
    def __init__(self, graph: ImportGraph) -> None:
        self._graph = graph
        #: The functions that are still to be wrapped, by the package that they are in.
        self._waiting: dict[str, list[tuple[str, Callable[[str, Any], Any]]]] = {}
        #: In the step that runs: for each package, the first setter and the first drawing function that it called.
        self.setters: dict[str, str] = {}
        self.draws: dict[str, str] = {}
        #: The packages whose entry point it called.
        self.entered: set[str] = set()

    def install(self) -> None:
        for adapter in packages.of(packages.adapters):
            self._waiting[adapter.package] = [
                *((path, self._setter) for path in adapter.setters),
                *((path, self._draw) for path in adapter.draws),
                *((path, self._entry_point) for path in filter(None, [adapter.entry_point])),
            ]
        for package in self._waiting.keys() & sys.modules.keys():
            self.wrap(package)

    def begin(self) -> None:
        self.setters.clear()
        self.draws.clear()
        self.entered.clear()

    def wrap(self, package: str) -> None:
        """One of the package's modules has been imported. A name that this version lacks cannot be called either."""
        waiting = self._waiting.get(package)
        for path, wrapper in list(waiting or ()):
            parent, _, pattern = path.rpartition(".")
            owner = _loaded(parent)
            if owner is None or getattr(getattr(owner, "__spec__", None), "_initializing", False):
                continue
            (waiting or []).remove((path, wrapper))
            names = [one for one in vars(owner) if one.startswith(pattern[:-1])] if pattern[-1] == "*" else [pattern]
            for name in names:
                function = vars(owner).get(name)
                if callable(function) and not isinstance(function, type | staticmethod):
                    wrapped = wraps(function)(wrapper(f"{parent}.{name}", function))
                    # So that it is found, and saved, under the name by which it is now reached.
                    if isinstance(owner, type(sys)):
                        wrapped.__module__, wrapped.__qualname__ = parent, name
                    setattr(owner, name, wrapped)

    def _setter(self, path: str, function: Any) -> Any:
        return self._noting(self.setters, path, function)

    def _draw(self, path: str, function: Any) -> Any:
        return self._noting(self.draws, path, function)

    def _noting(self, found: dict[str, str], path: str, function: Any) -> Any:
        package = top_level(path)

        def noting(*args: Any, **options: Any) -> Any:
            # A trusted library that calls one does so for itself, and a class of the session's is a value.
            caller = sys._getframe(1).f_globals.get("__name__")
            by_trusted = library_module(caller) is not None and packages.is_trusted(top_level(str(caller)))
            own_class = args and isinstance(args[0], type) and library_module(args[0].__module__) is None
            is_method = "." in getattr(function, "__qualname__", "")
            if not (by_trusted or (is_method and own_class) or self._graph.loading_library):
                found.setdefault(package, f"{path}()")
            return function(*args, **options)

        return noting

    def _entry_point(self, path: str, function: Any) -> Any:
        package, entered = top_level(path), self.entered

        def noting(*args: Any) -> Any:
            entered.add(package)
            return function(*args)

        return noting


def _loaded(path: str) -> Any:
    """A module, or a class in one, without importing anything."""
    if path in sys.modules:
        return sys.modules[path]
    module, _, name = path.rpartition(".")
    return vars(sys.modules[module]).get(name) if module in sys.modules else None
