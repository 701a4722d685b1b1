"""One `execute` request, from the source to the reply."""

from __future__ import annotations

from .compare import compare
from .prepare import prepare
from .report import report
from .run import run
from .source import remember

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from .checkpoints import Checkpoints
    from .records import Message


def execute(interpreter: Interpreter, request: Message, checkpoints: Checkpoints | None) -> Message | None:
    """None if a stand-in has replied. A worker resumed from a checkpoint returns from here too, to another request."""
    if checkpoints and checkpoints.forks.broken:
        return {"kind": "restart", "why": checkpoints.forks.broken}
    prepared = prepare(interpreter, request)
    if isinstance(prepared, dict):
        return prepared
    is_peek = request.get("peek")
    if checkpoints and is_peek and checkpoints.stand_in() is False:
        return None
    if checkpoints and not is_peek and checkpoints.offer(prepared):
        return {"kind": "resumed"}
    if "wholeSource" in request:
        remember(prepared.source.file, request["wholeSource"])
    if checkpoints and not is_peek:
        checkpoints.add_gates(prepared)
    ran = run(interpreter, prepared)
    is_head = checkpoints is not None and checkpoints.has_ended_step()
    if is_head:
        # Like a step that exits, it keeps what it did and has not bound all that its source does.
        ran.error, ran.exited = None, True
    ran.stopped |= bool(is_peek)
    compared = compare(interpreter, prepared, ran)
    if checkpoints and not is_head:
        reply = checkpoints.saving(lambda: report(interpreter, prepared, ran, compared))
    else:
        reply = report(interpreter, prepared, ran, compared)
    return {**reply, **(ran.shown if is_peek else {}), **({"exited": False} if is_head else {})}
