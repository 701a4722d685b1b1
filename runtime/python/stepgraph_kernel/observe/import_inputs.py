"""What a library reads as it is imported: environment variables, and files such as a configuration in the workspace.

The step that first imports it reads those. They are told to the library's users through the package's location.
"""

from __future__ import annotations

import builtins
import os
import sys

from ..packages import in_stdlib, packages
from ..support import is_kernel_module, top_level
from ..values.walk import Place
from .callers import callers, is_system_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..state.places import Environment
    from .import_graph import ImportGraph
    from .world import World

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

#: The modules whose code lies between a library and `os.environ`.
_MAPPING = ("os", "_collections_abc", "collections.abc")
#: What libraries keep for themselves outside the workspace comes and goes, and is no setting.
_SETTINGS_ENDINGS = ("rc", ".ini", ".cfg", ".conf", ".toml", ".yaml", ".yml", ".mplstyle", ".env")


class ImportInputs:
    def __init__(self, graph: ImportGraph, environment: Environment, world: World) -> None:
        self._graph = graph
        self._environment = environment
        self._world = world
        self._busy = False
        #: The variables that are still to come, if a library is going through all of them.
        self._listed: list[str] = []

    def on_variable(self, name: str) -> None:
        """What the standard library reads on a library's behalf, such as `HOME` or `TMPDIR`, only finds places."""
        if self._busy or not self._graph.loading_library:
            return
        # A library that copies them all is taken to use only those that it then asks for.
        if name == "*" or name == next(iter(self._listed), None):
            self._listed = self._environment.names() if name == "*" else self._listed[1:]
            return
        self._listed = []
        frame: Any = sys._getframe(1)
        while frame and ((module := str(frame.f_globals.get("__name__"))) in _MAPPING or is_kernel_module(module)):
            frame = frame.f_back
        if frame and not in_stdlib(top_level(module)):
            self._note(f"env:{name}")

    def on_path(self, path: Any) -> None:
        if self._busy or not self._graph.loading_library or not isinstance(path, str | os.PathLike):
            return
        text = os.fspath(path)
        if not isinstance(text, str) or text.endswith((".py", ".pyc")) or text[:1] == "<":
            return
        text = os.path.abspath(text)
        inside = text.startswith(os.path.join(Place.workspace, ""))
        # `inspect` looks at the file of every module, the main one too.
        if text == Place.document or not (inside or text.endswith(_SETTINGS_ENDINGS)) or is_system_path(text):
            return
        # Looking for the metadata of packages goes through the current folder too.
        if not any(name.startswith(("importlib.metadata", "importlib_metadata", "zipimport")) for name in callers()):
            self._note(f"file:{os.path.relpath(text, Place.workspace)}" if inside else f"outside:{text}")

    def on_package(self, package: str) -> None:
        """Native code reads the environment unseen, so an adapter says which variables."""
        for adapter in packages.of([package]):
            for prefix in adapter.environment:
                self._note(f"env:{prefix}*")

    def _note(self, location: str) -> None:
        self._graph.note_input(location, self.look(location))

    def look(self, location: str) -> str | None:
        """What is there now. A variable that a step has set is told from an inherited one."""
        kind, _, subject = location.partition(":")
        self._busy = True
        try:
            if kind == "env":
                return self._environment.describe(subject)
            found = self._world.fingerprint(f"outside:{os.path.join(Place.workspace, subject)}")
            return None if found == "absent" else found
        finally:
            self._busy = False
