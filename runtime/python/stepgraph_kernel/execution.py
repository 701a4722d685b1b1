"""One `execute` request, from the source to the reply."""

from __future__ import annotations

import os
import sys

from . import errors
from .changes import Changes
from .imports import with_parents
from .packages import CLOCKS, ENTROPY, calls_any, in_stdlib
from .reach import GENERATORS, SEEDING, Reach
from .readonly import is_read_only
from .running import Running
from .source import Source, file_name, remember
from .state.figures import FIGURES
from .state.patches import BUILTINS, PATCHES
from .state.places import kind_of, subject_of
from .state.settings import Interpreter as Limits
from .support import ABSENT, top_level
from .values import library
from .values.convert import from_wire
from .values.walk import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .interpreter import Interpreter
    from .state.live import Root

NO_NAMES: dict[str, list[str]] = {"reads": [], "writes": [], "mutates": []}
_NOT_VARIABLES = ("__warningregistry__", "__conditional_annotations__", "__annotate__")
#: What these give depends on comments and line numbers, which fingerprints leave out.
_READS_SOURCE = {"getsource", "getsourcelines", "co_firstlineno", "getcomments"}
_READS_TIMES = {"st_mtime", "st_mtime_ns", "st_ctime", "getmtime", "getctime"}


def execute(interpreter: Interpreter, request: dict[str, Any]) -> dict[str, Any]:
    live = interpreter.live
    live.look(request["view"])
    file, given = file_name(request["id"]), request.get("input")
    text = f"{given['name']} = None" if given else request["source"]
    remember(file, text)
    tainted = set(request["tainted"])
    try:
        source = Source(text, file, live.view)
        if "state:interpreter" in live.view and not live.activate("state:interpreter"):
            return {"kind": "missing", "locations": ["state:interpreter"]}
        source.compile(Limits.future_flags, not interpreter.document or interpreter.document["kind"] != "script")
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError) as error:
        return _invalid(interpreter, error)

    interpreter.channel.ensure_packages({top_level(name) for name in with_parents(source.uses.imports)})
    reach = Reach(interpreter, source, tainted, request["alsoReads"])
    if reach.blocked:
        return {"kind": "blocked", "locations": sorted(reach.blocked), "analysis": source.summary()}
    if reach.restart:
        return {"kind": "restart", "why": reach.restart}
    if reach.missing:
        return {"kind": "missing", "locations": sorted(reach.missing)}
    return Execution(interpreter, source, reach, request).complete()


def _invalid(interpreter: Interpreter, error: BaseException) -> dict[str, Any]:
    if isinstance(error, RecursionError | MemoryError):
        error = SyntaxError("the step is nested too deeply for Python to compile")
    for kind in ("started", "finished"):
        interpreter.channel.notify({"kind": kind})
    nothing: dict[str, Any] = {key: [] for key in ("reads", "copies", "removed", "changed", "effects")}
    described = errors.describe(error.with_traceback(None))
    probes = {"runtime:version": interpreter.world.fingerprint("runtime:version")}
    return {
        "kind": "ran",
        "analysis": NO_NAMES,
        "failed": True,
        "error": described,
        "durationMs": 0,
        "probes": probes,
        **nothing,
    }


class Execution:
    def __init__(self, interpreter: Interpreter, source: Source, reach: Reach, request: dict[str, Any]) -> None:
        self._interpreter = interpreter
        self._live = interpreter.live
        self._source = source
        self._reach = reach
        self._request = request
        self._reads = reach.reads
        self._running = Running(interpreter, source, reach, set(request["tainted"]))
        self._effects: set[str] = set()
        self._absent: list[str] = []

    def complete(self) -> dict[str, Any]:
        interpreter, reach, running = self._interpreter, self._reach, self._running
        read_only = self._is_read_only()
        replaced = self._prepare()
        count = len(interpreter.space)
        running.run()
        if given := self._request.get("input"):
            interpreter.space[given["name"]] = from_wire(given["value"])
        if interpreter.document:
            Limits.future_flags |= self._source.future_flags
        if not reach.closed:
            reach.add(interpreter.imports.ran, with_globals=False)
        reach.packages |= {
            name for name in with_parents(reach.imports) if "." not in name and library.library_module(name)
        }

        names = self._names_bound(count)
        unforeseen = self._unforeseen(names)
        failed = (
            bool(unforeseen) or running.stopped or (running.error is not None and not self._request.get("mayRaise"))
        )
        candidates = [*names, *self._settings_touched(), *(f"module:{name}" for name in running.modules_touched)]
        interpreter.note_imports(reach.imports)
        changes = Changes(interpreter, self._reads, reach.roots)
        written = {f"name:{name}" for name in self._source.analysis.writes}
        unchanged = [one for one in reach.roots if kind_of(one) == "name" and one not in written] if read_only else []
        changes.find(candidates, unchanged, keeping=not failed)
        self._reads.update(one for one in (*changes.changed, *changes.removed) if kind_of(one) == "state")

        packages = reach.changes_packages() | running.packages_touched
        self._reads.update(f"package:{package}" for package in packages)
        reply: dict[str, Any] = {"copies": [], "removed": [], "changed": []}
        if failed:
            reply["changed"] = changes.roll_back()
            interpreter.package_states.update(dict.fromkeys(packages, "spoilt"))
        else:
            order = {f"name:{name}": at for at, name in enumerate(interpreter.space)} if len(names) > 1 else {}
            reply["copies"] = changes.commit(order, replaced) + self._imports_made() + self._packages_changed(packages)
            reply["removed"] = changes.removed
        for name, value in interpreter.preset.items():
            interpreter.space.setdefault(name, value)
        if unforeseen:
            return {"kind": "retry", "locations": unforeseen}
        return {**reply, **self._account(), "failed": failed, **({} if failed else running.shown)}

    def _is_read_only(self) -> bool:
        reach, space = self._reach, self._interpreter.space
        held = [root.facts for location, root in reach.roots.items() if location in reach.reads]
        # Proving takes longer than looking at a few small values.
        if reach.dynamic or not any(one.buffers or len(one.members) > 20 or one.size > 10_000 for one in held):
            return False
        names = [root.facts for location, root in reach.roots.items() if kind_of(location) == "name"]
        if (
            not all(one.plain for one in names)
            or PATCHES in reach.roots
            or BUILTINS in reach.roots
            or self._interpreter.unknown(reach.packages)
        ):
            return False
        builtins = vars(sys.modules["builtins"])
        return is_read_only(self._source.tree, lambda name: space.get(name, builtins.get(name)))

    def _prepare(self) -> list[Root]:
        """Returns the values that the step may rebind without reading. With them aside, a binding shows."""
        interpreter, reach, live = self._interpreter, self._reach, self._live
        if not reach.closed:
            interpreter.repeat_imports(reach.packages, everything=bool(reach.libraries))
        if reach.dynamic:
            order = interpreter.channel.call({"kind": "order"})
            for name in [subject_of(location) for location in order if kind_of(location) == "name"]:
                if name in interpreter.space and name not in interpreter.preset:
                    interpreter.space[name] = interpreter.space.pop(name)
        if "__subclasses__" in reach.mentions:
            live.forget_dead_classes()
        if not reach.closed and FIGURES not in reach.roots and FIGURES in live.active:
            live.put_aside(live.active[FIGURES])
        analysis = self._source.analysis
        unread = [f"name:{name}" for name in analysis.writes | analysis.call_writes]
        unread += [one for one in live.active if kind_of(one) == "name"] if analysis.star_imports else []
        replaced = [live.active[one] for one in set(unread) if one in live.active and one not in reach.roots]
        for root in replaced:
            live.put_aside(root)
        self._absent = [name for name in analysis.writes | reach.globals if name not in interpreter.space]
        return replaced

    def _names_bound(self, count: int) -> list[str]:
        """The variables that are there now and were not in the step's reach before."""
        interpreter, live = self._interpreter, self._live
        space, preset = interpreter.space, interpreter.preset
        names = [name for name in self._absent if name in space]
        gone = sum(kind_of(one) == "name" and subject_of(one) not in space for one in self._reach.roots)
        if len(space) != count + len(names) - gone or self._reach.dynamic:
            for name in _NOT_VARIABLES:
                space.pop(name, None)
            names = [
                name for name in space if f"name:{name}" not in live.active and name not in preset and type(name) is str
            ]
        names += [
            name
            for name, value in preset.items()
            if space.get(name, value) is not value and f"name:{name}" not in live.active
        ]
        return [f"name:{name}" for name in dict.fromkeys(names) if name != "__builtins__"]

    def _unforeseen(self, names: list[str]) -> list[str]:
        """What the step turned out to need and was not given."""
        interpreter, reach, live, running = self._interpreter, self._reach, self._live, self._running
        needed = [f"module:{name}" for name in interpreter.imports.out_of_reach] if not reach.closed else []
        for name in running.seen.unpickled:
            self._reads.add(f"name:{name}")
            needed += [f"name:{name}"] if f"name:{name}" not in names else []
        if running.error and running.error["type"] in (
            "NameError",
            "UndefinedVariableError",
            "KeyError",
            "AttributeError",
        ):
            # A library looked a name up in the caller's frame, or in the main module.
            quoted = running.error["message"].split("'")[1::2]
            looks_up = (
                running.error["type"] in ("NameError", "UndefinedVariableError")
                or "__main__" in running.error["message"]
            )
            unbound = [f"name:{name}" for name in quoted if looks_up and name not in interpreter.space]
            needed += [one for one in unbound if subject_of(one) not in self._source.analysis.deletes]
        if FIGURES not in reach.reads and live.keeper(FIGURES).get(FIGURES) is not ABSENT and not reach.closed:
            needed.append(FIGURES)
        needed += [
            f"package:{one}"
            for one in reach.changes_packages()
            if interpreter.package_states.get(one) != live.token(f"package:{one}")
        ]
        given = {*self._request["alsoReads"], *reach.roots}
        return [
            one
            for one in needed
            if one not in given and (one in live.view or one in running.seen.tainted or kind_of(one) == "package")
        ]

    def _settings_touched(self) -> list[str]:
        interpreter, reach, live = self._interpreter, self._reach, self._live
        if reach.closed:
            return ["state:interpreter"] * bool(self._source.future_flags)
        for location in GENERATORS:
            setting = interpreter.settings[location]
            unseeded = location not in live.view and not reach.may_seed
            # Draws from a generator that nobody has seeded are entropy, and leave it as unseeded as it was.
            if unseeded and setting.get(location) is not ABSENT:
                self._reads.add(location)
                self._effects.add("entropy")
                setting.baseline = setting.read()
            elif not reach.mentions.isdisjoint(SEEDING):
                self._reads.add(location)
        variables = [f"env:{name}" for name in sorted(self._running.seen.variables_set)]
        for location in variables:
            name = subject_of(location)
            before = reach.roots.get(location)
            if before is None and os.environ.get(name) == interpreter.environment.baseline.get(name):
                self._running.seen.reads.add(location)
            else:
                interpreter.environment.overridden.add(name)
                self._reads.update([location] if before else [])
        return [
            *interpreter.settings,
            PATCHES,
            BUILTINS,
            *([FIGURES] if FIGURES not in live.active else []),
            *variables,
        ]

    def _imports_made(self) -> list[dict[str, Any]]:
        names = self._source.own_imports | (set() if self._reach.closed else self._interpreter.imports.ran_imports)
        locations = [f"import:{name}" for name in sorted(names) if library.library_module(name)]
        for location in locations:
            self._live.note(location, "imported", [])
        members = [{"location": location, "fingerprint": "imported", "incidental": True} for location in locations]
        return [{"token": "imported", "members": members}] if members else []

    def _packages_changed(self, packages: set[str]) -> list[dict[str, Any]]:
        copies = []
        for package in sorted(packages):
            token = self._interpreter.package_states[package] = self._live.new_token()
            self._live.note(f"package:{package}", token, [])
            member = {"location": f"package:{package}", "fingerprint": None, "incidental": True}
            copies.append({"token": token, "members": [member]})
        return copies

    def _account(self) -> dict[str, Any]:
        """What the step read and what it did to the outside."""
        interpreter, reach, running = self._interpreter, self._reach, self._running
        seen, effects = running.seen, self._effects | running.seen.effects
        reads = self._reads | seen.reads
        if not reach.packages.isdisjoint(("time", "datetime", "pandas")):
            reads.add("env:TZ")
        if not reach.mentions.isdisjoint(("st_size", *_READS_TIMES)):
            # An entry of a listing gives its size without another call.
            folders = [subject_of(one) for one in seen.reads if kind_of(one) == "dir"]
            reads.update(
                f"stat:{os.path.normpath(os.path.join(one, name))}" for one in folders for name in _entries(one)
            )
        if not reach.mentions.isdisjoint(_READS_TIMES):
            reads.update([one.replace("stat:", "file:", 1) for one in reads if kind_of(one) == "stat"])
            effects.add("clock")
        effects.update(["clock"] if calls_any(CLOCKS, reach.packages, reach.mentions) else [])
        effects.update(["entropy"] if calls_any(ENTROPY, reach.packages, reach.mentions) else [])
        effects.update(["network"] if reach.external else [])

        probes = {"runtime:version", *seen.probes}
        probes.update(
            f"inherited:{subject_of(one)}" for one in reads if kind_of(one) == "env" and one not in self._live.view
        )
        for path, existed in seen.outside.items():
            if existed or os.path.lexists(path):
                effects.add("outside-write")
            else:
                probes -= {f"outside:{path}", f"outside:{path}{os.sep}"}
        fingerprints = {location: interpreter.world.fingerprint(location) for location in probes}
        tops = {
            name for name in with_parents(reach.imports) if "." not in name and f"module:{name}" not in self._live.view
        }
        for package in [one for one in reach.packages | tops if not in_stdlib(one)]:
            fingerprints[f"installed:{package}"] = interpreter.installed(package)

        account: dict[str, Any] = {
            "kind": "ran",
            "analysis": self._source.summary(),
            "reads": sorted(reads),
            "probes": fingerprints,
        }
        account |= {"effects": sorted(effects), "durationMs": running.duration_ms, "exited": running.exited}
        if running.error:
            account["error"] = running.error
        if not reach.mentions.isdisjoint(_READS_SOURCE):
            account["unrepeatable"] = "it reads source text, and a change to a comment is not tracked"
        return account


def _entries(folder: str) -> list[str]:
    try:
        return os.listdir(os.path.join(Place.workspace, folder))
    except OSError:
        return []
