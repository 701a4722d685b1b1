"""Gives a script's log records its real file and lines.

A step is compiled under its own name and from line 1, so that its result holds wherever it is in its file. Only a
step that shows a line of the file asks the host for it, and then depends on it.
"""

from __future__ import annotations

import os
import sys

from .source import step_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FRAME = r'File "<step (.+?)>", line (\d+)'


def place_log_records(logging: Any, path: str, line_of: Callable[[str, int], int | None]) -> None:
    format_record = logging.Handler.format
    file = os.path.basename(path)
    place = {"pathname": path, "filename": file, "module": os.path.splitext(file)[0]}

    def may_show_line(handler: Any) -> bool:
        formatter = handler.formatter
        is_standard = type(handler).__module__.startswith("logging") and type(formatter) in (
            logging.Formatter,
            type(None),
        )
        return not is_standard or "lineno" in str(getattr(formatter, "_fmt", ""))

    def frame(match: Any) -> str:
        line = line_of(match[1], int(match[2]))
        return str(match[0]) if line is None else f'File "{path}", line {line}'

    def format(handler: Any, record: Any) -> Any:
        step, fields = step_of(str(record.pathname)), vars(record)
        before = {}
        if step is not None:
            line = line_of(step, record.lineno) if may_show_line(handler) else None
            # Without its line the record stays as it was, for a later handler that does show that.
            before = {name: fields[name] for name in place} if line is None else {}
            fields.update(place, lineno=line or record.lineno)
        try:
            text = format_record(handler, record)
        finally:
            fields.update(before)
        return sys.modules["re"].sub(_FRAME, frame, text) if isinstance(text, str) and "<step " in text else text

    format.__module__, format.__qualname__ = "logging", "Handler.format"
    logging.Handler.format = format
