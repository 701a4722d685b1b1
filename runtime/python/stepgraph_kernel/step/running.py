"""Runs a step's code, with the step's patches, modules and limits in force and nothing else."""

from __future__ import annotations

import builtins
import sys
from _signal import SIGINT, signal
from sys import getrecursionlimit, setrecursionlimit
from time import perf_counter

from ..observe import background, descriptors
from ..observe.imports import with_parents
from ..observe.watcher import Sightings
from ..packages import OPENS_FILES_UNSEEN, UNSEEN_FILE_FUNCTIONS
from ..state.counters import COUNTING
from ..state.patches import BUILTINS, PATCHES
from ..state.places import kind_of, subject_of
from ..state.settings import Core
from ..support import RECURSION_LIMIT, Detour, stdlib
from ..values.convert import small_json
from ..values.library import index_interpreter, library_module
from ..values.logs import present_handlers
from . import errors
from .displays import flush_streams, text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from ..interpreter import Interpreter
    from .reach import Reach
    from .source import Source

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

_COROUTINE = 0x80
#: The kernel's frames below a step, which must not count against its recursion limit.
_OWN_FRAMES = 16
_IN_USE = ("already in use", "already open", "unable to lock", "set lock", "is locked", "resource busy")
_loop: Any = None


def hide_own_frames() -> None:
    def get_limit() -> int:
        return getrecursionlimit() - _OWN_FRAMES

    def set_limit(limit: int) -> None:
        setrecursionlimit(min(limit + _OWN_FRAMES, 2**31 - 1) if limit > 0 else limit)

    for name, function in (("getrecursionlimit", get_limit), ("setrecursionlimit", set_limit)):
        function.__module__, function.__name__, function.__qualname__ = "sys", name, name
        setattr(sys, name, function)


def _interrupt(number: int, frame: Any) -> None:
    raise KeyboardInterrupt


def _ignore(number: int, frame: Any) -> None:
    pass


def _evaluate(code: CodeType, space: dict[str, Any]) -> Any:
    global _loop
    result = eval(code, space)
    if not code.co_flags & _COROUTINE:
        return result
    # One loop for all steps, since a lock or a client belongs to the loop that it was first used in.
    asyncio = stdlib("asyncio")
    _loop = _loop or asyncio.new_event_loop()
    asyncio.set_event_loop(_loop)
    try:
        return _loop.run_until_complete(result)
    except BaseException:
        for task in asyncio.all_tasks(_loop):
            task._log_destroy_pending = False
        _loop = None
        raise


def _forget_running_loop() -> None:
    """An interrupt while a loop starts or stops leaves it marked as running, and then no other can run."""
    if mark := getattr(sys.modules.get("asyncio.events"), "_set_running_loop", None):
        mark(None)


def _reopen_streams() -> None:
    """A step that closes `sys.stdout` must not silence the steps that run after it has been edited."""
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        if getattr(sys, name).closed:
            stream = open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
            vars(sys).update({name: stream, f"__{name}__": stream})
            index_interpreter()


class Running:
    """One execution, and what was seen of it."""

    def __init__(self, interpreter: Interpreter, source: Source, reach: Reach, tainted: set[str]) -> None:
        self._interpreter = interpreter
        self.source = source
        self._reach = reach
        self.seen = Sightings(tainted)
        self.shown: dict[str, Any] = {}
        self.error: dict[str, Any] | None = None
        #: It was interrupted or detoured, which `mayRaise` does not cover.
        self.stopped = False
        self.exited = False
        #: Its error may come of a file or a port being in use.
        self.was_refused = False
        self.left_threads = False
        self.left_jobs = False
        self.duration_ms = 0.0
        self.modules_touched: list[str] = []
        self.packages_touched: set[str] = set()

    def run(self) -> None:
        interpreter, reach = self._interpreter, self._reach
        watcher = interpreter.watcher
        if not reach.closed:
            interpreter.displays.begin()
            modules = [subject_of(location) for location in reach.roots if kind_of(location) == "module"]
            interpreter.imports.enter(
                modules, lambda name: f"module:{name}" in interpreter.live.view, "modules" in reach.mentions
            )
        owners = [*reach.owners, *(("module", name) for name in with_parents(reach.imports) if library_module(name))]
        owners += [("module", "builtins")] * ("__builtins__" in reach.mentions)
        interpreter.patches.enter(
            [BUILTINS] if reach.closed else [BUILTINS, PATCHES], reach.mentions, reach.stored, owners
        )

        counts = not reach.packages.isdisjoint(COUNTING)
        if counts:
            interpreter.counters.enter()
        threads, numbers = background.threads(), descriptors.open_now(reach.packages, reach.mentions)
        error: BaseException | None = None
        started = perf_counter()
        try:
            try:
                watcher.seen = self.seen
                signal(SIGINT, _interrupt)
                interpreter.channel.notify({"kind": "started"})
                self._declare_files()
                started = perf_counter()
                setrecursionlimit(Core.recursion_limit + _OWN_FRAMES)
                try:
                    self._run_code()
                finally:
                    Core.recursion_limit = getrecursionlimit() - _OWN_FRAMES
            finally:
                signal(SIGINT, _ignore)
        except BaseException as raised:
            signal(SIGINT, _ignore)
            error = raised
        self.duration_ms = (perf_counter() - started) * 1000
        setrecursionlimit(RECURSION_LIMIT)
        flush_streams()
        insides = interpreter.patches.leave()
        self.packages_touched = insides.changed() | (set() if self.source.only_imports else insides.with_setters)
        if counts:
            interpreter.counters.leave()
        watcher.seen, watcher.quiet = None, 0
        self.seen.conclude()
        if numbers is not None and not numbers.issuperset(descriptors.open_now(reach.packages, reach.mentions) or ()):
            self.packages_touched.add(descriptors.PACKAGE)
        if error is not None:
            _forget_running_loop()
        if not reach.closed:
            self._flush_native_streams()
            self.modules_touched = interpreter.imports.leave()
            self.left_threads = not background.threads() <= threads
            self.left_jobs = background.may_have_left_jobs(reach.packages, reach.mentions)
            _reopen_streams()
        self._conclude(error)
        interpreter.channel.notify({"kind": "finished"})

    def _run_code(self) -> None:
        interpreter, source = self._interpreter, self.source
        if source.body:
            _evaluate(source.body, interpreter.space)
        value = _evaluate(source.trailing, interpreter.space) if source.trailing else None
        if value is not None:
            self.shown = {"repr": text_of(value), **dict(zip(["value"], small_json(value), strict=False))}
            interpreter.displays.show_trailing(value)
        if not self._reach.closed:
            interpreter.displays.end()

    def _declare_files(self) -> None:
        """For what the step can do to files without opening them, or where no event tells of it."""
        interpreter, reach = self._interpreter, self._reach
        watcher = interpreter.watcher
        for handle in reach.handles:
            for path in handle.paths:
                watcher.read_path(path, "file")
                if handle.writes:
                    watcher.intend(path)
        for name in with_parents(self.source.own_imports):
            if "." not in name:
                interpreter.imports.look_for(name)
        if self.source.only_imports or reach.closed:
            return
        if "logging" in reach.packages:
            present_handlers([root.facts for root in reach.roots.values()], with_streams="stream" in reach.mentions)
        native = not reach.packages.isdisjoint(OPENS_FILES_UNSEEN) or any(
            map(_has_native_code, interpreter.unknown(reach.packages))
        )
        by_name = not reach.mentions.isdisjoint(UNSEEN_FILE_FUNCTIONS) or "dir_fd" in reach.strings
        attaches = "sqlite3" in reach.packages and any(
            text.lstrip().lower().startswith(("attach", "vacuum into")) for text in reach.strings
        )
        if native or by_name or attaches or reach.unseen_files or reach.uses_descriptors:
            watcher.go_untracked()

    def _flush_native_streams(self) -> None:
        """C's `stdout` is buffered when it is a pipe."""
        if self._reach.libraries or "ctypes" in self._reach.packages:
            try:
                stdlib("ctypes").CDLL(None).fflush(None)
            except (OSError, ImportError, AttributeError):
                return

    def _conclude(self, error: BaseException | None) -> None:
        if isinstance(error, SystemExit) and self._interpreter.document and error.code in (0, None):
            self.exited = True
        elif error is not None:
            self.stopped = isinstance(error, KeyboardInterrupt | Detour)
            self.error = errors.describe(error)
            text = self.error["message"].lower()
            self.was_refused = any(sign in text for sign in _IN_USE)
            # The frames hold the step's open files, which must be closed before the host undoes them.
            error.__traceback__ = error.__context__ = error.__cause__ = None


def _has_native_code(package: str) -> bool:
    """One that has not been imported yet may have."""
    if package not in sys.modules:
        return True
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0].strip("_") == package]
    return any(str(getattr(module, "__dict__", {}).get("__file__")).endswith((".so", ".pyd")) for module in modules)
