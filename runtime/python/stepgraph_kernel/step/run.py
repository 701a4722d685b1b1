"""The second phase: runs a step's code, with the step's patches, modules and limits in force and nothing else."""

from __future__ import annotations

import builtins
import sys
from _signal import SIGINT, signal
from sys import getrecursionlimit, setrecursionlimit
from time import perf_counter

from ..observe import background, descriptors
from ..observe.declared import conclude_files, declare_files
from ..observe.lookups import lookups
from ..observe.watcher import Sightings
from ..state.counters import COUNTING
from ..state.patches import BUILTINS, PATCHES
from ..state.places import kind_of, subject_of
from ..state.settings import Core
from ..support import RECURSION_LIMIT, Detour, stdlib, with_parents
from ..values.convert import from_wire
from ..values.library import index_streams, library_module
from ..values.logs import present_handlers
from ..values.stand_ins import stand_ins
from . import errors
from .records import Ran
from .streams import flush_streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..interpreter import Interpreter
    from .reach import Reach
    from .records import Message, Prepared

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

#: The kernel's frames below a step, which must not count against its recursion limit.
_OWN_FRAMES = 16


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


def _reopen_streams() -> None:
    """A step that closes `sys.stdout` must not silence the steps that run after it has been edited."""
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        if getattr(sys, name).closed:
            stream = open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
            vars(sys).update({name: stream, f"__{name}__": stream})
            index_streams()


def run(interpreter: Interpreter, prepared: Prepared) -> Ran:
    source, reach, watcher = prepared.source, prepared.reach, interpreter.watcher
    seen = Sightings(set(prepared.request["tainted"]))
    interpreter.libraries.begin(reach.watched_packages)
    interpreter.libraries.unnoticed(lambda: _enter(interpreter, reach))
    stand_ins.used = False
    threads, numbers = background.threads(), descriptors.open_now(reach.packages, reach.mentions)
    shown: Message = {}
    error: BaseException | None = None
    started = perf_counter()
    try:
        try:
            watcher.begin(seen)
            signal(SIGINT, _interrupt)
            interpreter.channel.notify({"kind": "started"})
            declare_files(interpreter, source, reach)
            if "logging" in reach.packages and not source.only_imports:
                values = [root.facts for root in reach.roots.values()]
                present_handlers(values, with_streams="stream" in reach.mentions)
            if not reach.closed and not reach.dynamic:
                lookups.begin(lambda: _unread_names(interpreter, prepared), held=reach.holds_globals)
            started = perf_counter()
            setrecursionlimit(Core.recursion_limit + _OWN_FRAMES)
            try:
                shown = _run_code(interpreter, prepared)
            finally:
                Core.recursion_limit = getrecursionlimit() - _OWN_FRAMES
        finally:
            signal(SIGINT, _ignore)
    except BaseException as raised:
        signal(SIGINT, _ignore)
        error = raised
    duration_ms = (perf_counter() - started) * 1000
    setrecursionlimit(RECURSION_LIMIT)
    flush_streams()
    globals_accessed, looked_up = lookups.end()
    properties = interpreter.patches.leave()
    if not reach.packages.isdisjoint(COUNTING):
        interpreter.counters.leave()
    conclude_files(interpreter, source, reach)
    libraries = interpreter.libraries.end()
    libraries.setters |= properties
    left = interpreter.evaluator.conclude(seen)
    unsavable = dict.fromkeys(left.packages, "the step leaves work pending, or ends the program")
    if numbers is not None and not numbers.issuperset(descriptors.open_now(reach.packages, reach.mentions) or ()):
        unsavable[descriptors.PACKAGE] = descriptors.WHY_UNSAVED
    if interpreter.document:
        Core.future_flags |= source.future_flags
    if not reach.closed:
        _flush_native_streams(reach)
        _reopen_streams()
    may_exit = bool(interpreter.document or prepared.request.get("mayExit"))
    exited = isinstance(error, SystemExit) and may_exit and error.code in (0, None)
    ran = Ran(
        seen=seen,
        shown=shown,
        duration_ms=duration_ms,
        libraries=libraries,
        unsavable=unsavable,
        globals_accessed=globals_accessed,
        looked_up=[f"name:{name}" for name in looked_up],
        used_stand_in=stand_ins.used,
        modules=[] if reach.closed else interpreter.imports.leave(),
        left_threads=not reach.closed and not background.threads() <= threads,
        left_jobs=not reach.closed and background.may_have_left_jobs(reach.packages, reach.mentions),
        exited=exited,
        stopped=isinstance(error, KeyboardInterrupt | Detour),
        error=None if error is None or exited else errors.describe(error),
    )
    if error is not None:
        # The frames hold the step's open files, which must be closed before the host undoes them.
        error.__traceback__ = error.__context__ = error.__cause__ = None
    interpreter.channel.notify({"kind": "finished", **({"background": True} if left.may_print else {})})
    return ran


def _unread_names(interpreter: Interpreter, prepared: Prepared) -> set[str]:
    """The variables that belong there, or would but for a failure, and that the step neither reads nor binds."""
    analysis = prepared.source.analysis
    locations = {*interpreter.live.of_kind("name"), *prepared.request["tainted"]} - prepared.reach.reads
    names = {subject_of(location) for location in locations if kind_of(location) == "name"}
    return names - analysis.writes - analysis.call_writes - interpreter.preset.keys()


def _enter(interpreter: Interpreter, reach: Reach) -> None:
    """Puts in force the local modules, patches and counters that the step can reach."""
    if not reach.closed:
        interpreter.evaluator.displays.begin()
        modules = [subject_of(location) for location in reach.roots if kind_of(location) == "module"]
        interpreter.imports.enter(
            modules, lambda name: f"module:{name}" in interpreter.live.view, "modules" in reach.mentions
        )
    owners = [*reach.owners, *(("module", name) for name in with_parents(reach.imports) if library_module(name))]
    owners += [("module", "builtins")] * ("__builtins__" in reach.mentions)
    interpreter.patches.enter([BUILTINS] if reach.closed else [BUILTINS, PATCHES], reach.mentions, reach.stored, owners)
    if not reach.packages.isdisjoint(COUNTING):
        interpreter.counters.enter()


def _run_code(interpreter: Interpreter, prepared: Prepared) -> Message:
    """Gives what the trailing expression shows."""
    if given := prepared.request.get("input"):
        interpreter.space[given["name"]] = from_wire(given["value"])
        return {}
    return interpreter.evaluator.run(prepared.request["id"], prepared.source, prepared.reach, interpreter.space)


def _flush_native_streams(reach: Reach) -> None:
    """C's `stdout` is buffered when it is a pipe."""
    if reach.libraries or "ctypes" in reach.packages:
        try:
            stdlib("ctypes").CDLL(None).fflush(None)
        except (OSError, ImportError, AttributeError):
            return
