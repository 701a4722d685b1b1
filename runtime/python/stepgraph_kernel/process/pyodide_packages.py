"""Packages that the host downloads for Pyodide."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType

from .frames import from_json, to_json

ADVICE = "To use the packages of a Python installation, run on CPython (--python, or the option `python`)."


class PackageFinder:
    """The last on `sys.meta_path`, so that a module of the workspace shadows a package."""

    def __init__(self, install: Callable[[str], str]) -> None:
        self._install = install
        self._failures: dict[str, str] = {}
        self._settled: set[str] = set()

    def ensure(self, import_names: Iterable[str]) -> None:
        """A name that failed is tried again."""
        names = {name.partition(".")[0] for name in import_names} - self._settled - sys.stdlib_module_names
        wanted = [name for name in sorted(names) if name not in sys.modules and not _is_on_path(name)]
        if not wanted:
            return
        failures = from_json(self._install(to_json(wanted)))
        self._failures.update(failures)
        for name in set(wanted) - failures.keys():
            self._settled.add(name)
            self._failures.pop(name, None)
        invalidate_caches()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Serves the imports that no step's source shows, such as those in the workspace's modules."""
        if path is not None or name in sys.stdlib_module_names:
            return None
        by_user, only_asking = _importer(sys._getframe(1))
        # Libraries probe for many optional packages, and must not download them all.
        if not by_user:
            return None
        if name not in self._failures:
            self.ensure([name])
        spec = PathFinder.find_spec(name)
        if spec or only_asking or sys.meta_path[-1] is not self:
            return spec
        why = "Pyodide has no such package"
        if name in self._failures:
            why = f"Its Pyodide package could not be loaded ({self._failures[name]})"
        raise ModuleNotFoundError(f"No module named {name!r}. {why}. {ADVICE}", name=name)


def _is_on_path(name: str) -> bool:
    """A bare folder does not count: a package of its name would be found first."""
    spec = PathFinder.find_spec(name)
    return spec is not None and spec.origin is not None


def _importer(frame: FrameType | None) -> tuple[bool, bool]:
    """Whether the user's code is importing, and whether through `importlib.util.find_spec`."""
    only_asking = False
    while frame:
        module = str(frame.f_globals.get("__name__"))
        only_asking |= module == "importlib.util"
        if not module.startswith(("importlib", "_frozen_importlib", "stepgraph_")):
            return not frame.f_code.co_filename.startswith(("/lib/python", "<frozen")), only_asking
        frame = frame.f_back
    return False, only_asking
