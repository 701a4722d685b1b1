"""The interface of adapters, and which packages have one. docs/adapters.md describes the options for users."""

from __future__ import annotations

import sys

from .support import is_kernel_module, top_level

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Mapping
    from typing import Any

#: The state that every step reads, such as the locale or a codec.
PROCESS = "<process>"
#: The rest of the standard library's state, which any library may use.
STANDARD_LIBRARY = "<standard library>"


class Adapter:
    """What cannot be observed about a package. Classes go by their bare names, and stand for their subclasses too."""

    def __init__(
        self,
        package: str,
        *,
        includes: Collection[str] = (),
        caches: Collection[str] = (),
        settings: Mapping[str, Any] | None = None,
        native_state: Callable[[Any], object] | None = None,
        setters: Collection[str] = (),
        draws: Collection[str] = (),
        environment: Collection[str] = (),
        pickled: Collection[str] = (),
        immutable: Collection[str] = (),
        opaque: Collection[str] = (),
        prepare_fork: Callable[[Any], str | None] | None = None,
    ) -> None:
        self.package = package
        #: Other top-level packages that are part of it, such as its native core.
        self.includes = includes
        #: Names of attributes and classes, and dotted names of modules, whose changes do not affect results.
        self.caches = caches
        #: State that is saved and put back, as `Setting`s by name.
        self.settings = settings or {}
        #: Given the module, describes the state that it keeps in native code. Only a replay restores a change.
        self.native_state = native_state
        #: Dotted names of functions that change native state which cannot be read. A name may end in `*`.
        self.setters = setters
        #: The same for functions that draw from a hidden generator, which matters once a setter has seeded it.
        self.draws = draws
        #: Prefixes of the environment variables that its native code reads.
        self.environment = environment
        #: Classes whose own pickle holds all of an object, and is to be used.
        self.pickled = pickled
        #: The same, for objects that never change, so that sharing one means nothing.
        self.immutable = immutable
        #: Classes whose objects stand for something that can be neither seen into nor saved.
        self.opaque = opaque
        #: Given the module, stops its thread pools, or says why a copy of the process would not work.
        self.prepare_fork = prepare_fork


class BuiltinAdapter(Adapter):
    """The kernel's own adapters may know more. None of this is promised to users."""

    #: How the objects of a class are taken apart: a `Plan` by the class's name.
    plans: Mapping[str, Any] = {}
    #: By a native class's name, what stands for the state of an object that a library keeps, such as a generator.
    probes: Mapping[str, Callable[[Any], object]] = {}
    #: A data frame may keep its columns in this package's objects.
    stores_columns = False
    #: Who reads a change that is seen in this package, beside the steps that use it: `PROCESS`, `STANDARD_LIBRARY`.
    felt_by: str | None = None
    #: Every use of it may change its state, unless the step is proved to only read.
    changes_unseen = False
    #: A library that imports it only on demand counts as using it only in the steps that call this function.
    entry_point: str | None = None
    #: Functions that look up names among their caller's variables. The lookup is observed; knowing of it beforehand
    #: spares the step a second start.
    evaluators: Collection[str] = ()
    #: Functions that can get at any variable, or `["*"]` for all of the package's.
    reads_all_variables: Collection[str] = ()
    #: Functions that seed another package's global generator.
    seeders: Collection[str] = ()
    #: Functions that read the clock, and that draw on entropy. These only inform: the recorded result stands.
    clocks: Collection[str] = ()
    entropy: Collection[str] = ()
    #: Methods and functions that change no argument, each with the most positional arguments for which that holds.
    read_only_calls: Mapping[str, int] = {}
    read_only_attributes: Collection[str] = ()
    #: Given the step's syntax tree, proves that it leaves the package and its opaque objects as they are.
    only_reads: Callable[[Any], bool] | None = None
    #: Given the module, makes it take note of the settings and variables that have been put back.
    before_step: Callable[[Any], object] | None = None
    #: Gives a value of the package as plain data for `get`, or `NotImplemented`.
    simplify: Callable[[Any], Any] | None = None
    #: Gives the `preview`, `shape` and `columns` of a value of the package, as far as it has them.
    summarize: Callable[[Any], dict[str, Any]] | None = None
    #: Given the module and the variables' values, stops threads for a fork, and yields what starts them again.
    pause_threads: Callable[[Any, list[Any]], Iterable[Callable[[], object]]] | None = None
    #: The starts of the file names of native libraries that replace their idle threads in a fork, or do without.
    survives_fork: Collection[str] = ()
    #: Whether it has something to show when the step ends.
    has_pending_displays: Callable[[], bool] | None = None

    def knowing(self, **more: Any) -> BuiltinAdapter:
        assert all(hasattr(BuiltinAdapter, name) for name in more)
        vars(self).update(more)
        return self


class Packages:
    """A package is trusted if it is in the standard library, or has an adapter that fits its version."""

    def __init__(self) -> None:
        self.adapters: dict[str, BuiltinAdapter] = {}
        #: Those that the user says keep no state.
        self.stateless: set[str] = set()
        #: Why an adapter was given up, by its package.
        self.unfit: dict[str, str] = {}

    def add(self, adapter: Adapter) -> None:
        if not isinstance(adapter, BuiltinAdapter):
            adapter = BuiltinAdapter(**vars(adapter))
        for package in adapter.includes:
            self.adapters.setdefault(package, adapter)
        self.adapters[adapter.package] = adapter

    def give_up(self, package: str, error: BaseException) -> None:
        """The package takes the cautious path from now on."""
        adapter = self.adapters.get(package)
        if adapter and not in_stdlib(package):
            self.adapters = {name: one for name, one in self.adapters.items() if one is not adapter}
            self.unfit[adapter.package] = f"{type(error).__name__}: {error}"

    def owner(self, package: str) -> str:
        """The package whose state this one's is part of."""
        adapter = self.adapters.get(package)
        return adapter.package if adapter else package

    def is_trusted(self, package: str) -> bool:
        return package in self.adapters or in_stdlib(package) or is_kernel_module(package)

    def cautious(self, packages: Iterable[str]) -> set[str]:
        """Those that may keep any state."""
        return {package for package in packages if not self.is_trusted(package) and package not in self.stateless}

    def of(self, packages: Iterable[str]) -> list[BuiltinAdapter]:
        return list({adapter.package: adapter for one in packages if (adapter := self.adapters.get(one))}.values())

    def loaded(self) -> list[tuple[BuiltinAdapter, Any]]:
        """The adapters whose packages have been imported, each with its module."""
        return [(one, sys.modules[one.package]) for one in self.of(self.adapters) if sys.modules.get(one.package)]

    def mentioned(self, table: str, packages: Iterable[str], mentions: set[str]) -> bool:
        """Whether code that reaches these packages mentions a name in one of their adapters' lists."""
        lists = [getattr(adapter, table) for adapter in self.of(packages)]
        return any("*" in names or not mentions.isdisjoint(names) for names in lists)


packages = Packages()


def in_stdlib(package: str) -> bool:
    return package in sys.stdlib_module_names


def public_name(module: str) -> str:
    """The package by which code imports it: `csv` for `_csv`, which holds some of that one's functions."""
    package = top_level(module)
    if package in ("posix", "nt"):
        return "os"
    return package[1:] if package.startswith("_") and in_stdlib(package[1:]) else package


def describe(package: str) -> str:
    """As a sentence names it."""
    if package == PROCESS:
        return "the interpreter"
    return f"the {package[1:-1]}" if package.startswith("<") else f"the package {package}"
