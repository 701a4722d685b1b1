"""Works out, before a step runs, every location that it can reach, and makes those live."""

from __future__ import annotations

import sys

from ..observe import descriptors
from ..packages import PROCESS, STANDARD_LIBRARY, describe, in_stdlib, packages
from ..state.live import FINALIZING
from ..state.patches import BUILTINS, PATCHES
from ..state.places import subject_of
from ..state.settings import CORE, IMPORT_PATH, Generator
from ..support import top_level, with_parents
from ..values import library
from ..values.anchors import anchors
from ..values.facts import Reachable
from ..values.walk import is_dynamic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from ..state.live import Root
    from ..state.settings import Setting
    from .source import Source

#: Builtins through which a step can get at files or modules.
_DOORS = {"open", "__import__", "__magic__", "help", "display", "breakpoint", "__builtins__"}
#: With these, code may seed a generator or ask for its state, which the state afterwards need not show.
_SEEDING = {"seed", "setstate", "getstate", "getattr"}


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
        #: The packages that it reaches, and all that those use.
        self.used: set[str] = set()
        self._wanted: set[str] = set()
        #: The packages of each setting's value. The step uses them only if it reads that setting.
        self._unread_packages: dict[str, set[str]] = {}
        #: Merely importing a library is taken to leave its state alone. A local module may do anything.
        self.only_imports = source.only_imports

        analysis = source.analysis
        self.add(source.uses, with_globals=False)
        self.globals |= (
            analysis.reads | analysis.call_reads | analysis.deletes | (analysis.call_writes - analysis.sure_writes)
        )
        self.globals |= {
            name for name in analysis.writes if (self._live.token(f"name:{name}") or "").startswith(FINALIZING)
        }
        self.globals.update(["__annotations__"] if source.annotates else [])
        also_used = {subject_of(one) for one in also if one.startswith("package:")}
        self.packages.update(package for package in also_used if package.isidentifier() and in_stdlib(package))
        self.dynamic = analysis.dynamic or is_dynamic(set(), self.mentions) or "name:*" in also
        self.needs |= {CORE, BUILTINS, *(one for one in also if not one.startswith(("package:", "name:*", "kernel:")))}
        for package in (PROCESS, *also_used):
            self._use_package(package)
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
    def watched_packages(self) -> set[str] | None:
        """Those whose state it may change. None if it can change no library's, or only imports."""
        return None if self.closed or self.only_imports else self.packages

    @property
    def may_be_peeked_at(self) -> bool:
        """A library is likely to look into the step's globals, as `df.query("a > @low")` does."""
        if self.closed or self.only_imports:
            return False
        return packages.mentioned("evaluators", self.packages, self.mentions) or bool(packages.cautious(self.packages))

    @property
    def uses_descriptors(self) -> bool:
        left_open = f"package:{descriptors.PACKAGE}" in self._live.view
        return left_open and not self.closed and not self.mentions.isdisjoint(descriptors.USES)

    def widened(self, unpickled: set[str], used: set[str], looked_up: list[str]) -> Reach:
        """A copy with what the step turned out to reach: modules that it ran or unpickled from, packages, variables."""
        if self.closed:
            return self
        wider = Reach.__new__(Reach)
        Reachable.__init__(wider)
        wider.absorb(self)
        vars(wider).update(vars(self), reads=set(self.reads), roots=dict(self.roots))
        wider._widen(unpickled, used, looked_up)
        return wider

    def _widen(self, unpickled: set[str], used: set[str], looked_up: list[str]) -> None:
        interpreter = self._interpreter
        for location in looked_up:
            self.reads.add(location)
            root = self._live.active.get(location)
            # Anything more than data needs preparing for, so the step has to start again.
            if root and not (root.facts.links or root.facts.globals or root.facts.needs or root.facts.handles):
                self.roots[location] = root
                self.absorb(root.facts)
        ran = interpreter.imports.ran
        self.add(ran, with_globals=False)
        self.imports |= unpickled
        self.packages |= {
            name for name in with_parents(self.imports) if "." not in name and library.library_module(name)
        }
        interpreter.note_imports(self.imports)
        self.only_imports &= not (ran.mentions or unpickled)
        if not self.only_imports:
            self.used = interpreter.libraries.graph.closure(self.packages | set(filter(library.library_module, used)))
            self.reads.update(f"package:{package}" for package in self.packages_read)
            self.reads.update(one for one in self._settings_read() if interpreter.settings[one].only_for is None)
            for location in self.reads & self._unread_packages.keys():
                self.reads.update(f"package:{packages.owner(one)}" for one in self._unread_packages[location])

    @property
    def packages_read(self) -> set[str]:
        """Those whose own state the step reads."""
        through_others = {packages.owner(package) for package in self.used if not in_stdlib(package)}
        return {*self.packages, *through_others, *([] if self.only_imports else [STANDARD_LIBRARY])}

    def _close(self) -> None:
        while True:
            count = self._size()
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
            if count == self._size() and used == self.globals:
                return

    def _size(self) -> tuple[int, ...]:
        return len(self._wanted), len(self.reads), len(self.packages), len(self.needs), self.dynamic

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
                self.packages |= self._unread_packages.get(location, set())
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
                before = set(self.packages)
                self.absorb(root.facts)
                if not read:
                    self._unread_packages[location], self.packages = set(root.facts.packages), before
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
        self.dynamic |= "__main__" in self.imports
        self.dynamic |= packages.mentioned("reads_all_variables", self.packages, self.mentions)
        self.dynamic |= "eval_str" in self.strings
        self.dynamic |= "timeit" in self.packages and any("__main__" in text for text in self.strings)
        self.packages.update([descriptors.PACKAGE] * self.uses_descriptors)
        self.used = set(self.packages) if self.only_imports else interpreter.libraries.graph.closure(self.packages)
        # Libraries that make classes or dispatch on types evaluate the annotations.
        if not self.only_imports and (self.libraries or "dataclasses" in self.packages or "register" in self.mentions):
            self.globals |= words_in(self._source.annotation_texts())
        if self.may_be_peeked_at:
            held = {value for name in self.globals if type(value := interpreter.space.get(name)) is str}
            self.globals |= words_in(self.strings | {text for text in held if len(text) < 10_000})
        for package in self.packages_read:
            if self.only_imports and packages.cautious([package]):
                self.reads.add(f"package:{package}")
            else:
                self._use_package(package)
        self._check_submodules()

    def _use_package(self, package: str) -> None:
        """A package's own state can only move forward, by replaying the steps that made it."""
        states = self._interpreter.package_states
        self.reads.add(f"package:{package}")
        if states.is_current(package):
            if package in states.holds and not self.only_imports:
                self.absorb(states.holds[package])
        elif states.wanted(package) is not None:
            self.missing.add(f"package:{package}")
        else:
            self.restart = f"the state of {describe(package)} cannot be put back"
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
        """Those that it is not known to read are live too, in case it turns out to."""
        settings = self._interpreter.settings
        self.needs.update([PATCHES], self._settings_read())
        for location in (*self._live.of_kind("state"), *self._live.of_kind("env")):
            if location not in settings or settings[location].only_for is None:
                self._want(location, read=False)

    def _settings_read(self) -> list[str]:
        """A generator that the step only draws from is found to be read when it is seen to have changed."""
        seeds = self._may_seed() and not self.only_imports
        return [
            location
            for location, setting in self._interpreter.settings.items()
            if (seeds or not isinstance(setting, Generator)) and self._reads_setting(location, setting)
        ]

    def _reads_setting(self, location: str, setting: Setting) -> bool:
        if setting.only_for is not None:
            hinted = any(word in name for name in self.mentions for word in setting.only_for)
            likely = hinted and bool(self.libraries)
            return not self.only_imports and (likely or not setting.packages.isdisjoint(self.used))
        if location == IMPORT_PATH:
            return bool(self.imports) or not self.packages.isdisjoint(("sys", "importlib"))
        return setting.read_by_all or self._uses(setting)

    def _uses(self, setting: Setting) -> bool:
        by_name = self.dynamic or not self.mentions.isdisjoint(("import_module", "__import__"))
        return by_name or not setting.packages.isdisjoint(self.used)

    def _may_seed(self) -> bool:
        if self.dynamic or not self.mentions.isdisjoint(_SEEDING) or packages.cautious(self.packages):
            return True
        return packages.mentioned("seeders", self.used, self.mentions)

    @property
    def is_likely_to_change_packages(self) -> bool:
        unseen = any(adapter.changes_unseen for adapter in packages.of(self.packages))
        return not self.only_imports and (unseen or self.uses_descriptors or bool(packages.cautious(self.packages)))
