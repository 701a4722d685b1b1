"""Works out, before a step runs, every location that it can reach, and makes those live."""

from __future__ import annotations

import sys

from ..observe import descriptors
from ..observe.imports import with_parents
from ..packages import DRAWS, PROCESS, SETTERS, calls_any, in_stdlib
from ..state.figures import FIGURES
from ..state.live import FINALIZING
from ..state.patches import BUILTINS, PATCHES
from ..state.places import subject_of
from ..state.settings import CORE
from ..support import top_level
from ..values import library
from ..values.anchors import anchors
from ..values.facts import Reachable
from ..values.walk import is_dynamic, looks_into_main

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from ..state.live import Root
    from .source import Source

#: Builtins through which a step can get at files or modules.
_DOORS = {"open", "__import__", "__magic__", "help", "display", "breakpoint", "__builtins__"}
_PLOTTING = {"matplotlib", "pylab", "seaborn", "mpl_toolkits"}
_PLOT_WORDS = ("plot", "hist", "draw", "Display", "dendrogram", "scatter_matrix")
#: Methods that look up the names in an expression among their caller's variables.
_EVALUATORS = {
    "pandas": {"query", "eval"},
    "polars": {"sql", "SQLContext"},
    "patsy": {"dmatrix", "dmatrices"},
    "statsmodels": {"formula", "from_formula", "ols", "glm", "logit", "probit", "mixedlm", "wls", "poisson", "rlm"},
    "pydantic": {"model_rebuild", "TypeAdapter"},
    "sympy": {"var"},
}
_READ_ANNOTATIONS = ("pydantic", "dataclasses", "attr", "attrs")
#: With these, code may seed a generator or ask for its state, which the state afterwards need not show.
SEEDING = {"seed", "setstate", "set_state", "getstate", "get_state", "set_bit_generator", "get_bit_generator"}
GENERATORS = {"state:random": "random", "state:numpy.random": "numpy"}


def words_in(strings: set[str]) -> set[str]:
    spaced = "".join(c if c.isalnum() or c == "_" else " " for c in " ".join(strings))
    return {word for word in spaced.split() if word.isidentifier()}


class Reach(Reachable):
    def __init__(self, interpreter: Interpreter, source: Source, tainted: set[str], also: list[str]) -> None:
        super().__init__()
        self._interpreter = interpreter
        self._live = interpreter.live
        self._source = source
        self._tainted = tainted
        self.reads: set[str] = set()
        #: What is live for the step. Some settings are there only in case it changes them, and are not read.
        self.roots: dict[str, Root] = {}
        self.missing: set[str] = set()
        self.blocked: set[str] = set()
        #: Why this process cannot run the step.
        self.restart: str | None = None
        self._wanted: set[str] = set()
        #: Merely importing a library is taken to leave its state alone. A local module may do anything.
        self._only_imports = source.only_imports

        analysis = source.analysis
        self.add(source.uses, with_globals=False)
        self.globals |= (
            analysis.reads | analysis.call_reads | analysis.deletes | (analysis.call_writes - analysis.sure_writes)
        )
        self.globals |= {
            name for name in analysis.writes if (self._live.token(f"name:{name}") or "").startswith(FINALIZING)
        }
        self.globals.update(["__annotations__"] if source.annotates else [])
        self.packages.update(subject_of(one) for one in also if one.startswith("package:"))
        self._only_imports &= not self.packages
        self.dynamic = analysis.dynamic or is_dynamic(set(), self.mentions) or "name:*" in also
        self.needs |= {CORE, BUILTINS, *(one for one in also if not one.startswith(("package:", "name:*")))}
        self.reads.add(f"package:{PROCESS}")
        self._check_package(PROCESS)
        self._close()

    @property
    def closed(self) -> bool:
        """It can reach no module, no file and no setting."""
        return not (self.packages or self.imports or self.dynamic) and self.mentions.isdisjoint(_DOORS)

    @property
    def libraries(self) -> set[str]:
        """The packages that it reaches, outside the standard library."""
        return {package for package in self.packages if not in_stdlib(package)}

    @property
    def may_be_peeked_at(self) -> bool:
        """A library may look into the step's globals, as `df.query("a > @low")` does."""
        if self.closed or self._only_imports:
            return False
        evaluates = any(not self.mentions.isdisjoint(_EVALUATORS.get(one, ())) for one in self.packages)
        return evaluates or bool(self._interpreter.unknown(self.packages))

    @property
    def uses_descriptors(self) -> bool:
        left_open = f"package:{descriptors.PACKAGE}" in self._live.view
        return left_open and not self.closed and not self.mentions.isdisjoint(descriptors.USES)

    def after_imports(self, unpickled: set[str]) -> Reach:
        """A copy that also has the local modules that the step ran, and the modules that it unpickled from."""
        if self.closed:
            return self
        wider = Reach.__new__(Reach)
        Reachable.__init__(wider)
        wider.absorb(self)
        vars(wider).update(vars(self), reads=set(self.reads), roots=dict(self.roots))
        wider._learn_from_imports(unpickled)
        return wider

    def _learn_from_imports(self, unpickled: set[str]) -> None:
        imports = self._interpreter.imports
        self.add(imports.ran, with_globals=False)
        self.imports |= unpickled
        self.packages |= {
            name for name in with_parents(self.imports) if "." not in name and library.library_module(name)
        }
        self._interpreter.note_imports(self.imports)
        if imports.ran.mentions or unpickled:
            self._only_imports = False
            self.reads.update(
                location for location, read in self._settings_read().items() if read and location != FIGURES
            )
            self.reads.update(f"package:{package}" for package in self.packages)

    def _close(self) -> None:
        while True:
            count = len(self._wanted), len(self.reads), len(self.packages), self.dynamic
            used = set(self.globals)
            self.globals |= self._source.analysis.uses_through(self._through_values)
            for location in [*(f"name:{name}" for name in self.globals), *self.needs]:
                self._want(location)
            if not self.closed:
                self._follow_modules()
                self._follow_settings()
            if self.dynamic:
                self.reads.add("name:*")
                self.blocked.update(location for location in self._tainted if location.startswith("name:"))
                for location in self._live.of_kind("name") + self._live.of_kind("def") * (
                    "__subclasses__" in self.mentions
                ):
                    self._want(location)
            if count == (len(self._wanted), len(self.reads), len(self.packages), self.dynamic) and used == self.globals:
                return

    @property
    def _through_values(self) -> set[str]:
        return {name for root in self.roots.values() for name in root.facts.globals}

    def _want(self, location: str, *, read: bool = True) -> None:
        todo = [location]
        while todo:
            location = todo.pop()
            if read:
                self.reads.add(location)
                self.blocked.update(self._tainted & {location})
            if location in self._wanted or location not in self._live.view:
                continue
            self._wanted.add(location)
            links = self._live.view[location][1]
            root = self._live.activate(location)
            if root is None:
                self.missing.add(location)
                todo += links
                continue
            for link in root.facts.links:
                self._want(link, read=read)
            if all(anchors.objects.get(link) is anchor for link, anchor in root.facts.links.items()):
                self.roots[location] = root
                self.absorb(root.facts)
                self.needs.update(root.facts.links if read else ())
                todo += [f"name:{name}" for name in root.facts.globals] if read else []
            elif self.missing.isdisjoint(root.facts.links):
                # Its class has been made again since.
                self._live.drop(root.copy)
                self.missing.add(location)

    def _follow_modules(self) -> None:
        live, interpreter = self._live, self._interpreter
        if not self.mentions.isdisjoint(("modules", "import_module", "__import__", "patch", "MonkeyPatch", "reload")):
            named = {text for text in self.strings if text.replace(".", "_").isidentifier()}
            self.imports |= {
                name for name in with_parents(named) if name in sys.modules or f"module:{name}" in live.view
            }
            by_own_name = {"sys", "importlib"} & self.packages and {"__name__", "__module__"} & self.mentions
            self.dynamic |= "__main__" in self.strings or bool(by_own_name)
            if "modules" in self.mentions and "sys" in self.packages:
                self.needs.update(live.of_kind("module"))
        for name in with_parents(self.imports):
            self.needs.add(f"module:{name}")
            if "." not in name and f"module:{name}" not in live.view and interpreter.is_library(name):
                self.packages.add(name)
                if interpreter.is_shadowed(name):
                    self.restart = f"{name}.py has taken the place of the library {name}"
        self.dynamic |= "__main__" in self.imports or looks_into_main(self.packages, self.mentions)
        self.dynamic |= "eval_str" in self.strings
        self.dynamic |= "timeit" in self.packages and any("__main__" in text for text in self.strings)
        self.packages.update([descriptors.PACKAGE] * self.uses_descriptors)
        unknown = interpreter.unknown(self.packages)
        if not self.packages.isdisjoint(_READ_ANNOTATIONS) or "register" in self.mentions:
            self.globals |= words_in(self._source.annotation_texts())
        if self.may_be_peeked_at:
            held = {value for name in self.globals if type(value := interpreter.space.get(name)) is str}
            self.globals |= words_in(self.strings | {text for text in held if len(text) < 10_000})
        for package in self.packages:
            self.reads.add(f"package:{package}")
            if not self._only_imports or package not in unknown:
                self._check_package(package)
        self._check_submodules()

    def _check_package(self, package: str) -> None:
        """A package's own state can only move forward, by replaying the steps that made it."""
        location = f"package:{package}"
        wanted, held = self._live.token(location), self._interpreter.package_states.get(package)
        if wanted is not None and wanted != held:
            self.missing.add(location)
        elif wanted != held:
            self.restart = f"the state of the package {package} cannot be put back"
        if self._interpreter.was_upgraded(package):
            self.restart = f"another version of {package} has been installed"

    def _check_submodules(self) -> None:
        """`xml.dom` is there after `import xml` only if some step has imported it."""
        modules = {owner[1] for owner in self.owners if owner[0] == "module"} | with_parents(self.imports)
        own = with_parents(self._source.own_imports)
        imported = with_parents(map(subject_of, self._live.of_kind("import")))
        for name in sorted(imported | self._interpreter.asked_for_by_steps):
            parent, _, last = name.rpartition(".")
            if last in self.mentions and top_level(name) in modules and parent and name not in own:
                self.reads.update(
                    one for one in self._live.of_kind("import") if f"{one}.".startswith(f"import:{name}.")
                )
                if name not in imported and "__getattr__" not in getattr(sys.modules.get(parent), "__dict__", {}):
                    self.restart = f"the import of {name} cannot be undone"

    def _follow_settings(self) -> None:
        self.needs.update(location for location, read in self._settings_read().items() if read)
        for location in (*self._live.of_kind("state"), *self._live.of_kind("env")):
            if location != FIGURES:
                self._want(location, read=False)

    def _settings_read(self) -> dict[str, bool]:
        packages, libraries = self.packages, self.libraries
        unknown = self._reaches_the_unknown
        beyond_numpy = unknown or bool(libraries - {"numpy"})
        plots = not packages.isdisjoint(_PLOTTING) or (
            beyond_numpy and any(word in name for name in self.mentions for word in _PLOT_WORDS)
        )
        return {
            PATCHES: True,
            "state:warnings": True,
            "state:folder": True,
            "state:sys.path": bool(self.imports) or not packages.isdisjoint(("sys", "importlib")),
            "state:decimal": not packages.isdisjoint(("decimal", "fractions", "statistics")) or unknown,
            "state:logging": "logging" in packages or beyond_numpy,
            "state:numpy": unknown or bool(libraries),
            "state:pandas": beyond_numpy,
            "state:sklearn": "sklearn" in packages or unknown,
            "state:matplotlib": plots or unknown,
            FIGURES: plots and not self._only_imports,
            **dict.fromkeys(GENERATORS, self.may_seed),
        }

    @property
    def _reaches_the_unknown(self) -> bool:
        """It may use any library's settings."""
        by_name = self.dynamic or not self.mentions.isdisjoint(("import_module", "__import__"))
        return by_name or (bool(self._interpreter.unknown(self.packages)) and not self._only_imports)

    @property
    def may_seed(self) -> bool:
        return self._reaches_the_unknown or not self.mentions.isdisjoint(SEEDING)

    def changes_packages(self) -> set[str]:
        """The packages whose own state the step is taken to change."""
        if self._only_imports:
            return set()
        modules = self.packages | self.imports | {owner[1] for owner in self.owners}
        called = set(map(top_level, calls_any(SETTERS, modules, self.mentions)))
        called.update(one for one in calls_any(DRAWS, modules, self.mentions) if f"package:{one}" in self._live.view)
        called.update([descriptors.PACKAGE] * self.uses_descriptors)
        return self._interpreter.unknown(self.packages) | called
