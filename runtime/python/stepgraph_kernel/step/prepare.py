"""The first phase: compiles a step, and makes live all that it can reach."""

from __future__ import annotations

from ..state.native_holders import NativeHolders
from ..state.settings import CORE, Setting
from ..support import top_level, with_parents
from ..values.stand_ins import ORIGINALS, stand_ins
from . import errors
from .first_imports import outdated_import
from .reach import Reach
from .readonly import leaves_values_alone
from .records import Prepared
from .setup import Setup
from .source import file_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from .records import Message
    from .source import Source

NO_NAMES: dict[str, list[str]] = {"reads": [], "writes": [], "mutates": []}
#: Asked for like a location, so that the host remembers it and the step gets only one.
NEW_KERNEL = "kernel:a new process"
#: The same, for the last resort of the host.
_REPLAYED_FROM_THE_TOP = "kernel:a replay of every step"


def prepare(interpreter: Interpreter, request: Message) -> Prepared | Message:
    """A message is the reply for a step that cannot start."""
    live = interpreter.live
    if interpreter.imports.cut_short:
        return {"kind": "restart", "why": f"the import of {interpreter.imports.cut_short} was cut short"}
    if interpreter.outdated and NEW_KERNEL in request["alsoReads"]:
        return {"kind": "restart", "why": interpreter.outdated, "noCheckpoint": True}
    if ORIGINALS in request["alsoReads"] and not stand_ins.refused:
        stand_ins.refused = True
        live.drop_stand_ins()
    live.look(request["view"])
    if Setting.stuck:
        return {"kind": "restart", "why": Setting.stuck}
    if CORE in live.view and not live.activate(CORE):
        return {"kind": "missing", "locations": [CORE]}
    file, given = file_name(request["id"]), request.get("input")
    text = f"{given['name']} = None" if given else request["source"]
    try:
        source = interpreter.evaluator.parse(text, file, live.view)
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError, ImportError) as error:
        return _invalid(interpreter, error, failed=not request.get("mayRaise"))

    interpreter.channel.ensure_packages({top_level(name) for name in with_parents(source.uses.imports)})
    reach = _reach(interpreter, source, request)
    if reach.blocked:
        return {"kind": "blocked", "locations": sorted(reach.blocked), "analysis": source.summary()}
    why = reach.restart or (None if reach.missing else outdated_import(interpreter, source.own_imports))
    if why and _REPLAYED_FROM_THE_TOP not in request["alsoReads"]:
        return {"kind": "restart", "why": why}
    if reach.missing:
        return {"kind": "missing", "locations": sorted(reach.missing)}
    has_stand_in = any(root.facts.has_stand_in for root in reach.roots.values())
    if has_stand_in and not reach.mentions.isdisjoint(stand_ins.attributes):
        return {"kind": "retry", "locations": [ORIGINALS], "effects": []}
    unchanged = leaves_values_alone(interpreter, source, reach)
    setup = Setup(interpreter, source, reach)
    native_holders = NativeHolders(interpreter.space, reach.roots)
    return Prepared(
        request=request, source=source, reach=reach, setup=setup, native_holders=native_holders, unchanged=unchanged
    )


def _reach(interpreter: Interpreter, source: Source, request: Message) -> Reach:
    """Which packages a library uses is known once it has been imported."""
    while True:
        reach = Reach(interpreter, source, set(request["tainted"]), [*request["alsoReads"], *source.needs])
        if reach.closed or reach.blocked or reach.restart or reach.missing:
            return reach
        if not interpreter.repeat_imports(reach.packages, everything=bool(reach.libraries)):
            return reach


def _invalid(interpreter: Interpreter, error: BaseException, *, failed: bool) -> Message:
    if isinstance(error, RecursionError | MemoryError):
        error = SyntaxError("the step is nested too deeply for Python to compile")
    for kind in ("started", "finished"):
        interpreter.channel.notify({"kind": kind})
    return {
        **{key: [] for key in ("reads", "copies", "removed", "changed", "effects")},
        **{"kind": "ran", "analysis": NO_NAMES, "failed": failed, "durationMs": 0},
        "error": errors.describe(error.with_traceback(None)),
        "probes": {"runtime:version": interpreter.world.fingerprint("runtime:version")},
    }
