"""Attributes that steps set on library modules and classes.

Patches are in force only while a step runs, so the kernel and the references in saved values see the originals.
Those on `sys` and `builtins` concern every step and are `state:builtins`; the rest are `state:patches`.
"""

from __future__ import annotations

import builtins
import sys
from types import ModuleType

from ..support import ABSENT, ident
from ..values import library
from ..values.walk import resolve
from .properties import Properties

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..values.library import Reference

    #: A library object, and the name of an attribute of it.
    Key = tuple[Reference, str]

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

BUILTINS, PATCHES = "state:builtins", "state:patches"
#: With these, code can set an attribute whose name it does not spell after a dot.
_SETS_ANY = {"setattr", "delattr", "patch", "__dict__", "vars", "__setattr__", "MonkeyPatch", "exec", "__builtins__"}
_REDIRECTS = {"redirect_stdout", "redirect_stderr"}
_SETS_ANY |= _REDIRECTS
_NOT_PATCHES = {"last_type", "last_value", "last_traceback", "last_exc", "__warningregistry__", "__slotnames__"}


def _assign(owner: Any, name: str, value: Any) -> None:
    if isinstance(owner, type):
        if value is not ABSENT:
            type.__setattr__(owner, name, value)
        elif name in vars(owner):
            type.__delattr__(owner, name)
    elif value is ABSENT:
        vars(owner).pop(name, None)
    else:
        vars(owner)[name] = value


class Patches:
    def __init__(self) -> None:
        #: A value is in a tuple, which is empty for a deleted attribute.
        self._patches: dict[str, dict[Key, tuple[Any, ...]]] = {BUILTINS: {}, PATCHES: {}}
        self._originals: dict[Key, tuple[Any, Any]] = {}
        self._watched: dict[int, tuple[Reference, Any, dict[str, Any]]] = {}
        self._properties = Properties()
        self._mentions: set[str] = set()
        self._stored: set[str] | None = set()

    def get(self, location: str) -> Any:
        return dict(self._patches[location]) or ABSENT

    def put(self, location: str, value: dict[Key, tuple[Any, ...]]) -> None:
        self._patches[location] = dict(value)

    def clear(self, location: str) -> None:
        self._patches[location] = {}

    def enter(
        self, locations: Iterable[str], mentions: set[str], stored: set[str], owners: Iterable[Reference]
    ) -> None:
        """Puts the patches at `locations` in force, and watches what code that mentions these names could patch."""
        self._mentions, self._stored = set(), set()
        self.widen(mentions, stored)
        patches = [(key, resolve(key[0]), value) for one in locations for key, value in self._patches[one].items()]
        found = [(reference, _resolve_quietly(reference)) for reference in owners]
        for key, owner, value in patches:
            self._originals[key] = (owner, vars(owner).get(key[1], ABSENT))
            _assign(owner, key[1], value[0] if value else ABSENT)
        for reference, owner in found + [(("module", "sys"), sys)] * (not mentions.isdisjoint(_REDIRECTS)):
            self.watch(reference, owner)

    def widen(self, mentions: set[str], stored: set[str]) -> None:
        self._mentions |= mentions
        if self._stored is not None:
            self._stored = self._stored | stored if mentions.isdisjoint(_SETS_ANY) else None

    def watch(self, reference: Reference, owner: Any) -> None:
        """Takes note of an object as it is now, and of what the code can get to from it by the names it mentions."""
        self._properties.watch(reference, owner, self._mentions if self._stored is None else self._stored)
        is_instance = not isinstance(owner, ModuleType | type)
        has_fields = bool(self._stored) and type(getattr(owner, "__dict__", None)) is dict
        if ident(owner) in self._watched or (is_instance and not has_fields):
            return
        space = vars(owner)
        may_patch = self._stored is None or bool(self._stored)
        self._watched[ident(owner)] = (reference, owner, dict(space)) if may_patch else (reference, None, {})
        for name in self._mentions & space.keys():
            inner = space[name]
            if isinstance(inner, ModuleType):
                self.watch_module(inner)
            elif not name.startswith("__") and not (self._is_patch(owner, name) and not isinstance(inner, type)):
                path = name if reference[0] == "module" else f"{reference[2]}.{name}"
                named = isinstance(inner, type) and library.global_reference(
                    inner, inner.__module__, inner.__qualname__
                )
                if named or not isinstance(inner, type):
                    self.watch(named or ("global", reference[1], path), inner)

    def _is_patch(self, owner: Any, name: str) -> bool:
        """What a step has attached to a library is a value like any other, and no part of the library."""
        return any(key[1] == name and patched is owner for key, (patched, _) in self._originals.items())

    def watch_module(self, module: Any) -> None:
        if library.is_library_module(module) and sys.modules.get(name := module.__name__) is module:
            self.watch(("module", name), module)

    def leave(self) -> dict[str, str]:
        """Records the new patches and lifts them all. Returns, by package, a native property that was changed."""
        for reference, owner, before in self._watched.values():
            if owner is None:
                continue
            now = vars(owner)
            names = (before.keys() | now.keys()) - _NOT_PATCHES if self._stored is None else self._stored
            for name in sorted(names):
                old, new = before.get(name, ABSENT), now.get(name, ABSENT)
                if new is not old and not self._is_housekeeping(name, old, new):
                    self._originals.setdefault((reference, name), (owner, old))
        for key, (owner, original) in self._originals.items():
            patches = self._patches[BUILTINS if key[0][1] in ("sys", "builtins") else PATCHES]
            now = vars(owner).get(key[1], ABSENT)
            if now is original:
                patches.pop(key, None)
            else:
                patches[key] = () if now is ABSENT else (now,)
                _assign(owner, key[1], original)
        properties, self._originals, self._watched, self._properties = self._properties, {}, {}, Properties()
        return properties.changed()

    def _is_housekeeping(self, name: str, old: Any, new: Any) -> bool:
        """Libraries attach their submodules and fill their own private globals."""
        submodule = old is ABSENT and isinstance(new, ModuleType) and new.__name__.endswith(f".{name}")
        return submodule or (name.startswith("_") and name not in self._mentions and not name.endswith("__"))


def _resolve_quietly(reference: Reference) -> Any:
    try:
        return resolve(reference)
    except Exception:
        return None
