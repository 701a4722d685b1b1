"""The numbers in default names, such as `Thread-2` and `ThreadPoolExecutor-0_1`.

They are in force only while a step runs that names one of these packages. Threads that other libraries start, often
once for each process, are not counted.
"""

from __future__ import annotations

import sys
from itertools import count

from ..support import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COUNTERS = "state:counters"
COUNTING = {"threading", "concurrent", "multiprocessing", "asyncio"}
#: By module: the class that has the counter, if any, its attribute, and its first number.
_PLACES = {
    "threading": ("", "_counter", 1),
    "concurrent.futures.thread": ("ThreadPoolExecutor", "_counter", 0),
    "multiprocessing.process": ("", "_process_counter", 1),
}


def _swap(module: str, number: int) -> int | None:
    """Makes `number` the module's next, and returns the one that was."""
    cls, name, _ = _PLACES[module]
    owner: Any = getattr(sys.modules.get(module), cls, None) if cls else sys.modules.get(module)
    old = getattr(owner, name, None)
    counter = getattr(old, "__self__", old)
    if not isinstance(counter, count):
        return None
    setattr(owner, name, count(number) if counter is old else count(number).__next__)
    return int(next(counter))


class Counters:
    def __init__(self) -> None:
        self._next: dict[str, int] = {}

    def get(self, location: str) -> Any:
        return dict(self._next) or ABSENT

    def put(self, location: str, value: dict[str, int]) -> None:
        self._next = dict(value)

    def clear(self, location: str) -> None:
        self._next = {}

    def enter(self) -> None:
        for module in self._next:
            __import__(module)
        for module, (_, _, first) in _PLACES.items():
            _swap(module, self._next.get(module, first))

    def leave(self) -> None:
        found = {module: _swap(module, first) for module, (_, _, first) in _PLACES.items()}
        self._next = {module: number for module, number in found.items() if number and number != _PLACES[module][2]}
