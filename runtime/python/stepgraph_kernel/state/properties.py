"""Notices a step assigning to a property of a library's object, whose value may lie in native code."""

from __future__ import annotations

import builtins
from types import ModuleType

from ..packages import public_name
from ..support import ABSENT, ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..values.library import Reference

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b)


def _read(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except Exception:
        return ABSENT


class Properties:
    """Of the library objects that one step can reach."""

    def __init__(self) -> None:
        self._before: dict[tuple[int, str], tuple[Reference, Any, Any]] = {}

    def watch(self, reference: Reference, owner: Any, stored: set[str]) -> None:
        if reference[0] != "global" or isinstance(owner, ModuleType | type):
            return
        for field in stored:
            descriptor = getattr(type(owner), field, None)
            # A property that is written in Python keeps its value where the observation of library state finds it.
            if hasattr(descriptor, "__set__") and not isinstance(descriptor, property):
                value = _read(owner, field)
                if _same(value, _read(owner, field)):
                    self._before.setdefault((ident(owner), field), (reference, owner, value))

    def changed(self) -> dict[str, str]:
        """For each package, a property that is no longer as it was."""
        return {
            public_name(reference[1]): f"{reference[1]}.{reference[2]}.{field}"
            for (_, field), (reference, owner, before) in self._before.items()
            if not _same(before, _read(owner, field))
        }
