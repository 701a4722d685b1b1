"""Jupyter widgets: their state goes to the host, and an Output widget takes what is shown inside its `with` block.

Importing this connects the `comm` package, through which widgets speak.
"""

from __future__ import annotations

import io
import sys
from typing import Any

import comm
from comm.base_comm import BaseComm

from .messages import messages, plain
from .shell import shell


class _Stream(io.TextIOBase):
    def __init__(self, name: str, owner: Comm) -> None:
        self.name, self._owner = name, owner

    def write(self, text: str) -> int:
        if text:
            self._owner.add({"output_type": "stream", "name": self.name, "text": text})
        return len(text)


class Comm(BaseComm):  # type: ignore[misc]
    """Stands for the front end as well, which is what fills an Output widget."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._outputs: list[dict[str, Any]] = []
        self._clears_on_next_output = False
        self._streams: tuple[Any, Any] | None = None
        super().__init__(*args, **{**options, "comm_id": options.get("comm_id") or messages.new_id()})

    def publish_msg(
        self, msg_type: str, data: Any = None, metadata: Any = None, buffers: Any = None, **keys: Any
    ) -> None:
        state = (data or {}).get("state")
        if not isinstance(state, dict):
            return
        paths = zip(data.get("buffer_paths", ()), buffers or (), strict=False)
        binary = [{"path": list(path), "data": plain(bytes(buffer))} for path, buffer in paths]
        messages.send({"kind": "widget", "id": self.comm_id, "state": plain(state), "buffers": binary})
        if "outputs" in state and data.get("method") != "echo_update":
            self._outputs = [dict(output) for output in state["outputs"]]
        if state.get("msg_id") and self._streams is None:
            self._streams = sys.stdout, sys.stderr
            sys.stdout, sys.stderr = _Stream("stdout", self), _Stream("stderr", self)
            messages.captures.append(self)
        elif state.get("msg_id") == "":
            self.stop_capturing()

    def stop_capturing(self) -> None:
        if self._streams is None:
            return
        sys.stdout, sys.stderr = self._streams
        self._streams = None
        messages.captures.remove(self)
        state = {"outputs": [dict(output) for output in self._outputs]}
        messages.send({"kind": "widget", "id": self.comm_id, "state": plain(state), "buffers": []})
        if self._msg_callback:
            self._msg_callback({"content": {"data": {"method": "update", "state": state}}, "buffers": []})

    def add(self, output: dict[str, Any]) -> None:
        if self._clears_on_next_output:
            self.clear(False)
        last = self._outputs[-1] if self._outputs else {}
        if output["output_type"] == "stream" and last.get("name") == output["name"]:
            last["text"] += output["text"]
        else:
            self._outputs.append(output)

    def clear(self, wait: bool) -> None:
        self._clears_on_next_output = wait
        if not wait:
            self._outputs = []


comm.create_comm = Comm
shell.kernel.comm_manager = comm.get_comm_manager()
