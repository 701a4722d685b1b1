"""One `execute` request, from the source to the reply."""

from __future__ import annotations

import os

from ..observe import scratch
from ..observe.imports import with_parents
from ..packages import FELT_EVERYWHERE, PROCESS
from ..state.counters import COUNTERS
from ..state.figures import FIGURES
from ..state.loans import Loans
from ..state.patches import BUILTINS, PATCHES
from ..state.places import kind_of, subject_of
from ..state.settings import CORE, Core
from ..support import ABSENT, top_level
from ..values import library
from ..values.convert import from_wire
from . import errors
from .account import account
from .changes import Changes
from .reach import GENERATORS, Reach, words_in
from .readonly import leaves_values_alone
from .running import Running
from .source import Source, file_name, remember
from .stage import Stage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..interpreter import Interpreter

    Message = dict[str, Any]

NO_NAMES: dict[str, list[str]] = {"reads": [], "writes": [], "mutates": []}
#: Asked for like a location, so that the host remembers it and the step gets only one.
_NEW_KERNEL = "kernel:a new process"


def execute(interpreter: Interpreter, request: Message) -> Message:
    live = interpreter.live
    if interpreter.imports.cut_short:
        return {"kind": "restart", "why": f"the import of {interpreter.imports.cut_short} was cut short"}
    if interpreter.in_the_way and _NEW_KERNEL in request["alsoReads"]:
        return {"kind": "restart", "why": "a value of an earlier run may hold a file or a port that a step needs"}
    live.look(request["view"])
    if CORE in live.view and not live.activate(CORE):
        return {"kind": "missing", "locations": [CORE]}
    file, given = file_name(request["id"]), request.get("input")
    text = f"{given['name']} = None" if given else request["source"]
    remember(file, text)
    try:
        source = Source(text, file, live.view)
        source.compile(Core.future_flags, not interpreter.document or interpreter.document["kind"] != "script")
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError) as error:
        return _invalid(interpreter, error, failed=not request.get("mayRaise"))

    interpreter.channel.ensure_packages({top_level(name) for name in with_parents(source.uses.imports)})
    reach = Reach(interpreter, source, set(request["tainted"]), request["alsoReads"])
    if reach.blocked:
        return {"kind": "blocked", "locations": sorted(reach.blocked), "analysis": source.summary()}
    if reach.restart:
        return {"kind": "restart", "why": reach.restart}
    if reach.missing:
        return {"kind": "missing", "locations": sorted(reach.missing)}
    return Execution(interpreter, source, reach, request).complete()


def _invalid(interpreter: Interpreter, error: BaseException, *, failed: bool) -> Message:
    if isinstance(error, RecursionError | MemoryError):
        error = SyntaxError("the step is nested too deeply for Python to compile")
    for kind in ("started", "finished"):
        interpreter.channel.notify({"kind": kind})
    return {
        **{key: [] for key in ("reads", "copies", "removed", "changed", "effects")},
        **{"kind": "ran", "analysis": NO_NAMES, "failed": failed, "durationMs": 0},
        "error": errors.describe(error.with_traceback(None)),
        "probes": {"runtime:version": interpreter.world.fingerprint("runtime:version")},
    }


class Execution:
    def __init__(self, interpreter: Interpreter, source: Source, reach: Reach, request: Message) -> None:
        self._interpreter = interpreter
        self._live = interpreter.live
        self._source = source
        self._reach = reach
        self._request = request
        self._running = Running(interpreter, source, reach, set(request["tainted"]))

    def complete(self) -> Message:
        interpreter, source, reach, running = self._interpreter, self._source, self._reach, self._running
        unchanged = leaves_values_alone(interpreter, source, reach)
        stage = Stage(interpreter, source, reach)
        loans = Loans(interpreter.space, reach.roots)
        running.run()
        if given := self._request.get("input"):
            try:
                interpreter.space[given["name"]] = from_wire(given["value"])
            except (TypeError, ValueError) as error:
                running.error = errors.describe(error)
        if interpreter.document:
            Core.future_flags |= source.future_flags
        reach.learn_from_imports({module for module, _ in running.seen.unpickled} - {"__main__"})

        used, changed = interpreter.scratch.claim(running.seen, complete=self._holds(scratch.PACKAGE))
        packages = reach.changes_packages() | running.packages_touched | ({scratch.PACKAGE} if changed else set())
        packages = {PROCESS if package in FELT_EVERYWHERE else package for package in packages}
        relied_on = packages | ({scratch.PACKAGE} if used else set())
        reach.reads.update(f"package:{package}" for package in relied_on)

        names = stage.names_bound()
        unforeseen = self._unforeseen(names, relied_on)
        raised = running.error is not None and not self._request.get("mayRaise")
        failed = bool(unforeseen) or running.stopped or raised
        unbound = stage.names_unbound() if not failed and running.error is None and not running.exited else []
        stage.take_back(unbound)
        changes = Changes(interpreter, reach, settled=not (running.left_threads or running.left_jobs))
        modules = [f"module:{name}" for name in running.modules_touched]
        changes.find([*names, *self._settings_touched(), *modules], unchanged, keeping=not failed)
        reach.reads.update(one for one in (*changes.changed, *changes.removed) if kind_of(one) == "state")

        reply: Message = {"copies": [], "removed": [], "changed": []}
        if failed:
            reply["changed"] = changes.roll_back()
            interpreter.package_states.update(dict.fromkeys(packages, "spoilt"))
        else:
            changes.removed += unbound
            reply["copies"] = changes.commit(stage.replaced, loans)
            reply["copies"] += self._imports_made() + self._packages_changed(packages)
            reply.update(running.shown, removed=changes.removed)
        found = account(interpreter, reach, running)
        if unforeseen:
            return {"kind": "retry", "locations": unforeseen, "effects": found["effects"]}
        return {**reply, **found, "analysis": source.summary(), "failed": failed}

    def _holds(self, package: str) -> bool:
        """Whether the package's own state was the one that belongs before this step."""
        return self._interpreter.package_states.get(package) == self._live.token(f"package:{package}")

    def _unforeseen(self, names: list[str], packages: set[str]) -> list[str]:
        """What the step turned out to need and was not given."""
        interpreter, reach, live, running = self._interpreter, self._reach, self._live, self._running
        needed = [f"name:{name}" for module, name in running.seen.unpickled if module == "__main__"]
        reach.reads.update(needed)
        if running.error:
            # A library may have looked a name up in its caller's frame, or in the main module.
            kind, message = running.error["type"], running.error["message"]
            if kind == "NameError" or "__main__" in message or reach.may_be_peeked_at:
                mentioned = words_in({message}) - self._source.analysis.writes
                needed += [f"name:{name}" for name in sorted(mentioned) if name not in interpreter.space]
        if not reach.closed:
            needed += [f"module:{name}" for name in interpreter.imports.out_of_reach]
            if FIGURES not in reach.reads and live.keeper(FIGURES).get(FIGURES) is not ABSENT:
                needed.append(FIGURES)
        needed = [one for one in needed if (one in live.view or one in running.seen.tainted) and one not in names]
        needed += [f"package:{package}" for package in packages if not self._holds(package)]
        if running.was_refused and live.may_hold_resources():
            interpreter.in_the_way = _NEW_KERNEL not in self._request["alsoReads"]
            needed.append(_NEW_KERNEL)
        if not reach.dynamic and not reach.closed and "__main__" in interpreter.imports.ran.mentions:
            needed.append("name:*")
        return [one for one in needed if one not in reach.roots and one not in self._request["alsoReads"]]

    def _settings_touched(self) -> list[str]:
        """The `state:` and `env:` locations that may hold something new."""
        interpreter, reach, seen = self._interpreter, self._reach, self._running.seen
        if reach.closed:
            return [CORE] if self._source.future_flags else []
        for location in GENERATORS:
            setting = interpreter.settings[location]
            if reach.may_seed:
                reach.reads.add(location)
            elif location not in self._live.view and setting.get(location) is not ABSENT:
                # Draws from a generator that nobody has seeded are entropy, and leave it as unseeded as it was.
                reach.reads.add(location)
                seen.effects.add("entropy")
                setting.baseline = setting.read()
        active = self._live.active
        variables = [f"env:{name}" for name in seen.variables_set]
        for location in variables:
            name = subject_of(location)
            as_inherited = os.environ.get(name) == interpreter.environment.baseline.get(name)
            if location in reach.roots or as_inherited:
                reach.reads.add(location)
            else:
                interpreter.environment.overridden.add(name)
        locations = (*interpreter.settings, PATCHES, BUILTINS, COUNTERS, FIGURES, *variables)
        return [one for one in locations if one not in active]

    def _imports_made(self) -> list[Message]:
        """An import is repeated from its name, so it needs no saved form."""
        names = self._source.own_imports | (set() if self._reach.closed else self._interpreter.imports.ran_imports)
        locations = [f"import:{name}" for name in sorted(names) if library.library_module(name)]
        for location in locations:
            self._live.note(location, "imported", [])
        members = [{"location": location, "fingerprint": "imported", "incidental": True} for location in locations]
        return [{"token": "imported", "members": members}] if members else []

    def _packages_changed(self, packages: set[str]) -> list[Message]:
        copies = []
        for package in sorted(packages):
            token = self._interpreter.package_states[package] = self._live.new_token()
            self._live.note(f"package:{package}", token, [])
            member = {"location": f"package:{package}", "fingerprint": None, "incidental": True}
            copies.append({"token": token, "members": [member]})
        return copies
