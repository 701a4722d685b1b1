"""Notices a step changing a library's own state, where no adapter can put that back."""

from __future__ import annotations

import builtins
from operator import is_
from types import ModuleType

from ..packages import is_setter, public_name
from ..support import ABSENT, ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..values.library import Reference

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

#: Tables that have a location of their own, or that libraries keep for themselves.
_TRACKED_ELSEWHERE = {"path", "argv", "modules", "filters", "path_importer_cache", "handlers"}


def _shallow(table: Any) -> list[Any]:
    return [*table, *table.values()] if type(table) is dict else list(table)


def _same_items(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(is_, a, b))


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b)


def _read(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except Exception:
        return ABSENT


class Insides:
    """Watches the library objects that one step can reach."""

    def __init__(self) -> None:
        self._tables: dict[int, tuple[str, Any, list[Any]]] = {}
        self._properties: dict[tuple[int, str], tuple[str, Any, Any]] = {}
        #: The packages of which it reaches a function that is named like a setter.
        self.with_setters: set[str] = set()

    def watch(self, reference: Reference, owner: Any, mentions: set[str], stored: set[str]) -> None:
        if reference[0] != "global" or isinstance(owner, ModuleType | type):
            return
        package, name = public_name(reference[1]), reference[2].rpartition(".")[2]
        if type(owner) in (dict, list, set):
            if name not in _TRACKED_ELSEWHERE:
                self._tables.setdefault(ident(owner), (package, owner, _shallow(owner)))
            return
        # A plain method of a class changes the instance that it is called on, which is a variable's affair.
        stands_alone = isinstance(owner, classmethod | staticmethod) or (callable(owner) and name == reference[2])
        methods = [one for one in mentions if is_setter(package, one) and hasattr(type(owner), one)]
        if methods or (stands_alone and is_setter(package, name)):
            self.with_setters.add(package)
        for field in stored:
            if hasattr(getattr(type(owner), field, None), "__set__"):
                value = _read(owner, field)
                if _same(value, _read(owner, field)):
                    self._properties.setdefault((ident(owner), field), (package, owner, value))

    def changed(self) -> set[str]:
        """The packages of which a table or a property is no longer as it was."""
        found = {
            package for package, table, before in self._tables.values() if not _same_items(before, _shallow(table))
        }
        for (_, field), (package, owner, before) in self._properties.items():
            if not _same(before, _read(owner, field)):
                found.add(package)
        return found
