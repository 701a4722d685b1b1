"""One `execute` request, from the source to the reply."""

from __future__ import annotations

from ..state.settings import Core
from ..support import CollectorPaused
from .compare import compare
from .prepare import prepare
from .records import Prepared, Ran
from .report import report
from .run import run
from .source import remember

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter, SendBlob
    from .checkpoints import Checkpoints
    from .records import Message
    from .storing import Storing


def execute(interpreter: Interpreter, request: Message, checkpoints: Checkpoints | None) -> Message | None:
    """None if a stand-in has replied. A worker resumed from a checkpoint returns from here too, to another request."""
    if checkpoints and checkpoints.forks.broken:
        return {"kind": "restart", "why": checkpoints.forks.broken}
    prepared = prepare(interpreter, request)
    if isinstance(prepared, dict):
        return prepared
    if request.get("peek"):
        return _peek(interpreter, prepared, checkpoints)
    if checkpoints:
        return _with_checkpoints(interpreter, prepared, checkpoints)
    return _conclude(interpreter, prepared, run(interpreter, prepared), None)


def _with_checkpoints(interpreter: Interpreter, prepared: Prepared, checkpoints: Checkpoints) -> Message:
    request, storing = prepared.request, checkpoints.storing
    if checkpoints.offer(prepared):
        return {"kind": "resumed"}
    if request.get("reseed"):
        checkpoints.reseed()
    if "wholeSource" in request:
        remember(prepared.source.file, request["wholeSource"])
    checkpoints.add_gates(prepared)
    ran = run(interpreter, prepared)
    if checkpoints.has_ended_step():
        # Like a step that exits, a head keeps what it did and has not bound all that its source does.
        ran = Ran(**{**vars(ran), "error": None, "exited": True})
        return {**_conclude(interpreter, prepared, ran, storing), "exited": False}
    if not storing:
        return _conclude(interpreter, prepared, ran, None)
    hash_later = request.get("mayHashLater", False)
    return storing.in_background(lambda send: _conclude(interpreter, prepared, ran, storing, send, hash_later))


def _conclude(
    interpreter: Interpreter,
    prepared: Prepared,
    ran: Ran,
    storing: Storing | None,
    send_blob: SendBlob | None = None,
    hash_later: bool = False,
) -> Message:
    if storing:
        storing.catch_up()
    # A pass over a value keeps many objects for a moment, which would set off collections of the whole heap.
    with CollectorPaused():
        compared = compare(interpreter, prepared, ran, hash_later)
        return report(interpreter, prepared, ran, compared, send_blob or interpreter.send_blob)


def _peek(interpreter: Interpreter, prepared: Prepared, checkpoints: Checkpoints | None) -> Message | None:
    """Runs in a copy of the process if there can be one, and is otherwise rolled back like a failure."""
    if prepared.source.trailing is None:
        prepared.source.compile(Core.future_flags, show_trailing=True)
    is_stand_in = checkpoints.stand_in() if checkpoints else None
    if is_stand_in is False:
        return None
    if is_stand_in:
        # What it changes ends with the process, and need not be looked for.
        prepared = Prepared(**{**vars(prepared), "unchanged": list(prepared.reach.roots)})
    ran = Ran(**{**vars(run(interpreter, prepared)), "stopped": True})
    return {**_conclude(interpreter, prepared, ran, checkpoints.storing if checkpoints else None), **ran.shown}
