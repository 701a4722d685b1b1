"""Small things that the whole kernel uses."""

from __future__ import annotations

import sys
from gc import disable, enable, freeze, get_count, get_freeze_count, get_threshold, isenabled, set_threshold, unfreeze
from hashlib import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

#: As unique as `id()`, which raises an audit event and so costs a call of the kernel's hook.
ident: Callable[[object], int] = object.__hash__

#: What a location holds when it holds nothing.
ABSENT: Any = object()

#: For the kernel's own work, whatever a step has set: deep enough for most values, and safe on a C stack.
RECURSION_LIMIT = 3000


class Detour(BaseException):
    """Stops a step that has turned out to need something it was not given, or may not have."""


class CollectorPaused:
    """A block in which no cycle is collected, and so no finalizer runs unasked."""

    def __enter__(self) -> None:
        self._was_on = isenabled()
        disable()

    def __exit__(self, *error: object) -> None:
        if self._was_on:
            enable()


class LastingObjects:
    """A block whose new objects are nearly all there to stay, as those of a library's import are.

    The cycle collector would look through them once for each generation. They go straight to the oldest instead.
    """

    #: No program chooses this threshold, so it is known for the block's own.
    _THRESHOLD = 1_000_003
    _MANY = 5000
    _usual = get_threshold()[0]

    def __enter__(self) -> None:
        if get_threshold()[0] not in (0, self._THRESHOLD):
            LastingObjects._usual = get_threshold()[0]
            set_threshold(self._THRESHOLD)

    def __exit__(self, *error: object) -> None:
        # Python 3.12 freezes a few objects by itself. Those that a program has frozen must stay so.
        if get_count()[0] > self._MANY > get_freeze_count():
            freeze()
            unfreeze()
        if get_threshold()[0] == self._THRESHOLD:
            set_threshold(self._usual)


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode("utf-8", "backslashreplace")).hexdigest()[:32]


def top_level(module: str) -> str:
    return module.partition(".")[0]


def stdlib(name: str) -> Any:
    """Imports a module for the kernel's own use, past any file of the same name in the workspace."""
    if name not in sys.modules:
        path = sys.path[:]
        sys.path[:] = [entry for entry in path if isinstance(entry, str) and entry.startswith(sys.base_prefix)]
        try:
            __import__(name)
        finally:
            sys.path[:] = path
    return sys.modules[name]


def with_parents(names: Iterable[str]) -> set[str]:
    """These modules, and the packages that they are in."""
    split = [name.split(".") for name in names if name and not name.startswith(".")]
    return {".".join(parts[: count + 1]) for parts in split for count in range(len(parts))}


def is_kernel_module(name: object) -> bool:
    """Whether a module of this name is the kernel's, its codec or a user's adapter."""
    # Not `str`, which a step may have patched.
    return f"{name}".startswith("stepgraph_")
