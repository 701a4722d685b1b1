"""Keeps the identity of strings that code tests with `is`, such as `argparse.SUPPRESS` or `MISSING = "missing"`.

A pickler asks no reducer about a string. So a stand-in is pickled first, and its place in the memo goes to the string.
"""

from __future__ import annotations

import sys
from functools import cache

from .library import library_module
from .walk import resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from .facts import Facts

_LONGEST = 100


class Sentinel:
    def __init__(self, text: str, recipe: tuple[Any, ...]) -> None:
        self.text, self.recipe = text, recipe


def _may_be_sentinel(value: object) -> bool:
    """The interpreter has only one of each shorter string anyway."""
    return type(value) is str and 1 < len(value) <= _LONGEST and value.isascii()


@cache
def _constants_of(module: str) -> list[Sentinel]:
    return [
        Sentinel(value, (resolve, (("global", module, name),)))
        for name, value in list(getattr(library_module(module), "__dict__", {}).items())
        if _may_be_sentinel(value) and name.isupper()
    ]


def _is_interned(text: str) -> bool:
    """Asks with a copy, since interning the string itself would change what `is` says of it."""
    return sys.intern(text.encode().decode()) is text


def announce(pickler: Any, facts: Iterable[Facts], values: Iterable[Any]) -> None:
    """Writes one pickle, for the constants of the modules whose classes are used and the literals among `values`."""
    modules = sorted({owner[1] for one in facts for owner in one.owners if owner[0] == "global"})
    literals = sorted(value for value in values if _may_be_sentinel(value) and _is_interned(value))
    found = [Sentinel(text, (sys.intern, (text,))) for text in literals]
    found += [sentinel for module in modules for sentinel in _constants_of(module)]
    by_address = {id(sentinel.text): sentinel for sentinel in found}
    pickler.dump(list(by_address.values()))
    memo = pickler.memo.copy() if by_address else {}
    for address, sentinel in by_address.items():
        # The memo must keep its size, from which the next place is counted.
        place, _ = memo[id(sentinel)] if address in memo else memo.pop(id(sentinel))
        memo[address] = (place, sentinel.text)
    if memo:
        pickler.memo = memo
