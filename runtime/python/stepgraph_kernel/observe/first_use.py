"""Tells something that a library fills in on first use from something that a step asked it to set.

Both look alike afterwards, so this looks at who could have written it. The answer is likely and not sure.
"""

from __future__ import annotations

from itertools import pairwise
from types import FunctionType, ModuleType

from ..code_facts import facts_of
from ..support import ABSENT, ident, stdlib
from ..values.library import library_module
from .containers import NAMES, OBJECT, PROBE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

    from .containers import Node

    Functions = list[tuple[str, CodeType]]

#: The flags of a function that takes `*args` or `**options`.
_STARRED = 0x04 | 0x08


class Filling:
    """An empty place has been given a value."""

    def __init__(self, setters: set[str], *, doubtful: bool) -> None:
        #: A step that mentions one of these names may have asked for it.
        self.setters = setters
        #: A function that takes a value may have done it.
        self.doubtful = doubtful


def filling(node: Node, key: Any, old: Any, new: Any) -> Filling | None:
    """None if the change is of another kind, or no function of the library accounts for it."""
    added = _added(node, old, new)
    if added is None or any(map(_is_the_sessions, added)):
        return None
    is_attribute = node.role == NAMES
    while node.role != NAMES and node.parent is not None:
        node, key = node.parent, node.name
    near = [(name, function.__code__) for name, function in _functions_near(node)]
    users = [(name, code) for name, code in near if key in facts_of(code).mentions]
    if not users:
        return None
    is_method = not isinstance(node.holder, ModuleType)
    setters, doubtful = _of_attribute(users, key, old) if is_attribute else _of_item(users)
    doubtful |= any(
        code.co_argcount + code.co_kwonlyargcount > is_method or code.co_flags & _STARRED for _, code in setters
    )
    return Filling({key, *(name for name, _ in (users if doubtful else setters))}, doubtful=doubtful)


def _of_attribute(users: Functions, key: str, old: Any) -> tuple[Functions, bool]:
    """Those that can set it, and whether that leaves a doubt whatever their parameters."""
    writers = [(name, code) for name, code in users if _may_assign(name, code, key)]
    setters = [(name, code) for name, code in writers if not _fills_if_empty(code, key)]
    # A function without parameters can switch a flag on, as `enable()` does.
    return setters, not writers or (bool(setters) and old is not None)


def _of_item(users: Functions) -> tuple[Functions, bool]:
    """The same for an item of a container."""
    return users, not any(facts_of(code).assigns or "update" in code.co_names for _, code in users)


def _added(node: Node, old: Any, new: Any) -> list[Any] | None:
    if node.role == OBJECT:
        before = set(map(ident, old))
        added = [value for value in node.values if ident(value) not in before]
        return None if len(before) + len(added) > len(node.values) else added
    return [new] if node.role != PROBE and (old is ABSENT or old is None or old is False) else None


def _may_assign(name: str, code: CodeType, key: str) -> bool:
    facts = facts_of(code)
    return key in facts.assigned_globals or (key in facts.stored and name != "__init__")


def _fills_if_empty(code: CodeType, key: str) -> bool:
    """Each assignment has the form `if key is None: key = make()`, with no local variable in the value."""
    statements: list[list[Any]] = [[]]
    for one in stdlib("dis").get_instructions(code):
        statements[-1].append(one)
        if one.opname.startswith(("STORE_", "POP_")):
            statements.append([])
    forms = []
    for guard, (*value, store) in pairwise([[], *filter(None, statements)]):
        if store.opname in ("STORE_ATTR", "STORE_GLOBAL") and store.argval == key:
            is_guarded = any(one.argval == key for one in guard) and "JUMP" in guard[-1].opname
            variables = [one for one in value if one.opname.startswith(("LOAD_FAST", "LOAD_DEREF"))]
            owner = value[-1:] if store.opname == "STORE_ATTR" else []
            forms.append(is_guarded and all(one in owner and type(one.argval) is str for one in variables))
    return bool(forms) and all(forms)


def _is_the_sessions(value: Any) -> bool:
    module = getattr(value, "__module__", None) if isinstance(value, FunctionType | type) else type(value).__module__
    return library_module(module) is None


def _functions_near(node: Node) -> Iterator[tuple[str, FunctionType]]:
    """Those of the module that the attribute is in, or that its class is in, with the methods of its classes."""
    holder = node.holder
    cls = holder if isinstance(holder, type) else type(holder)
    modules = [holder] if isinstance(holder, ModuleType) else [library_module(base.__module__) for base in cls.__mro__]
    spaces = [vars(module) for module in modules if module and module.__name__ != "builtins"]
    spaces += [vars(value) for space in spaces for value in space.values() if issubclass(type(value), type)]
    for space in spaces:
        for name, value in list(space.items()):
            parts: list[Any] = [value.fget, value.fset] if type(value) is property else [value]
            for part in parts:
                function = part.__func__ if type(part) in (classmethod, staticmethod) else part
                while type(function) is FunctionType:
                    yield name, function
                    function = vars(function).get("__wrapped__")
