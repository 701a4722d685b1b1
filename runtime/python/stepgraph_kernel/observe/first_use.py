"""Tells something that a library fills in on first use from something that a step asked it to set.

Both look alike afterwards, so this looks at who could have written it. The answer is likely and not sure.
"""

from __future__ import annotations

from types import FunctionType, ModuleType

from ..code_facts import facts_of
from ..support import ABSENT, ident
from ..values.library import library_module
from .containers import NAMES, OBJECT, PROBE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .containers import Node

#: The flags of a function that takes `*args` or `**options`.
_STARRED = 0x04 | 0x08


def fillers(node: Node, key: Any, old: Any, new: Any) -> set[str] | None:
    """The names of the functions that may have filled an empty place. None if it was no such filling."""
    if node.role == PROBE:
        return None
    if node.role == OBJECT:
        before = set(map(ident, old))
        added = [value for value in node.values if ident(value) not in before]
        if len(before) + len(added) > len(node.values):
            return None
    elif old is ABSENT or old is None or old is False:
        added = [new]
    else:
        return None
    if any(map(_is_the_sessions, added)):
        return None
    while node.role != NAMES and node.parent is not None:
        node, key = node.parent, node.name
    writers = {name for name, function in _functions_near(node) if key in facts_of(function.__code__).mentions}
    return writers or None


def is_made_on_demand(node: Node, key: Any, old: Any) -> bool:
    """It was None in a module or a class, and no function that assigns to it takes a value, as a setter does."""
    if old is not None or not isinstance(node.holder, ModuleType | type):
        return False
    in_class = isinstance(node.holder, type)
    codes = [function.__code__ for _, function in _functions_near(node) if key in function.__code__.co_names]
    writers = [
        code for code in codes if key in (facts_of(code).stored if in_class else facts_of(code).assigned_globals)
    ]
    takes_value = any(
        code.co_argcount + code.co_kwonlyargcount > in_class or code.co_flags & _STARRED for code in writers
    )
    return bool(writers) and not takes_value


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
