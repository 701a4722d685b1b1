"""Reads the number that CPython gives a dictionary at each change (PEP 509), which spares a look at its items.

From 3.13 on, an instance's attributes can change without it, so there it is not used.
"""

from __future__ import annotations

import builtins
import sys
from operator import attrgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

#: It follows the object's header and the number of items.
_OFFSET = object.__basicsize__ + 8
_value = attrgetter("value")
_at: Any = None


def _view_maker() -> Any:
    """False where the number is not to be had, or does not behave as described."""
    if sys.implementation.name != "cpython" or sys.version_info >= (3, 13) or sys.maxsize < 1 << 32:
        return False
    # It is not imported here, since a step's import may be under way.
    if "ctypes" not in sys.modules:
        return False
    at = sys.modules["ctypes"].c_uint64.from_address
    trial = {"a": 1}
    view = at(id(trial) + _OFFSET)
    before = view.value
    trial["a"] = 2
    return view.value != before and at


class DictVersions:
    def __init__(self, dictionaries: Iterable[dict[Any, Any]]) -> None:
        global _at
        if _at is None:
            _at = _view_maker()
        # The views point into them.
        self._dictionaries = tuple(dictionaries)
        self._views = [_at(id(one) + _OFFSET) for one in self._dictionaries] if _at else None

    def read(self) -> list[int] | None:
        """While this gives an equal list, none of the dictionaries has changed."""
        return None if self._views is None else [*map(_value, self._views)]
