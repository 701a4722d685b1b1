"""Turns an exception into a step's error, with frames named by step and none of the kernel's own."""

from __future__ import annotations

import os

from ..support import stdlib
from .source import step_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_KERNEL = (os.path.dirname(os.path.dirname(__file__)), "<frozen importlib", "<stepgraph>")
_MOST_FRAMES = 200


def _trim(report: Any, seen: set[int]) -> None:
    if report is None or id(report) in seen:
        return
    seen.add(id(report))
    frames = [frame for frame in report.stack if not frame.filename.startswith(_KERNEL)]
    # Above the step's own first frame there is only the event loop.
    first = next((at for at, frame in enumerate(frames) if step_of(frame.filename) is not None), 0)
    report.stack[:] = frames[first:]
    for linked in (report.__cause__, report.__context__, *(getattr(report, "exceptions", None) or ())):
        _trim(linked, seen)


def describe(error: BaseException) -> dict[str, Any]:
    report = stdlib("traceback").TracebackException.from_exception(error)
    _trim(report, set())
    frames = [
        {"step": step, "line": frame.lineno or 1, **({} if frame.name == "<module>" else {"function": frame.name})}
        for frame in report.stack
        if (step := step_of(frame.filename)) is not None
    ]
    if isinstance(error, SyntaxError) and (step := step_of(error.filename or "")) is not None:
        frames.append({"step": step, "line": error.lineno or 1})
    if len(frames) > _MOST_FRAMES:
        frames[_MOST_FRAMES // 2 : -_MOST_FRAMES // 2] = []
    try:
        message = str(error)
    except Exception:
        message = "<the exception could not be shown>"
    if not message and isinstance(error, MemoryError):
        message = "The step ran out of memory."
    return {"type": type(error).__name__, "message": message, "traceback": "".join(report.format()), "frames": frames}
