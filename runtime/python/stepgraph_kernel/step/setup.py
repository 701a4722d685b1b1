"""Sets the interpreter up as a fresh run has it before a step, beyond the values themselves."""

from __future__ import annotations

import linecache
import os
import sys
from itertools import islice

from ..packages import packages
from ..state.places import kind_of, subject_of
from ..state.settings import FOLDER, Folder
from ..support import ABSENT
from ..values.anchors import anchors
from .source import step_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from .reach import Reach
    from .source import Source

#: Python puts these among the globals for its own use.
_NOT_VARIABLES = ("__warningregistry__", "__conditional_annotations__", "__annotate__")


class Setup:
    def __init__(self, interpreter: Interpreter, source: Source, reach: Reach) -> None:
        self._interpreter = interpreter
        self._analysis = analysis = source.analysis
        self._reach = reach
        live = interpreter.live
        if not reach.closed:
            if FOLDER in live.active and isinstance(folder := interpreter.settings[FOLDER], Folder):
                folder.enter_again()
            for adapter in packages.of(reach.used):
                if adapter.before_step and adapter.package in sys.modules:
                    adapter.before_step(sys.modules[adapter.package])
        if "linecache" in reach.packages:
            for file in [file for file in linecache.cache if step_of(file) is None]:
                del linecache.cache[file]
        if reach.dynamic or ("environ" in reach.mentions and len(live.of_kind("env")) > 1):
            self._put_in_order(interpreter.channel.call({"kind": "order"}))

        # With a name out of the way, binding it shows, and so does a library's attempt to look it up.
        if analysis.star_imports or reach.may_be_peeked_at:
            unread = [location for location in live.active if kind_of(location) == "name"]
        else:
            unread = [f"name:{name}" for name in analysis.writes | analysis.call_writes]
        unread += [] if reach.closed else [one for one, setting in interpreter.settings.items() if setting.only_for]
        #: The values that the step may rebind without having read them.
        self.replaced = [live.active[one] for one in unread if one in live.active and one not in reach.roots]
        for root in self.replaced:
            if live.active.get(root.location) is root:
                live.put_aside(root)
        for name, value in interpreter.preset.items():
            interpreter.space.setdefault(name, value)
        self._count = len(interpreter.space)

    def _put_in_order(self, order: list[str]) -> None:
        """Globals, environment variables and subclasses are all listed in the order in which they came to be."""
        interpreter = self._interpreter
        lists_classes = "__subclasses__" in self._reach.mentions
        if lists_classes:
            interpreter.live.forget_dead_classes()
        for location in order:
            kind, name = kind_of(location), subject_of(location)
            if kind == "name" and name in interpreter.space and name not in interpreter.preset:
                interpreter.space[name] = interpreter.space.pop(name)
            elif kind == "env" and name in os.environ and name not in interpreter.environment.baseline:
                os.environ[name] = os.environ.pop(name)
            elif (
                lists_classes and isinstance(cls := anchors.objects.get(location), type) and cls.__bases__ != (object,)
            ):
                try:
                    type.__setattr__(cls, "__bases__", cls.__bases__)
                except TypeError:
                    continue

    def names_bound(self) -> list[str]:
        """The variables that are there now and were not before, in the order in which they were bound."""
        interpreter = self._interpreter
        space, preset, active = interpreter.space, interpreter.preset, interpreter.live.active
        for name in _NOT_VARIABLES:
            space.pop(name, None)
        # New names are at the end of the dictionary, among those that the step deleted and bound again.
        most = len(space) - self._count + len(self._reach.roots) + len(preset)
        latest = list(islice(reversed(space), most))[::-1]
        names = [name for name in latest if type(name) is str and name not in preset]
        names += [
            name for name, value in preset.items() if space.get(name, value) is not value and name != "__builtins__"
        ]
        return [location for name in names if (location := f"name:{name}") not in active]

    def take_back(self, unbound: list[str]) -> None:
        """What the step has not replaced after all may share objects with what it changed."""
        live = self._interpreter.live
        for root in self.replaced:
            if root.location not in unbound and live.keeper(root.location).get(root.location) is ABSENT:
                live.take_back(root)

    def names_unbound(self) -> list[str]:
        """Those that the step surely bound, without reading them, and then deleted by way of a function."""
        live, space = self._interpreter.live, self._interpreter.space
        gone = [f"name:{name}" for name in self._analysis.sure_writes if name not in space]
        return [location for location in gone if location not in self._reach.roots and location not in live.active]
