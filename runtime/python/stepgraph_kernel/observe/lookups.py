"""Sees a library look a name up among the step's globals, as `df.query("a > @low")` or a query on a frame does.

When a library gets hold of a frame or of the main module, the variables that the step has not read get keys that tell
when they are compared or hashed. Until then the globals are a plain dictionary, at full speed.
"""

from __future__ import annotations

import builtins
import sys
from types import ModuleType

from ..packages import in_stdlib
from ..support import Detour, is_kernel_module, top_level
from ..values.library import library_module
from ..values.walk import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

#: The value of a variable that belongs there and is not live. Looking it up stops the step.
_NOT_LIVE = object()


class _Key(str):
    __slots__ = ()

    def __hash__(self) -> int:
        lookups.hear(self)
        return str.__hash__(self)

    def __eq__(self, other: object) -> bool:
        equal = str.__eq__(self, other)
        if equal is True:
            lookups.hear(self)
        return equal

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str.__str__(self),)


class _Main(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        if name == "__dict__" or not name.startswith("__"):
            lookups.on_access(sys._getframe(1))
        return ModuleType.__getattribute__(self, name)


_Main.__name__ = _Main.__qualname__ = "module"


class Lookups:
    def __init__(self) -> None:
        self._space = vars(Place.main)
        #: While a step runs and has not been given the keys: gives the variables that it has not read.
        self._unread: Callable[[], Iterable[str]] | None = None
        self._watched: dict[str, bool] = {}
        self._found: dict[str, None] = {}
        self._busy = False
        self._accessed = False

    def on_get_frame(self) -> None:
        """Called by the audit hook when code asks for a frame."""
        if self._unread is not None and not self._busy:
            self._busy = True
            try:
                self.on_access(sys._getframe(1).f_back)
            finally:
                self._busy = False

    def begin(self, unread: Callable[[], Iterable[str]], *, held: bool) -> None:
        """With `held`, a library has the globals already."""
        self._unread = unread
        Place.main.__class__ = _Main
        if held:
            self._watch()

    def suspend(self) -> Callable[[], Iterable[str]] | None:
        """While a library is imported, which often looks at frames and never at variables."""
        unread, self._unread = self._unread, None
        return unread

    def resume(self, unread: Callable[[], Iterable[str]] | None) -> None:
        self._unread = unread or self._unread

    def on_access(self, frame: Any) -> None:
        if self._unread is None:
            return
        if frame and frame.f_globals.get("__name__") == "inspect":
            frame = frame.f_back
        module = frame.f_globals.get("__name__") if frame else None
        # A frame of the session's own means that native code is asking.
        by_native_code = frame is not None and library_module(module) is None
        if by_native_code or not (module is None or in_stdlib(top_level(module)) or is_kernel_module(module)):
            self._watch()

    def _watch(self) -> None:
        unread, self._unread, self._accessed = self._unread, None, True
        names = set(unread() if unread else ())
        if names:
            space = self._space
            items = [(_Key(name) if name in names else name, value) for name, value in space.items()]
            absent = sorted(names - space.keys())
            self._refill(items + [(_Key(name), _NOT_LIVE) for name in absent])
            self._watched = {**dict.fromkeys(names, True), **dict.fromkeys(absent, False)}

    def hear(self, key: str) -> None:
        name = str.__str__(key)
        if name in self._watched:
            self._found[name] = None
            if not self._watched[name]:
                raise Detour

    def end(self) -> tuple[bool, list[str]]:
        """Whether a library got hold of the globals, and the names that it looked up."""
        Place.main.__class__ = ModuleType
        watched, self._watched, self._unread = self._watched, {}, None
        if watched:
            items = [item for item in self._space.items() if item[1] is not _NOT_LIVE]
            self._refill([(sys.intern(str.__str__(key)) if type(key) is _Key else key, value) for key, value in items])
        found, self._accessed, self._found = (self._accessed, list(self._found)), False, {}
        return found

    def _refill(self, items: list[tuple[Any, Any]]) -> None:
        self._space.clear()
        self._space.update(items)


lookups = Lookups()
