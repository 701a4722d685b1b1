"""Keeps a shallow copy of each container that a package's modules lead to, and finds which have changed.

Looking again costs one pass in C over the items, by identity. No code of the package's is run for it.
"""

from __future__ import annotations

import builtins
from _pickle import dumps
from _thread import _local
from collections import deque
from functools import lru_cache
from gc import get_referents
from itertools import chain
from operator import is_
from types import CellType, FunctionType, MappingProxyType, ModuleType

from ..packages import packages, public_name
from ..support import ABSENT, ident, is_kernel_module, top_level
from ..values import instances, library
from ..values.plans import plan_for
from .change_marks import has_mark, mark_reader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator
    from typing import Any

    #: A node, the key in it or None for the whole, and what was there.
    Difference = tuple["Node", Any, Any]

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

# What a node's container is: a dictionary of attributes, any other dictionary, another object, or a function's result.
NAMES, TABLE, OBJECT, PROBE = range(4)
# What a value is to the search.
_LEAF, _CLASS, _FUNCTION, _WRAPPER, _DICTIONARY, _SEQUENCE, _INSTANCE, _CACHE, _NATIVE = range(9)
_ATOMS = (int, float, complex, bool, str, bytes, type(None))
_SEQUENCES = (list, set, tuple, frozenset, deque, CellType, MappingProxyType)
_LEAF_NAMES = {"PyCapsule", "ReferenceType", "weakref", "lock", "RLock", "code", "frame", "object", "_abc_data"}
_HEAP_TYPE = 1 << 9
_BATCH, _LARGEST_PROBE = 256, 1 << 20
_kinds: dict[type, int] = {**dict.fromkeys(_ATOMS, _LEAF), dict: _DICTIONARY, **dict.fromkeys(_SEQUENCES, _SEQUENCE)}
_probes: dict[type, Callable[[Any], object]] = {}
#: Every object that is watched or left out on purpose, by address. The first package to lead to it has it.
_claimed: dict[int, Any] = {}


class Node:
    __slots__ = ("alive", "children", "container", "holder", "keys", "name", "parent", "role", "values")

    def __init__(self, parent: Node | None, name: Any, role: int, container: Any, holder: Any) -> None:
        self.parent, self.name, self.role, self.container = parent, name, role, container
        #: The value that the parent has: the container, or the module, class or instance whose attributes it is.
        self.holder = holder
        self.children: list[Node] = []
        self.alive = True
        self.keys: list[Any] = []
        self.values: list[Any] = []
        self.copy()

    def copy(self) -> None:
        if self.role == PROBE:
            self.values = [self.container(self.holder)]
        elif self.role == OBJECT:
            self.values = get_referents(self.container)
        else:
            self.keys, self.values = list(dict.keys(self.container)), list(dict.values(self.container))

    def path(self) -> str:
        if self.parent is None:
            return str(self.name)
        if issubclass(type(self.holder), type):
            return f"{self.holder.__module__}.{self.holder.__qualname__}"
        return self.parent.path() + (f".{self.name}" if self.parent.role == NAMES else "")


def same_items(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(is_, a, b))


def key_of(key: Any) -> Any:
    """Stands for a dictionary's key without running its `__hash__`."""
    return key if type(key) in _ATOMS else (ident(key),)


def is_constant(value: Any) -> bool:
    kind = _kind_of(type(value))
    return kind in (_LEAF, _CLASS, _FUNCTION) or (type(value) in (tuple, frozenset) and all(map(is_constant, value)))


def _kind_of(cls: type) -> int:
    if cls in _kinds:
        return _kinds[cls]
    kind = _classify(cls)
    # A class of the session's must be free to go when it is defined again.
    if library.library_module(cls.__module__) or instances.native_base(cls) is cls:
        _kinds[cls] = kind
    return kind


def _classify(cls: type) -> int:
    if issubclass(cls, type):
        return _CLASS
    if cls is FunctionType:
        return _FUNCTION
    if issubclass(cls, ModuleType) or cls.__name__ in _LEAF_NAMES or is_kernel_module(cls.__module__):
        return _LEAF
    for base in cls.__mro__:
        adapter = packages.adapters.get(public_name(str(base.__module__)))
        if adapter and base.__name__ in adapter.probes:
            _probes[cls] = adapter.probes[base.__name__]
            return _NATIVE
    native = instances.native_base(cls)
    if native.__module__ in ("builtins", "functools") and ("__call__" in vars(native) or "__get__" in vars(native)):
        return _WRAPPER
    if is_cache_name(cls.__name__) or cls.__module__ in ("weakref", "_weakrefset"):
        return _CACHE
    if hasattr(native, "__get__") or (native is not object and "__call__" in vars(native)):
        return _LEAF
    if plan_for(cls).inert:
        return _LEAF
    visible = instances.reducer_for(cls) or native is _local or native.__name__ == "SimpleNamespace"
    return _INSTANCE if visible else _NATIVE


@lru_cache(maxsize=1 << 14)
def is_cache_name(name: str) -> bool:
    lower = name.lower()
    return "cache" in lower or "memoiz" in lower or lower.endswith("memo")


def _pickled(obj: Any) -> bytes:
    return dumps(obj, 5)


class _Items:
    """Those of some nodes, as they were last copied."""

    def __init__(self, nodes: list[Node]) -> None:
        tables = [node for node in nodes if node.role != OBJECT]
        objects = [node for node in nodes if node.role == OBJECT]
        self._dictionaries = [node.container for node in tables]
        self._objects = [node.container for node in objects]
        self._items = list(chain.from_iterable([node.values for node in (*tables, *objects)]))

    def are_unchanged(self) -> bool:
        values = chain.from_iterable(map(dict.values, self._dictionaries))
        return same_items(self._items, [*values, *get_referents(*self._objects)])


class _Batch:
    """Nodes whose items are compared in one go."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self._marked: list[Node] = []
        unmarked: list[Node] = []
        for node in nodes:
            if type(node.container) not in (tuple, frozenset):
                is_marked = has_mark(node.container, is_dictionary=node.role != OBJECT)
                (self._marked if is_marked else unmarked).append(node)
        self._unmarked = _Items(unmarked) if unmarked else None
        self._read_marks = mark_reader([node.container for node in self._marked])
        #: As they were when the marked nodes were last found unchanged.
        self._checked: object = None

    def is_unchanged(self) -> bool:
        marks = self._read_marks()
        if marks != self._checked:
            if not _Items(self._marked).are_unchanged():
                return False
            self._checked = marks
        return self._unmarked is None or self._unmarked.are_unchanged()


class Containers:
    """Those of one package. With `caches`, the package is trusted: its caches and its functions are not looked into."""

    def __init__(self, package: str, caches: Collection[str] | None) -> None:
        self.package = package
        self.caches = caches
        self._cache_modules = tuple(f"{name}." for name in caches or ())
        #: An object that cannot be seen into, in a package that is not trusted.
        self.blind_spot: str | None = None
        self._batches: list[_Batch] = []
        self._probes: list[Node] = []
        self._new: list[Node] = []
        self._own_modules: dict[str, bool] = {}
        #: Called with each node that is made from now on.
        self.on_node: Callable[[Node], None] | None = None

    def is_cache(self, name: Any) -> bool:
        return self.caches is not None and type(name) is str and (name in self.caches or is_cache_name(name))

    def add_module(self, name: str, module: ModuleType) -> None:
        if ident(vars(module)) not in _claimed and not self._is_in_cache(name):
            self._add(None, name, NAMES, vars(module), module)

    def add_probe(self, name: str, probe: Callable[[Any], object], subject: Any) -> None:
        self._probes.append(Node(None, name, PROBE, probe, subject))

    def grow(self) -> None:
        """Watches all that the new nodes lead to."""
        for node in self._new:
            self._follow(node, zip(node.keys or [None] * len(node.values), node.values, strict=True))
        nodes, self._new = self._new, []
        if nodes and self._batches and len(self._batches[-1].nodes) < _BATCH:
            nodes[:0] = self._batches.pop().nodes
        self._batches += [_Batch(nodes[at : at + _BATCH]) for at in range(0, len(nodes), _BATCH)]

    def differences(self) -> list[Difference]:
        """Since the last call. The copies are brought up to date."""
        found: list[Difference] = []
        changed = [at for at, batch in enumerate(self._batches) if not batch.is_unchanged()]
        for node in [node for at in changed for node in self._batches[at].nodes]:
            if node.alive:
                found += self._update(node)
        self._probes = [node for node in self._probes if node.alive]
        for node in self._probes:
            before = node.values
            node.copy()
            found += [] if node.values == before else [(node, None, before)]
        for at, batch in enumerate(self._batches if changed else ()):
            if at in changed or not all([node.alive for node in batch.nodes]):
                self._batches[at] = _Batch([node for node in batch.nodes if node.alive])
        self.grow()
        return found

    def _update(self, node: Node) -> list[Difference]:
        keys, values = node.keys, node.values
        node.copy()
        if same_items(values, node.values) and same_items(keys, node.keys):
            return []
        held = set(map(ident, node.values))
        for child in [child for child in node.children if ident(child.holder) not in held]:
            self._drop(child)
        node.children = [child for child in node.children if child.alive]
        if node.role == OBJECT:
            self._follow(node, ((None, value) for value in node.values))
            return [(node, None, values)]
        before = dict(zip(map(key_of, keys), values, strict=True))
        pairs = zip(node.keys, node.values, strict=True)
        news = [(key, value, old) for key, value in pairs if (old := before.pop(key_of(key), ABSENT)) is not value]
        self._follow(node, ((key, value) for key, value, _ in news))
        return [(node, key_of(key), old) for key, _, old in news] + [(node, key, old) for key, old in before.items()]

    def _drop(self, node: Node) -> None:
        todo = [node]
        for one in todo:
            one.alive = False
            _claimed.pop(ident(one.container), None)
            _claimed.pop(ident(one.holder), None)
            todo += one.children

    def _add(self, parent: Node | None, name: Any, role: int, container: Any, holder: Any) -> None:
        node = Node(parent, name, role, container, holder)
        if role != PROBE:
            _claimed[ident(container)] = container
        _claimed[ident(holder)] = holder
        (self._probes if role == PROBE else self._new).append(node)
        if parent:
            parent.children.append(node)
        if self.on_node:
            self.on_node(node)

    def _follow(self, node: Node, items: Iterator[tuple[Any, Any]]) -> None:
        trusted = self.caches is not None
        skipped = (
            (_LEAF,) if not trusted else (_LEAF, _WRAPPER) if node.parent is None else (_LEAF, _WRAPPER, _FUNCTION)
        )
        kind_of, has_names = _kinds.get, node.role == NAMES
        for name, value in items:
            if kind_of(type(value)) in skipped or ident(value) in _claimed:
                continue
            if has_names and type(name) is str and name[:2] == "__":
                continue
            try:
                self._follow_value(node, name, value)
            except Exception:
                # A proxy, or an object that is only half made.
                self._cannot_see(node, name)

    def _follow_value(self, node: Node, name: Any, value: Any) -> None:
        kind, trusted = _kind_of(type(value)), self.caches is not None
        if kind == _CLASS:
            if self._is_own(value.__module__) and not self.is_cache(name) and value.__flags__ & _HEAP_TYPE:
                self._add(node, name, NAMES, get_referents(type.__getattribute__(value, "__dict__"))[0], value)
        elif kind == _FUNCTION and trusted and not value.__closure__:
            return
        elif trusted and (
            kind == _CACHE or self.is_cache(type(value).__name__) or (node.role == NAMES and self.is_cache(name))
        ):
            _claimed[ident(value)] = value
        elif kind == _FUNCTION:
            self._follow_function(node, name, value)
        elif kind == _DICTIONARY:
            self._add(node, name, TABLE, value, value)
        elif kind == _SEQUENCE or (kind == _WRAPPER and not trusted):
            if type(value) not in (tuple, frozenset) or not is_constant(value):
                self._add(node, name, OBJECT, value, value)
        elif kind in (_INSTANCE, _CACHE):
            self._follow_instance(node, name, value)
        elif kind == _NATIVE:
            self._follow_native(node, name, value)

    def _cannot_see(self, node: Node, name: Any) -> None:
        if self.caches is None:
            self.blind_spot = f"{node.path()}.{name}" if node.role == NAMES else node.path()

    def _is_own(self, module: object) -> bool:
        name = str(module)
        if name not in self._own_modules:
            owners = packages.owner(top_level(name)), public_name(name)
            self._own_modules[name] = self.package in owners and not self._is_in_cache(name)
        return self._own_modules[name]

    def _is_in_cache(self, module: str) -> bool:
        return f"{module}.".startswith(self._cache_modules) or self.package in (self.caches or ())

    def _follow_function(self, node: Node, name: Any, function: FunctionType) -> None:
        """Its closure, its attributes and its default values."""
        trusted = self.caches is not None
        home = function.__globals__.get("__name__")
        if not library.library_module(home) or is_kernel_module(home):
            return
        parts: dict[str, Any] = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if not trusted:
            parts.update(defaults=function.__defaults__, keyword_defaults=function.__kwdefaults__)
            self._add(node, name, NAMES, vars(function), function)
        if any(part is not None for part in parts.values()):
            self._add(node, name, NAMES, parts, function)

    def _follow_instance(self, node: Node, name: Any, obj: Any) -> None:
        cls = type(obj)
        if cls.__name__ in ("CDLL", "PyDLL"):
            self._cannot_see(node, name)
            return
        if issubclass(cls, _local):
            self._add(node, name, NAMES, _local.__getattribute__(obj, "__dict__"), obj)
            return
        if cls.__dictoffset__:
            self._add(node, name, NAMES, object.__getattribute__(obj, "__dict__"), obj)
        if issubclass(cls, dict):
            self._add(node, name, TABLE, obj, obj)
        elif issubclass(cls, _SEQUENCES) or any(vars(base).get("__slots__") for base in cls.__mro__):
            self._add(node, name, OBJECT, obj, obj)

    def _follow_native(self, node: Node, name: Any, obj: Any) -> None:
        probe = _probes.get(type(obj))
        if probe is None and self.caches is not None:
            return
        is_stream = library.known.get(ident(obj), [()])[0][:2] == ("global", "sys")
        if probe or (not is_stream and len(_pickled(obj)) <= _LARGEST_PROBE):
            self._add(node, name, PROBE, probe or _pickled, obj)
        elif not is_stream:
            self._cannot_see(node, name)
