"""Watches imports.

Importing a library cannot be undone, and what it does meanwhile is its own housekeeping. A local module is part of
the session: it runs from its source under the watcher's eyes, and is in `sys.modules` only while a step that can
reach it runs.
"""

from __future__ import annotations

import _frozen_importlib
import builtins
import os
import sys
from functools import wraps
from importlib.machinery import FileFinder, SourceFileLoader

from ..code_facts import Uses, facts_of
from ..support import Detour, LastingObjects, top_level, with_parents
from ..values import library
from .lookups import lookups

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ..state.patches import Patches
    from ..state.settings import Setting
    from .libraries import Libraries
    from .watcher import Watcher

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))


class Imports:
    def __init__(self, watcher: Watcher, patches: Patches, settings: list[Setting], libraries: Libraries) -> None:
        self._libraries = libraries
        self._watcher = watcher
        self._patches = patches
        self._settings = settings
        #: The values of the `module:` locations.
        self.local: dict[str, Any] = {}
        #: Submodules that are here only because a step asked for them by name.
        self.asked_for: set[str] = set()
        #: To call once a library module has been imported.
        self.after: dict[str, Callable[[Any], None]] = {}
        #: In the step that runs: the code of the local modules that it ran, and the modules that it caused to load.
        self.ran = Uses()
        self.ran_imports: set[str] = set()
        self.loaded: set[str] = set()
        self.out_of_reach: set[str] = set()
        #: A library that is half imported. Native code often cannot be imported a second time.
        self.cut_short: str | None = None
        self._came_along: set[str] = set()
        self._stack: list[str] = []
        self._before: list[Any] = []
        self._lasting = LastingObjects()
        self._unread: Any = None
        self._by_session = False
        self._in_view: Callable[[str], bool] = lambda name: False
        self._lent: dict[str, Any] = {}
        self._modules: dict[str, Any] | None = None

    def install(self) -> None:
        load, execute = _frozen_importlib._find_and_load, SourceFileLoader.exec_module  # type: ignore[attr-defined]
        cached_code, run_spec = SourceFileLoader.get_code, _frozen_importlib._load_unlocked  # type: ignore[attr-defined]
        builtin_import, note = builtins.__import__, self._libraries.graph.note

        def import_statement(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            if not level and type(name) is str:
                note(name, globals.get("__name__") if type(globals) is dict else None)
            return builtin_import(name, globals, locals, fromlist, level)

        def find_and_load(name: str, *rest: Any) -> Any:
            if name not in sys.modules:
                return self._load(load, name, rest)
            note(name)
            return load(name, *rest)

        def load_unlocked(spec: Any) -> Any:
            origin = str(spec.origin)
            if not self._stack or (origin.endswith(".py") and not library.is_library_path(origin)):
                return run_spec(spec)
            self._libraries.before_load(spec.name, by_session=self._by_session)
            module = run_spec(spec)
            self._libraries.after_load(spec.name)
            return module

        def exec_module(loader: Any, module: Any) -> None:
            if library.is_library_path(loader.path):
                execute(loader, module)
            else:
                self._run_local(loader, module)

        def get_code(loader: Any, name: str) -> Any:
            return cached_code(loader, name) if library.is_library_path(loader.path) else self._local_code(loader)

        # Warnings, and the trimming of tracebacks, pass over the import system's frames by their file's name.
        own = (Imports._load, Imports._run_local, Imports._local_code)
        for function in (import_statement, find_and_load, load_unlocked, exec_module, get_code, *own):
            function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
        builtins.__import__ = wraps(builtin_import)(import_statement)
        _frozen_importlib._load_unlocked = load_unlocked  # type: ignore[attr-defined]
        _frozen_importlib._find_and_load = find_and_load  # type: ignore[attr-defined]
        SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]
        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]

    def enter(self, reached: Iterable[str], in_view: Callable[[str], bool], touches_table: bool) -> None:
        self.ran, self.ran_imports, self.loaded, self.out_of_reach = Uses(), set(), set(), set()
        self._in_view = in_view
        self._lent = {name: sys.modules.get(name) for name in reached if name in self.local}
        sys.modules.update((name, self.local[name]) for name in self._lent)
        self._modules = dict(sys.modules) if touches_table else None
        # A finder lists its folder again only when the folder's time changes, which a quick write may not do.
        for folder, finder in list(sys.path_importer_cache.items()):
            if not library.is_library_path(folder + os.sep):
                if isinstance(finder, FileFinder):
                    finder.invalidate_caches()
                elif finder is None:
                    del sys.path_importer_cache[folder]
                elif hasattr(finder, "archive"):
                    del sys.path_importer_cache[folder]
                    sys.modules["zipimport"]._zip_directory_cache.pop(finder.archive, None)

    def leave(self) -> list[str]:
        """Takes the local modules out of `sys.modules` again, and returns the names that may have changed."""
        self._in_view = lambda name: False
        displaced = dict(self._lent)
        for name in self.loaded:
            if name in sys.modules and not any(map(library.library_module, (name, top_level(name)))):
                displaced.setdefault(name, None)
        before = self._modules
        libraries = {top_level(name) for name in self.loaded if library.library_module(name)}
        for name in sys.modules.keys() | before.keys() if before is not None else ():
            now, old = sys.modules.get(name), (before or {}).get(name)
            # Libraries enter aliases and stand-ins of their own, under their own names.
            by_library = old is None and (library.is_library_module(now) or top_level(name) in libraries)
            if now is not old and name != "__main__" and not by_library:
                displaced.setdefault(name, old)
        for name, old in displaced.items():
            self.local.pop(name, None)
            if name in sys.modules:
                self.local[name] = sys.modules.pop(name)
            if old is not None:
                sys.modules[name] = old
        return sorted(displaced)

    def look_for(self, name: str) -> None:
        """Reads the places where a file would become the module, or has."""
        parent, _, last = name.rpartition(".")
        folders = getattr(sys.modules.get(parent), "__path__", ()) if parent else sys.path
        for folder in [one for one in folders if isinstance(one, str) and not library.is_library_path(one + os.sep)]:
            archive = getattr(sys.path_importer_cache.get(folder), "archive", None)
            if archive and (where := self._watcher.locate(archive)):
                self._watcher.read_path(where, "file")
            for file in (f"{last}.py", last, os.path.join(last, "__init__.py")):
                where = self._watcher.locate(os.path.join(folder, file))
                if where and ".zip" not in folder:
                    self._watcher.read_path(where, "stat")

    def _load(self, load: Callable[..., Any], name: str, rest: tuple[Any, ...]) -> Any:
        watcher = self._watcher
        if watcher.seen is not None and self._in_view(name) and name not in self._lent:
            self.out_of_reach.add(name)
            raise Detour
        by_session = not watcher.quiet
        if not all(outer.startswith(f"{name}.") for outer in self._stack):
            self._came_along.add(name)
        asked_by_session = by_session and watcher.seen is not None and self._is_for_session()
        if by_session:
            self._by_session = asked_by_session
        # Between steps, a library is imported as a step did that had set none of the variables which it reads.
        set_aside = self._libraries.environment.set_aside() if by_session and watcher.seen is None else {}
        self._stop_watching()
        self._stack.append(name)
        self._libraries.graph.enter(name)
        try:
            module = load(name, *rest)
        except (KeyboardInterrupt, MemoryError):
            if any(library.library_module(one) for one in self.loaded if top_level(one) == top_level(name)):
                self.cut_short = name
            raise
        finally:
            self._stack.pop()
            self._libraries.graph.leave()
            self._watch_again()
            self._libraries.environment.take_back(set_aside)
            self.loaded.add(name)
            if asked_by_session:
                self.ran.imports.add(name)
                self.look_for(name)
        if name not in self._came_along:
            self.asked_for.add(name)
        if name in self.after:
            self.after.pop(name)(module)
        if by_session and watcher.seen is not None:
            for loaded in with_parents([name]):
                self._patches.watch_module(sys.modules.get(loaded))
        return module

    @staticmethod
    def _is_for_session() -> bool:
        """Whether the session's code asked, and not a library that imports lazily."""
        frame: Any = sys._getframe(1)
        while frame and str(frame.f_globals.get("__name__")).startswith(
            ("importlib", "_frozen_importlib", "stepgraph_")
        ):
            frame = frame.f_back
        return frame is not None and library.library_module(frame.f_globals.get("__name__")) is None

    def _run_local(self, loader: Any, module: Any) -> None:
        quiet = self._watcher.quiet
        for _ in range(quiet):
            self._watch_again()
        try:
            exec(self._local_code(loader), vars(module))
        finally:
            for _ in range(quiet):
                self._stop_watching()

    def _local_code(self, loader: Any) -> Any:
        """From the source, since cached bytecode is trusted by the file's size and its time to the second."""
        code = loader.source_to_code(loader.get_data(loader.path), loader.path)
        uses = facts_of(code)
        self.ran.add(uses, with_globals=False)
        self.ran_imports |= uses.own_imports
        if self._watcher.seen is not None:
            self._patches.widen(uses.mentions, uses.stored)
            imported = {top_level(name) for name in uses.imports if library.library_module(top_level(name))}
            self._watcher.quietly(self._libraries.state.widen, imported)
            for name in with_parents(uses.imports):
                self._patches.watch_module(sys.modules.get(name))
        return code

    def _stop_watching(self) -> None:
        """What a library does while it is imported is where its state starts from."""
        self._watcher.quiet += 1
        if self._watcher.quiet == 1:
            self._unread = lookups.suspend()
            self._before = [setting.read() for setting in self._settings]
            self._lasting.__enter__()

    def _watch_again(self) -> None:
        if self._watcher.quiet == 1:
            self._lasting.__exit__()
            for setting, before in zip(self._settings, self._before, strict=False):
                setting.fold(before)
            self._libraries.state.resume()
            lookups.resume(self._unread)
        self._watcher.quiet -= 1
