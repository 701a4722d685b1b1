"""One `execute` request, from the source to the reply."""

from __future__ import annotations

from .compare import compare
from .prepare import prepare
from .report import report
from .run import run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from .records import Message


def execute(interpreter: Interpreter, request: Message) -> Message:
    prepared = prepare(interpreter, request)
    if isinstance(prepared, dict):
        return prepared
    ran = run(interpreter, prepared)
    compared = compare(interpreter, prepared, ran)
    return report(interpreter, prepared, ran, compared)
