"""Reads a word in an object's memory that differs once the object has changed, which spares a look at its items.

That look would write to their reference counts, and so copy each of their pages that a checkpoint shares.
"""

from __future__ import annotations

import builtins
import sys
from functools import partial
from operator import itemgetter
from types import CellType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

_WORD = 8
#: The address space, in words. Only words inside objects that are kept alive are read.
_memory: Any = None
#: By type, the place of the word after the object's header: a dictionary's version (PEP 509), a cell's content, and
#: the length of a list or a set. The length serves while it is 0.
_PLACES: dict[type, int] = {dict: 1, CellType: 0, list: 0, set: 1}


def _index(obj: Any, kind: type) -> int:
    # The memory starts one word above address 0.
    return (id(obj) + object.__basicsize__) // _WORD + _PLACES[kind] - 1


def _open_memory() -> Any:
    """False where it cannot be read. Drops the types whose word does not behave as described."""
    # It is not imported here, since a step's import may be under way.
    if sys.implementation.name != "cpython" or sys.maxsize < 1 << 32 or "ctypes" not in sys.modules:
        return False
    ctypes = sys.modules["ctypes"]
    memory = ctypes.cast(_WORD, ctypes.POINTER(ctypes.c_uint64))
    trials: list[Any] = [{"a": 1}, CellType(1), [], set()]
    before = [memory[_index(one, type(one))] for one in trials]
    trials[0]["a"], trials[1].cell_contents, trials[2][:] = 2, 2, [2]
    trials[3].add(2)
    for one, word in zip(trials, before, strict=True):
        # From 3.13 on, an instance's attributes can change without its dictionary's version.
        if memory[_index(one, type(one))] == word or (type(one) is dict and sys.version_info >= (3, 13)):
            del _PLACES[type(one)]
    return memory


def has_mark(container: Any, *, is_dictionary: bool) -> bool:
    global _memory
    if _memory is None:
        _memory = _open_memory()
    kind = dict if is_dictionary else type(container)
    return bool(_memory) and kind in _PLACES and (kind is dict or kind is CellType or not container)


def mark_reader(containers: list[Any]) -> Callable[[], object]:
    """While what it gives stays equal, none of them has changed. They must stay alive, and a cell's old content too."""
    indexes = [_index(one, type(one) if type(one) in _PLACES else dict) for one in containers]
    return partial(itemgetter(*indexes), _memory) if indexes else tuple
