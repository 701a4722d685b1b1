"""What fingerprinting and saving have in common: which objects are references, and how the others come apart."""

from __future__ import annotations

import gc
import sys
from _pickle import Pickler
from types import ModuleType

from ..code_facts import facts_of
from ..packages import in_stdlib, packages, public_name
from ..support import ident, is_kernel_module, top_level
from . import library
from .anchors import anchors, namespace_of
from .buffers import LARGE
from .facts import Facts
from .library import known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from types import CodeType
    from typing import Any

    from .library import Reference

    Reducer = Callable[["Walk", Any], Any]

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
#: With these a function can reach any global of its own module.
_REACH_OWN_GLOBALS = {"eval", "exec", "globals"}
_REACH_ANY_GLOBALS = {"f_globals", "f_locals", "__globals__", "__subclasses__", "__main__"}


class Plan:
    """How the objects of one type are treated."""

    def __init__(
        self,
        reduce: Reducer,
        *,
        inert: bool = False,
        plain: bool | None = None,
        inherited: bool = False,
        storage: bool = True,
        lasting: bool = False,
        borrows: Callable[[Any], bool] | None = None,
        memory_owner: Callable[[Any], Any] | None = None,
        exports: Callable[[Any], tuple[Any, int, Any]] | None = None,
    ) -> None:
        self.reduce = reduce
        #: Immutable, so that sharing one means nothing.
        self.inert = inert
        #: Data that runs no code and does not change when it is looked at.
        self.plain = inert if plain is None else plain
        #: It serves for the session's subclasses too, since it covers the attributes that they add.
        self.inherited = inherited
        #: Inside a data frame it holds a column. A frame in a cell of another is a value like any other.
        self.storage = storage
        #: Native code keeps the object alive, though no Python reference shows that.
        self.lasting = lasting
        #: Whether an object may use the memory of an array that it was made from.
        self.borrows = borrows
        #: For an array: the one that owns its memory.
        self.memory_owner = memory_owner
        #: For an object whose memory an array uses: what holds that memory, its address, and a function that gives
        #: the restored holder's memory as an array.
        self.exports = exports

    def copy(self) -> Plan:
        return Plan(**vars(self))


class Place:
    """Where the session runs. Set once, by `configure`."""

    workspace = ""
    #: The file that the steps come from, if any.
    document = ""
    #: A file's steps stand for a program that ends, and so flushes what it left open.
    flushes_files = False
    main = ModuleType("__main__")


class HookedPickler(Pickler):
    """Python 3.13.0 lets only a subclass have a `persistent_id`, and looks for it as the pickler is made."""

    __slots__ = ("persistent_id", "reducer_override")

    def __init__(self, file: Any, reduce: Callable[[Any], Any], visit: Callable[[Any], Any], **options: Any) -> None:
        self.reducer_override = reduce  # type: ignore[method-assign]
        self.persistent_id = visit  # type: ignore[method-assign]
        super().__init__(file, 5, **options)


def unseen(*parts: object) -> None:
    """Stands in a fingerprint for an object that cannot be rebuilt."""
    raise TypeError("this value was not saved")


def resolve(reference: Reference) -> Any:
    tag, *names = reference
    if tag in ("def", "def-vars"):
        anchor = anchors.require(names[0])
        return anchor if tag == "def" else namespace_of(anchor)
    names[0] = library.moved_modules.get(names[0], names[0])
    if names[0] != "__main__":
        __import__(names[0])
    module = Place.main if names[0] == "__main__" else sys.modules[names[0]]
    if tag == "global":
        library.index(module, names[0])
        return library.lookup(module, names[1])
    return module if tag == "module" else vars(module)


def is_dynamic(globals_used: set[str], mentions: set[str]) -> bool:
    return not (globals_used.isdisjoint(_REACH_OWN_GLOBALS) and mentions.isdisjoint(_REACH_ANY_GLOBALS))


def _is_machinery(reference: Reference) -> bool:
    """What values are rebuilt with, and that says nothing of what they can reach."""
    tag, name = reference[:2]
    rebuilds = name == "types" or (name == "copyreg" and tag != "module" and reference[-1] != "pickle")
    return rebuilds or is_kernel_module(name) or reference == ("vars", "builtins")


class Walk:
    """One pass over the values of some locations. Anchors at `own` locations are taken apart, not referred to."""

    saving = False

    def __init__(self, own: Container[str], plan_for: Callable[[type], Plan]) -> None:
        self.facts = Facts()
        self.own = own
        #: Above zero inside a data frame's storage.
        self.sealed = 0
        #: What adapters have found out, for the length of this pass.
        self.notes: dict[str, Any] = {}
        self._plan_for = plan_for
        self._plans: dict[type, Plan] = {}
        self._noted: set[Reference] = set()

    def plan(self, kind: type) -> Plan:
        plan = self._plans.get(kind)
        if plan is None:
            library.index_class(kind)
            plan = self._plans[kind] = self._plan_for(kind)
            # Cython's own helper types belong to whichever package uses them.
            if library.library_module(kind.__module__) and not kind.__module__.startswith(("builtins", "_cy")):
                self.facts.packages.add(top_level(kind.__module__))
                self.facts.owners.add(("global", kind.__module__, kind.__qualname__))
        return plan

    def reference(self, obj: Any) -> Reference | None:
        entry = known.get(ident(obj))
        reference = entry[0] if entry else self._name(obj)
        if reference is None or (reference[0] == "def" and reference[1] in self.own):
            return None
        if reference not in self._noted:
            self._noted.add(reference)
            self._note(reference, obj)
        return reference

    def owns(self, anchor: Any) -> str | None:
        """The location of an anchor that this pass takes apart."""
        entry = known.get(ident(anchor))
        return entry[0][1] if entry and entry[0][0] == "def" and entry[0][1] in self.own else None

    def note_code(self, code: CodeType, space: Any) -> None:
        """Code that runs with `space` as its globals is reachable."""
        in_main = space is vars(Place.main)
        if not in_main and library.library_module(space.get("__name__")):
            return
        uses = facts_of(code)
        self.facts.add(uses, with_globals=in_main)
        self.facts.dynamic |= is_dynamic(uses.globals if in_main else set(), uses.mentions)
        if not in_main and "open" in uses.globals:
            self.facts.packages.add("io")

    def opaque(self, obj: Any, parts: list[Any] | None = None, *, hides: bool | None = None) -> Any:
        """Still looks at what the object holds, for what it shares and reaches.

        One that `hides` may hold more than that, as native objects do other than the interpreter's own.
        """
        kind, facts = type(obj), self.facts
        package = top_level(str(kind.__module__))
        unnamed = package == "builtins" and bool(kind.__flags__ & _HEAP_TYPE)
        facts.opaque = True
        facts.hides |= (unnamed or package not in ("builtins", "itertools", "_io")) if hides is None else hides
        facts.may_borrow |= unnamed or not packages.is_trusted(package)
        return self.unsavable(obj, gc.get_referents(obj) if parts is None else parts)

    def unsavable(self, obj: Any, parts: list[Any]) -> Any:
        self.refuse(obj)
        return unseen, (type(obj).__qualname__, parts)

    def refuse(self, obj: Any) -> None:
        """The value that holds this object cannot be saved."""
        kind = type(obj)
        if self.saving:
            raise TypeError(f"cannot save a {kind.__qualname__}")
        package = top_level(str(kind.__module__))
        name = kind.__qualname__ if package in ("builtins", "__main__") else f"{package.strip('_')}.{kind.__qualname__}"
        self.facts.refuse(f"it holds an object of type `{name}`, which cannot be saved")

    def buffer(self, key: Any, owner: Any, size: int, view: Callable[[], Any]) -> Any:
        """What stands for a buffer of any size. A load gives it back as a list of chunks."""
        return [bytes(view())] if size < LARGE else self.content(key, owner, view)

    def made_buffer(self, data: bytes) -> Any:
        """The same for bytes that were made for this pass."""
        return self.buffer(None, None, len(data), lambda: memoryview(data))

    def content(self, key: Any, owner: Any, view: Callable[[], Any]) -> Any:
        """What stands for a large buffer. While `owner` lives, `key` identifies the bytes that `view` gives."""
        raise NotImplementedError

    def borrow(self, owner: Any) -> None:
        """A data frame uses this array's memory."""

    def shares(self, owner: Any) -> bool:
        """Whether views on this array must come back as views."""
        raise NotImplementedError

    def seal(self, inner: Any) -> Any:
        """Marks a data frame's storage. A load gives a triple with `inner` in the middle."""
        return (None, inner, None)

    def _name(self, obj: Any) -> Reference | None:
        kind = type(obj)
        if issubclass(kind, ModuleType):
            if obj is Place.main:
                return ("module", "__main__")
            name = vars(obj).get("__name__")
            # A lazy package may run its own file again, and put the new module in its place.
            current = sys.modules.get(name or "")
            is_replaced = kind is not ModuleType and type(current) is kind
            if library.is_library_module(obj) and (current is obj or is_replaced):
                return ("module", str(name))
            return self._adopt(obj) if kind is ModuleType and not library.is_library_module(obj) else None
        if issubclass(kind, type):
            reference = library.global_reference(obj, obj.__module__, obj.__qualname__)
            flexible = obj.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
            return reference or (self._adopt(obj) if flexible else None)
        if library.is_function(obj):
            return library.global_reference(obj, obj.__module__, obj.__qualname__) or library.lambda_reference(obj)
        return None

    def _adopt(self, obj: Any) -> Reference | None:
        location = anchors.adopt(obj)
        return None if location is None else ("def", location)

    def _note(self, reference: Reference, obj: Any) -> None:
        facts = self.facts
        tag, name = reference[:2]
        facts.special |= type(obj) in (dict, list, set, bytearray)
        if tag.startswith("def"):
            facts.plain = False
            if name not in self.own:
                facts.links[name] = anchors.objects[name]
        elif name == "__main__":
            # What a library looks up in the globals that it keeps is observed, like a lookup in its caller's frame.
            facts.holds_globals = True
            facts.dynamic |= tag == "module" or all(map(in_stdlib, facts.packages))
        elif name == "builtins" and tag == "global":
            facts.mentions.add(reference[2])
            facts.dynamic |= reference[2] in _REACH_OWN_GLOBALS
        elif not _is_machinery(reference):
            facts.packages.update((top_level(name), public_name(name)))
            facts.owners.add(reference)
            if tag == "global":
                facts.mentions.add(reference[2].removesuffix(".__func__").rpartition(".")[2])
