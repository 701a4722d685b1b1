"""Answers the requests of runtime/protocol.ts."""

from __future__ import annotations

import os
import sys

from .adapters.loading import AdapterError
from .interpreter import Interpreter
from .observe import tracing
from .state.places import kind_of, subject_of
from .step.execution import execute
from .step.gates import lines_to_resume_below
from .step.prepare import NO_NAMES
from .step.run import hide_own_frames
from .step.source import Source
from .support import RECURSION_LIMIT
from .values.convert import UnconvertibleError, summarize, to_python_wire, to_wire
from .values.stored import Blobs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .process.channel import Channel
    from .step.checkpoints import Checkpoints

    Message = dict[str, Any]

if sys.platform == "emscripten":
    # Pyodide compiles a module at each first import, but what is imported by now is in its snapshot.
    import traceback  # noqa: F401


class Server:
    _interpreter: Interpreter
    _checkpoints: Checkpoints | None = None

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def handle(self, method: str, params: Message, parts: list[Any]) -> Message | None:
        if method == "restore":
            return self._restore(params, parts)
        reply: Message | None = getattr(self, f"_{method}")(params)
        return reply

    def _configure(self, params: Message) -> Message:
        os.chdir(params["workspace"])
        try:
            self._interpreter = Interpreter(self._channel, params)
        except AdapterError as error:
            return {"version": "", "refused": str(error)}
        sys.setrecursionlimit(RECURSION_LIMIT)
        hide_own_frames()
        if params.get("checkpoints", "off") != "off" and os.path.isdir("/proc/self/fdinfo"):
            from .step.checkpoints import Checkpoints

            channel: Any = self._channel
            self._checkpoints = Checkpoints(self._interpreter, channel, params)
        return {"version": sys.version.split()[0], "traced": tracing.is_on()}

    def _analyze(self, params: Message) -> Message:
        try:
            return Source(params["source"], "<step>", self._interpreter.live.view).summary()
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return NO_NAMES

    def _probe(self, params: Message) -> Message:
        locations = params["locations"]
        self._channel.ensure_packages([subject_of(one) for one in locations if kind_of(one) == "installed"])
        return {"fingerprints": {location: self._interpreter.world.fingerprint(location) for location in locations}}

    def _execute(self, params: Message) -> Message | None:
        return execute(self._interpreter, params, self._checkpoints)

    def _statements(self, params: Message) -> Message:
        return {"lastLines": lines_to_resume_below(params["source"])}

    def _holdings(self, params: Message) -> Message:
        assert self._checkpoints
        return self._checkpoints.holdings()

    def _restore(self, params: Message, parts: list[Any]) -> Message:
        for index, hashed in params.get("inFolder", {}).items():
            parts[int(index)] = hashed
        blobs = Blobs(parts, params.get("folder", ""))
        saved, at = {}, 0
        for copy in params["copies"]:
            saved[copy["token"]], at = blobs[at : at + copy["blobs"]], at + copy["blobs"]
        failed = self._interpreter.live.restore(saved)
        return {"failed": [{"token": token, "why": why} for token, why in failed.items()]}

    def _read(self, params: Message) -> Message:
        live, location = self._interpreter.live, f"name:{params['name']}"
        live.look(params["view"])
        if not live.activate(location):
            needed = [location]
            for one in needed:
                needed += [
                    link
                    for link in live.view[one][1]
                    if link not in needed and link in live.view and not live.activate(link)
                ]
            return {"kind": "missing", "locations": needed}
        value = live.keeper(location).get(location)
        try:
            show = summarize if params["form"] == "summary" else None
            convert = to_python_wire if params["form"] == "python" else to_wire
            shown = show(value) if show else convert(value, self._interpreter.nesting)
        except UnconvertibleError as error:
            return {"kind": "unconvertible", "message": f"{error}."}
        except RecursionError:
            return {"kind": "unconvertible", "message": "it is nested too deeply."}
        return {"kind": "value", "value": shown}

    def _settle(self, params: Message) -> Message:
        self._interpreter.live.look(params["view"])
        self._interpreter.live.settle()
        return {}

    def _standby(self, params: Message) -> Message:
        interpreter = self._interpreter
        if params["load"] and interpreter.evaluator.uses_ipython:
            interpreter.evaluator.start()
            interpreter.libraries.index(["IPython"])
        return {"outdated": interpreter.world.has_new_installs()}

    def _packages(self, params: Message) -> Message:
        installed = sorted(self._interpreter.world.distributions().items())
        return {"packages": [{"name": name.replace("_", "-"), "version": version} for name, (version, _) in installed]}
