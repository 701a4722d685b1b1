"""Compiles and runs a step's code in the manner of its session: as a library's step, a script's or a notebook's."""

from __future__ import annotations

import sys

from ..observe import background
from ..packages import PROCESS
from ..state.settings import Core
from ..values.convert import small_json
from . import event_loop, streams
from .displays import Displays, text_of
from .event_loop import EventLoop, awaits
from .program_end import BACKGROUND, HANDLERS, ProgramEnd
from .source import Source, remember

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from typing import Any, Protocol

    from ..ipython.cells import Cells
    from ..observe.libraries import Unnoticed
    from ..observe.watcher import Sightings
    from ..process.channel import Channel
    from ..state.settings import Setting

    Message = dict[str, Any]

    class Reach(Protocol):
        """What the evaluator needs to know of the code that a step can reach."""

        packages: set[str]
        mentions: set[str]

        @property
        def closed(self) -> bool: ...


class Left:
    """What a step has left behind."""

    def __init__(self) -> None:
        #: The packages whose own state it changed, as far as the evaluator has seen.
        self.packages: set[str] = set()
        #: What is printed before the next step starts belongs to that one.
        self.may_print = False


class Evaluator:
    def __init__(
        self,
        channel: Channel,
        document: Message | None,
        preset: dict[str, Any],
        is_library: Callable[[str], bool],
        unnoticed: Unnoticed,
    ) -> None:
        """`preset` has the globals that no step has bound."""
        self._channel = channel
        self._preset = preset
        self._document = document = document or {}
        self._kind: str | None = document.get("kind")
        #: The `state:` locations that this adds.
        self.settings: dict[str, Setting] = {}
        self._cells: Cells | None = None
        self.program_end: ProgramEnd | None = None
        wants_ipython = self._kind == "notebook" or document.get("magics")
        if wants_ipython and sys.platform != "emscripten" and is_library("IPython"):
            from ..ipython import cells

            self._cells = cells.Cells(channel, self.settings, keeps_history=bool(document.get("history")))
        if self._kind in ("script", "cells"):
            self.program_end = ProgramEnd()
            self.settings |= self.program_end.settings
        self.displays = Displays(channel, self._kind, unnoticed)
        self._loop = EventLoop(always_running=self._kind == "notebook" and sys.platform != "emscripten")
        self._running = False
        #: The lines of the file that the running step has asked for, by step and line.
        self._lines: dict[tuple[str, int], int | None] = {}
        self._left = Left()
        self._has_started_processes = False

    @property
    def uses_ipython(self) -> bool:
        return self._cells is not None

    @property
    def descriptors(self) -> list[int]:
        """The kernel's own, which a copy of the process may share."""
        return self._loop.descriptors

    def install(self, after_import: Callable[[str, Callable[[Any], None]], None]) -> None:
        """`after_import` calls a function with a module, as soon as that has been imported."""
        (self._cells or self.displays).install(after_import)
        # Pyodide can load IPython as a library, whose `display` would only print.
        for module in ("IPython.display", "IPython.core.display_functions"):
            if self._kind == "notebook" and not self._cells:
                after_import(module, lambda loaded: setattr(loaded, "display", self.displays.display))
        if self._kind == "notebook":
            after_import("asyncio", self._loop.on_import)
        elif self._kind:
            after_import("logging", self._place_log_records)
        if self._kind in ("notebook", "cells") and sys.platform != "emscripten":
            streams.keep_in_order(self._drain)

    def start(self) -> None:
        """Before any of the session's code or values, since a library looks for IPython as it is imported."""
        if self._cells:
            self._cells.start(self._preset)

    def analyze(self, text: str, bound: Container[str]) -> Source:
        """Starts IPython only for what is not Python."""
        try:
            return Source(text, "<step>", bound)
        except SyntaxError:
            if not self._cells:
                raise
        return self.parse(text, "<step>", bound)

    def parse(self, text: str, file: str, bound: Container[str]) -> Source:
        """Raises what `compile` would."""
        self.start()
        remember(file, text)
        source = self._cells.parse(text, file, bound) if self._cells else Source(text, file, bound)
        source.compile(Core.future_flags, show_trailing=self._kind != "script")
        if f"package:{event_loop.PACKAGE}" in bound and (
            awaits(source.body) or awaits(source.trailing) or "run_until_complete" in source.uses.mentions
        ):
            # The tasks that earlier steps left pending go on, and may use any variable.
            source.needs += [f"package:{event_loop.PACKAGE}", "name:*"]
        if self.program_end:
            uses_handlers = not source.uses.mentions.isdisjoint(("end_program", "unregister"))
            source.needs += [BACKGROUND, *[HANDLERS] * uses_handlers]
        return source

    def run(self, step: str, source: Source, reach: Reach, space: dict[str, Any]) -> Message:
        """Gives the `repr` and `value` of the trailing expression."""
        end, loop = self.program_end, self._loop
        left = self._left
        tasks = loop.pending_tasks()
        self._running, self._lines = True, {}
        loop.enter()
        try:
            if self._cells:
                with_file = "__file__" in reach.mentions or "__file__" in source.text
                value, text = self._cells.run(
                    step, source, lambda code: loop.evaluate(code, space), with_file=with_file
                )
            else:
                value, text = self._run_plain(source, reach, space)
        finally:
            self._running = False
            loop.leave()
            went_on = bool(tasks) and f"package:{event_loop.PACKAGE}" in source.needs
            left.packages = {event_loop.PACKAGE} if went_on or loop.pending_tasks() != tasks else set()
            if end and not reach.closed:
                end.look_for_work(left_jobs=background.may_have_left_jobs(reach.packages, reach.mentions))
                left.packages |= {PROCESS} if end.has_ended else set()
        values = [] if value is None else small_json(value)
        return {} if text is None else {"repr": text, **dict(zip(["value"], values, strict=False))}

    def conclude(self, seen: Sightings) -> Left:
        """After each step, whether or not its code has run."""
        left, self._left = self._left, Left()
        self._has_started_processes |= "process" in seen.effects
        is_busy = self.program_end is not None and self.program_end.is_busy
        left.may_print = self._kind is not None and (is_busy or self._has_started_processes)
        if self._kind in ("notebook", "cells"):
            seen.probes.update(["runtime:shell", *(["installed:IPython"] if self._cells else [])])
        return left

    def _run_plain(self, source: Source, reach: Reach, space: dict[str, Any]) -> tuple[Any, str | None]:
        if source.body:
            self._loop.evaluate(source.body, space)
        value = self._loop.evaluate(source.trailing, space) if source.trailing else None
        text = None if value is None else text_of(value)
        if value is not None:
            self.displays.show_trailing(value)
        if not reach.closed:
            self.displays.end()
        return value, text

    def _drain(self) -> None:
        if self._running:
            self._channel.notify({"kind": "output", "stream": "stdout", "text": ""})

    def _place_log_records(self, logging: Any) -> None:
        from .log_records import place_log_records

        place_log_records(logging, self._document["path"], self._line_of)

    def _line_of(self, step: str, line: int) -> int | None:
        if (step, line) not in self._lines and self._running:
            self._lines[step, line] = self._channel.call({"kind": "line", "step": step, "line": line})
        return self._lines.get((step, line))
