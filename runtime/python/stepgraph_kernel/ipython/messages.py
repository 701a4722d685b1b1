"""What a Jupyter kernel would publish, as notices to the host."""

from __future__ import annotations

import json
from binascii import b2a_base64
from numbers import Integral, Real

from ..step.streams import flush_streams
from ..support import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    class Capture(Protocol):
        def add(self, output: dict[str, Any]) -> None: ...
        def clear(self, wait: bool) -> None: ...
        def stop_capturing(self) -> None: ...


def _convert(value: Any) -> Any:
    """For what JSON lacks, as Jupyter converts it."""
    if isinstance(value, bytes | bytearray | memoryview):
        return b2a_base64(value, newline=False).decode()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return list(value)


def plain(value: Any) -> Any:
    """The value as strict JSON holds it. NaN and the infinities become text."""
    return json.loads(json.dumps(value, default=_convert), parse_constant=lambda word: repr(float(word)))


def _as_text(kind: str, content: Any) -> str:
    is_json = kind == "application/json" or kind.endswith("+json")
    return content if isinstance(content, str) and not is_json else json.dumps(content)


class Messages:
    def __init__(self) -> None:
        #: Set while a step runs.
        self._notify: Callable[[dict[str, Any]], None] | None = None
        self._step = ""
        self._ids = 0
        #: The Output widgets that are taking the outputs, the innermost last.
        self.captures: list[Capture] = []
        #: The text of the last result that the step has shown.
        self.result_text: str | None = None

    def begin(self, step: str, notify: Callable[[dict[str, Any]], None]) -> None:
        self._notify, self._step, self._ids, self.result_text = notify, step, 0, None

    def end(self) -> None:
        self._notify = None

    def new_id(self) -> str:
        """For a display or a widget. It is the same each time that the step executes, so reused outputs still fit."""
        self._ids += 1
        return digest(self._step, self._ids)

    def display(self, data: Any, metadata: Any, display_id: str | None, *, update: bool) -> None:
        if self.captures and not update:
            self.captures[-1].add(
                {"output_type": "display_data", "data": plain(data), "metadata": plain(metadata or {})}
            )
        else:
            self.send({"kind": "update" if update else "display", "display": self._bundle(data, metadata, display_id)})

    def result(self, data: Any, metadata: Any, display_id: str | None = None) -> None:
        bundle = self._bundle(data, metadata, display_id)
        self.result_text = bundle["data"].get("text/plain")
        self.send({"kind": "display", "display": bundle, "result": True})

    def clear(self, wait: bool) -> None:
        if self.captures:
            self.captures[-1].clear(wait)
        else:
            self.send({"kind": "clear", "wait": bool(wait)})

    def error(self, error: dict[str, Any]) -> None:
        if self.captures:
            lines = error["traceback"].splitlines()
            output = {"output_type": "error", "ename": error["type"], "evalue": error["message"], "traceback": lines}
            self.captures[-1].add(output)
        else:
            self.send({"kind": "error", "error": error})

    def send(self, notice: dict[str, Any]) -> None:
        if self._notify:
            flush_streams()
            self._notify(notice)

    @staticmethod
    def _bundle(data: Any, metadata: Any, display_id: str | None) -> dict[str, Any]:
        texts = {kind: _as_text(kind, content) for kind, content in plain(data).items()}
        named = {} if display_id is None else {"id": str(display_id)}
        return {"data": texts, **({"metadata": plain(metadata)} if metadata else {}), **named}


messages = Messages()
