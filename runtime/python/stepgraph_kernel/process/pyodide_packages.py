"""Packages that the host downloads for Pyodide."""

from __future__ import annotations

import dis
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType

from .frames import from_json, to_json

ADVICE = "To use the packages of a Python installation, run on CPython (--python, or the option `python`)."
_MACHINERY = ("importlib", "_frozen_importlib", "stepgraph_")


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
        """Serves the imports that no step's source shows, such as those of libraries and of the workspace."""
        if path is not None or name in sys.stdlib_module_names:
            return None
        stack = list(_stack(sys._getframe(1)))
        callers = [frame for frame in stack if not _module_of(frame).startswith(_MACHINERY)]
        user = next((at for at, frame in enumerate(callers) if not _is_library(frame)), None)
        if user is None:
            return None
        only_asking = any(_module_of(frame) == "importlib.util" for frame in stack[: stack.index(callers[0])])
        # Libraries probe for many optional packages, and must not download them all.
        if user > 0 and (only_asking or _is_probe(callers[:user])):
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


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_library(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(("/lib/python", "<frozen"))


def _is_probe(frames: list[FrameType]) -> bool:
    """Whether a library tries the import while it is itself being loaded, and is ready for it to fail.

    An import in a function that the user called is needed, even inside `try`: libraries catch it to reword the error.
    """
    return any(frame.f_code.co_name == "<module>" for frame in frames) and any(map(_is_in_try, frames))


def _is_in_try(frame: FrameType) -> bool:
    handlers = getattr(dis.Bytecode(frame.f_code), "exception_entries", ())
    return any(handler.start <= frame.f_lasti < handler.end for handler in handlers)
