"""The parts of a configured kernel, which live as long as its process."""

from __future__ import annotations

import builtins
import os
import sys

from .adapters import loading
from .observe import distributions
from .observe.imports import Imports
from .observe.libraries import Libraries
from .observe.scratch import Scratch
from .observe.watcher import Watcher
from .observe.world import World
from .packages import in_stdlib, packages
from .state.counters import COUNTERS, Counters
from .state.live import Live
from .state.package_states import PackageStates
from .state.patches import BUILTINS, PATCHES, Patches
from .state.places import Environment, InDictionary, fresh_main, subject_of
from .state.settings import all_settings
from .step.evaluator import Evaluator
from .support import digest, top_level, with_parents
from .values import library
from .values.anchors import anchors
from .values.convert import UnconvertibleError, from_wire, to_python_wire, to_wire
from .values.walk import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from .process.channel import Channel
    from .values.saving import Saved

    #: Takes a blob's hash and its content.
    SendBlob = Callable[[str, Any], None]


class Magics:
    """`__magic__`, which a notebook's magics call. Few steps do, so the module is imported on first use."""

    def __init__(self, evaluator: Evaluator) -> None:
        if evaluator.program_end:
            self.end_program = evaluator.program_end.end

    def __getattr__(self, name: str) -> Any:
        from .step import magics

        return getattr(magics, name)


class Interpreter:
    def __init__(self, channel: Channel, configuration: dict[str, Any]) -> None:
        self.channel = channel
        self.document: dict[str, Any] | None = configuration.get("document")
        self.saved_value_bytes: int = configuration["savedValueBytes"]
        self.nesting: int = configuration["nesting"]
        packages.stateless = set(configuration["stateless"])
        loading.load_builtin()
        own = [(loading.load_file(one["path"], one["source"]), one) for one in configuration.get("adapters", ())]
        Place.workspace = configuration["workspace"]
        Place.document = os.path.realpath(self.document["path"]) if self.document else ""
        Place.flushes_files = self.document is not None
        self.space = fresh_main()
        if self.document:
            os.chdir(self.document.get("cwd", "."))
            self.space["__file__"] = self.document["path"]
            sys.argv[:] = [os.path.relpath(self.document["path"])]
            folder = os.path.dirname(self.document["path"])
            sys.path[:0] = [] if folder == os.getcwd() else [folder]
        #: The globals of a module that no step has bound.
        self.preset = dict(self.space)

        #: Why a step cannot be executed in this process, and gets another.
        self.outdated: str | None = None
        self.environment = Environment()
        self.world = World(self.environment.inherited)
        self.world.adapters = {adapter.package: digest(file["source"]) for adapter, file in own}
        self.libraries = Libraries(self.environment, self.world)
        self.watcher = Watcher(channel, self.environment.rebase, self.libraries.inputs)
        self.patches = Patches()
        self.counters = Counters()
        self.scratch = Scratch(configuration.get("confined", False))
        self.evaluator = Evaluator(channel, self.document, self.preset, self.is_library, self.libraries.unnoticed)
        self.world.runtime["shell"] = "IPython" if self.evaluator.uses_ipython else "Python"
        self.settings = all_settings(self.environment) | self.evaluator.settings
        self.imports = Imports(self.watcher, self.patches, list(self.settings.values()), self.libraries)
        self.live = Live(
            {
                **{"name": InDictionary(self.space), "def": anchors, "env": self.environment},
                **{"module": InDictionary(self.imports.local)},
                **{PATCHES: self.patches, BUILTINS: self.patches, COUNTERS: self.counters, **self.settings},
            }
        )
        self.package_states = PackageStates(self.live)
        self.asked_for_by_steps: set[str] = set()
        self._versions: dict[str, str] = {}

        self._preloaded = {*sys.modules, *sys.builtin_module_names, "traceback", "ctypes"}
        self.watcher.install()
        self.imports.install()
        self.libraries.install()
        self.evaluator.install(self._after_import)
        for name in distributions.MODULES:
            self._after_import(name, lambda module: distributions.hide_search(module, self.watcher.quietly))
        library.index_interpreter(self.space)
        convert = to_python_wire if configuration.get("pythonArguments") else to_wire
        functions = {name: self._host_function(name, convert) for name in configuration["functions"]}
        vars(builtins).update(functions, display=self.evaluator.displays.display, __magic__=Magics(self.evaluator))
        for name in (*functions, "display", "__magic__"):
            library.global_reference(vars(builtins)[name], "builtins", name)
        # Libraries installed without bytecode would be compiled at every start. Local modules never use it.
        sys.dont_write_bytecode = sys.platform == "emscripten"

    def send_saved(self, saved: Saved, send_blob: SendBlob) -> None:
        """Passes on the blobs that the host lacks."""
        hashes, channel = saved.hashes, self.channel
        lacking = set(channel.call({"kind": "lacks", "hashes": hashes}) if saved.size > 1 << 16 else hashes)
        for hashed, content in zip(hashes, saved.contents, strict=True):
            if hashed in lacking:
                lacking.remove(hashed)
                send_blob(hashed, content())

    def send_blob(self, hashed: str, content: Any) -> None:
        self.channel.notify({"kind": "blob", "hash": hashed}, [content])

    def is_library(self, name: str) -> bool:
        """Whether a top-level import would give a library, as far as can be told without doing it."""
        if name in sys.modules:
            return library.is_library_module(sys.modules[name])
        if in_stdlib(name):
            return True
        try:
            spec = sys.modules["_frozen_importlib"]._find_spec(name, None)
        except Exception:
            return False
        places = [spec.origin] if spec and spec.origin else list(spec.submodule_search_locations or ()) if spec else []
        return bool(places) and all(library.is_library_path(one) or one.endswith((".so", ".pyd")) for one in places)

    def is_shadowed(self, name: str) -> bool:
        """Whether a library that steps have imported would now be found in the current folder."""
        return name in sys.modules and name not in self._preloaded and os.path.isfile(f"{name}.py")

    def installed(self, package: str) -> str:
        """The package's fingerprint, as it was when it was imported."""
        file = getattr(sys.modules.get(package), "__file__", None)
        if isinstance(file, str):
            self.world.add_site(os.path.dirname(os.path.dirname(file)))
        version = self.world.fingerprint(f"installed:{package}")
        return self._versions.setdefault(package, version) if package in sys.modules else version

    def was_upgraded(self, package: str) -> bool:
        return package in self._versions and self._versions[package] != self.world.fingerprint(f"installed:{package}")

    def repeat_imports(self, reached: set[str], everything: bool) -> bool:
        """Imports what earlier steps did: a submodule, or a library that adds to another, may be used unnamed.

        False if there was nothing to import.
        """
        names = [name for name in map(subject_of, self.live.of_kind("import")) if name not in sys.modules]
        names = [name for name in names if everything or top_level(name) in reached]
        self.channel.ensure_packages({top_level(name) for name in names})
        for name in names:
            try:
                __import__(name)
            except Exception:
                continue
            self.note_imports([name])
        return any(name in sys.modules for name in names)

    def note_imports(self, names: Iterable[str]) -> None:
        for name in with_parents(names):
            if module := library.library_module(name):
                library.index(module, name)
                self.asked_for_by_steps.update({name} & self.imports.asked_for)

    def _after_import(self, name: str, then: Callable[[Any], None]) -> None:
        if name in sys.modules:
            then(sys.modules[name])
        else:
            self.imports.after[name] = then

    def _host_function(self, name: str, convert: Callable[[Any, int], Any]) -> Callable[..., Any]:
        def function(*args: Any, **named: Any) -> Any:
            try:
                arguments = [convert(value, self.nesting) for value in args]
                keywords = {key: convert(value, self.nesting) for key, value in named.items()}
            except UnconvertibleError as error:
                raise TypeError(f"{name}() cannot be given this argument: {error}") from None
            answer = self.channel.call({"kind": "function", "name": name, "args": arguments, "named": keywords})
            if "error" in answer:
                raise RuntimeError(answer["error"])
            return from_wire(answer["value"])

        function.__name__ = function.__qualname__ = name
        function.__module__ = "builtins"
        return function
