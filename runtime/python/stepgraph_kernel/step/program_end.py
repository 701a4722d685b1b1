"""What a script leaves to be done when it ends: exit handlers, and the threads and children to wait for."""

from __future__ import annotations

import atexit
import sys

from ..observe import background
from ..state.settings import Setting
from ..support import stdlib
from ..values.library import global_reference, library_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

HANDLERS = "state:exit handlers"
#: Every step of a script reads this, since what such work prints lands in whichever step is running.
BACKGROUND = "state:background work"


def _children() -> list[Any]:
    """Those that run the session's code. Pools and managers take their class of process from a context."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or not hasattr(multiprocessing, "active_children"):
        return []
    return [
        child
        for child in multiprocessing.active_children()
        if type(child) is multiprocessing.Process or library_module(type(child).__module__) is None
    ]


def _setting(values: dict[str, Any]) -> Setting:
    setting = Setting("atexit", lambda _: dict(values), lambda _, given: values.update(given))
    setting.baseline = setting.read()
    return setting


class ProgramEnd:
    def __init__(self) -> None:
        #: Functions with their arguments. Those that libraries register stay with `atexit` itself.
        self._exit: dict[str, Any] = {"handlers": ()}
        self._background: dict[str, Any] = {"work": None}
        self.settings = {HANDLERS: _setting(self._exit), BACKGROUND: _setting(self._background)}
        self.has_ended = False
        register, unregister = atexit.register, atexit.unregister

        def own_register(function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
            if library_module(sys._getframe(1).f_globals.get("__name__")) or not callable(function):
                return register(function, *args, **named)
            self._exit["handlers"] += ((function, args, named),)
            return function

        def own_unregister(function: Callable[..., Any], /) -> None:
            if any(one[0] == function for one in self._exit["handlers"]):
                self._exit["handlers"] = tuple(one for one in self._exit["handlers"] if one[0] != function)
            unregister(function)

        for name, function in (("register", own_register), ("unregister", own_unregister)):
            function.__module__, function.__name__, function.__qualname__ = "atexit", name, name
            setattr(atexit, name, function)
            global_reference(function, "atexit", name)

    @property
    def is_busy(self) -> bool:
        return self._background["work"] is not None

    def look_for_work(self, *, left_jobs: bool) -> None:
        """After a step that could have started some, or waited for it."""
        workers = [*background.threads(), *_children()]
        busy = not self.has_ended and (left_jobs or any(not one.daemon for one in workers))
        # A generator cannot be saved, so a step that needs the work has the step that started it replayed.
        self._background["work"] = (self._background["work"] or (None for _ in ())) if busy else None

    def end(self) -> None:
        """As the interpreter does it. This process is of no use for another step afterwards."""
        self.has_ended = True
        if threading := sys.modules.get("threading"):
            threading._shutdown()
        while self._exit["handlers"]:
            *rest, (function, args, named) = self._exit["handlers"]
            self._exit["handlers"] = tuple(rest)
            try:
                function(*args, **named)
            except (Exception, SystemExit) as error:
                sys.stderr.write(f"Exception ignored in atexit callback: {function!r}\n")
                frames = error.__traceback__ and error.__traceback__.tb_next
                stdlib("traceback").print_exception(type(error), error, frames)
        atexit._run_exitfuncs()
