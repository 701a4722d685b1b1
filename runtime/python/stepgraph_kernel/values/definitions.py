"""Takes the session's functions, classes and modules apart, and rebuilds them without running any of their code."""

from __future__ import annotations

import _abc
import marshal
import os
import sys
from abc import ABCMeta
from enum import EnumMeta
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CellType, CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType

from ..code_facts import facts_of
from ..support import top_level
from . import library
from .anchors import anchors, namespace_of
from .walk import Place, resolve, unseen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .walk import Walk

_FUNCTION_FIELDS = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__")
#: Set when a class is made, or filled in by whoever first asks.
_NOT_CLASS_STATE = {"_abc_impl", "__slotnames__", "__annotations_cache__", "__module__", "__slots__", "__doc__"}
_IMPORT_FIELDS = {"__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"}
_ALWAYS_THERE = ("__module__", "__slots__", "__dict__", "__weakref__")
_REGISTRY, _ORDER = "<virtual subclasses>", "<order>"
_IN_WORKSPACE = "<workspace>"


def portable(path: str) -> str:
    """A saved value must be good in a copy of the workspace too."""
    return (
        _IN_WORKSPACE + path[len(Place.workspace) :] if (path + os.sep).startswith(Place.workspace + os.sep) else path
    )


def local(path: str) -> str:
    return Place.workspace + path[len(_IN_WORKSPACE) :] if path.startswith(_IN_WORKSPACE) else path


def _refile(code: CodeType, file: str) -> CodeType:
    if code.co_filename == file:
        return code
    constants = tuple(_refile(value, file) if isinstance(value, CodeType) else value for value in code.co_consts)
    return code.replace(co_filename=file, co_consts=constants)


def reduce_code(walk: Walk, code: CodeType) -> Any:
    if not walk.saving:
        return unseen, (facts_of(code).digest,)
    return load_code, (marshal.dumps(_refile(code, portable(code.co_filename))),)


def load_code(data: bytes) -> CodeType:
    code: CodeType = marshal.loads(data)
    return _refile(code, local(code.co_filename))


def _note_home(walk: Walk, obj: Any) -> None:
    """`pickle` and `multiprocessing` find a function or class again by its name."""
    if obj.__module__ == "__main__":
        walk.facts.globals.add(obj.__qualname__.partition(".")[0])
    elif isinstance(obj.__module__, str):
        walk.facts.needs.add(f"module:{obj.__module__}")


def reduce_function(walk: Walk, function: FunctionType) -> Any:
    space = function.__globals__
    walk.note_code(function.__code__, space)
    location = walk.owns(function)
    if location:
        _note_home(walk, function)
    state = {field: getattr(function, field) for field in (*_FUNCTION_FIELDS, "__code__")}
    # From 3.14 on, asking for the annotations would evaluate them.
    annotate = getattr(function, "__annotate__", None)
    state.update({"__annotate__": annotate} if annotate else {"__annotations__": function.__annotations__})
    if getattr(function, "__type_params__", None):
        state["__type_params__"] = function.__type_params__  # type: ignore[attr-defined,unused-ignore]
    home = library.library_module(space.get("__name__"))
    where: Any = space
    if space is vars(Place.main) or (home is not None and vars(home) is space):
        where = space["__name__"] if home else "__main__"
        walk.facts.packages.update([top_level(where)] if home else [])
    arguments = (location, function.__code__, where, function.__closure__)
    return new_function, arguments, state, None, None, set_attributes


def new_function(location: str | None, code: CodeType, where: Any, closure: tuple[CellType, ...] | None) -> Any:
    space = resolve(("vars", where)) if isinstance(where, str) else where
    return anchors.remake(
        location,
        lambda old: isinstance(old, FunctionType) and old.__globals__ is space,
        lambda: FunctionType(code, space, closure=closure),
    )


def set_attributes(obj: Any, state: dict[str, Any]) -> None:
    for name, value in state.items():
        setattr(obj, name, value)


def reduce_cell(walk: Walk, cell: CellType) -> Any:
    try:
        state = {"cell_contents": cell.cell_contents}
    except ValueError:
        state = {}
    return CellType, (), state, None, None, set_attributes


def _class_state(cls: type) -> dict[str, Any]:
    def is_state(name: str, value: Any) -> bool:
        made_with_it = isinstance(value, GetSetDescriptorType | MemberDescriptorType) and value.__objclass__ is cls
        return not made_with_it and name not in _NOT_CLASS_STATE and not (name == "__annotations__" and value == {})

    return {name: value for name, value in vars(cls).items() if is_state(name, value)}


def reduce_class(walk: Walk, cls: type) -> Any:
    location = walk.owns(cls)
    if location is None:
        return walk.unsavable(cls, [cls.__module__, cls.__qualname__])
    _note_home(walk, cls)
    state = _class_state(cls)
    if not walk.saving:
        state.pop("__firstlineno__", None)
    state["__doc__"] = vars(cls).get("__doc__")
    state[_ORDER] = [name for name in vars(cls) if name in state or name in _ALWAYS_THERE]
    if isinstance(cls, ABCMeta):
        registered = [ref() for ref in _abc._get_dump(cls)[0]]
        state[_REGISTRY] = sorted(filter(None, registered), key=lambda other: (other.__module__, other.__qualname__))
    header = {name: vars(cls)[name] for name in ("__module__", "__slots__", "__orig_bases__") if name in vars(cls)}
    arguments = (location, type(cls), cls.__name__, cls.__bases__, {**header, "__qualname__": cls.__qualname__})
    return new_class, arguments, state, None, None, set_class_state


def new_class(location: str, meta: Any, name: str, bases: tuple[type, ...], header: dict[str, Any]) -> Any:
    def fits(old: Any) -> bool:
        same = type(old) is meta and old.__bases__ == bases and vars(old).get("__slots__") == header.get("__slots__")
        # An enumeration would get new members, while other values hold the old ones.
        return same and not isinstance(old, EnumMeta)

    def make() -> Any:
        ancestors = {ancestor for base in bases for ancestor in base.__mro__}
        hooks = {one: hook for one in ancestors if isinstance(hook := vars(one).get("__init_subclass__"), classmethod)}
        try:
            for ancestor in hooks:
                type.__setattr__(ancestor, "__init_subclass__", classmethod(lambda cls: None))
            cls = type.__new__(meta, name, bases, header)
        finally:
            for ancestor, hook in hooks.items():
                type.__setattr__(ancestor, "__init_subclass__", hook)
        if isinstance(cls, ABCMeta):
            _abc._abc_init(cls)
        return cls

    return anchors.remake(location, fits, make)


def set_class_state(cls: type, state: dict[str, Any]) -> None:
    for name in _class_state(cls):
        type.__delattr__(cls, name)
    registered, order = state.pop(_REGISTRY, None), state.pop(_ORDER)
    # Python 3.14 keeps these two under other names than the ones that set them.
    spelt = {"__annotate_func__": "__annotate__"}
    for name, value in state.items():
        type.__setattr__(cls, spelt.get(name, name), value)
    space = namespace_of(cls)
    space.update([(name, space.pop(name)) for name in order if name in space])
    if registered is not None:
        _abc._reset_registry(cls)
        _abc._reset_caches(cls)
        for other in registered:
            _abc._abc_register(cls, other)


def reduce_module(walk: Walk, module: ModuleType) -> Any:
    location = walk.owns(module)
    space = vars(module)
    name, file = str(space.get("__name__")), space.get("__file__")
    if location is None:
        return walk.unsavable(module, [name])
    walk.facts.needs.add(f"module:{name}")
    state = {key: value for key, value in space.items() if key not in _IMPORT_FIELDS}
    folders = [portable(folder) for folder in space["__path__"]] if "__path__" in space else None
    where = (portable(file) if isinstance(file, str) else None, folders, space.get("__spec__") is not None)
    return new_module, (location, name), (state, where), None, None, set_module_state


def new_module(location: str, name: str) -> Any:
    return anchors.remake(location, lambda old: isinstance(old, ModuleType), lambda: ModuleType(name))


def set_module_state(
    module: ModuleType, saved: tuple[dict[str, Any], tuple[str | None, list[str] | None, bool]]
) -> None:
    state, (file, folders, has_spec) = saved
    space = vars(module)
    space.clear()
    space.update(state, __builtins__=vars(sys.modules["builtins"]), __loader__=None, __spec__=None)
    if file is not None:
        space["__file__"] = local(file)
    if folders is not None:
        space["__path__"] = [local(folder) for folder in folders]
    if has_spec:
        loader = space["__loader__"] = None if file is None else SourceFileLoader(space["__name__"], local(file))
        spec = space["__spec__"] = ModuleSpec(space["__name__"], loader, origin=space.get("__file__"))
        spec.submodule_search_locations = space.get("__path__")
        spec.has_location = file is not None
