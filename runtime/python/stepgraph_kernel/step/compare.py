"""The third phase: finds what the step read and changed, and whether it was given all that it needed."""

from __future__ import annotations

import os

from ..observe import scratch
from ..state.changes import Changes
from ..state.counters import COUNTERS
from ..state.patches import BUILTINS, PATCHES
from ..state.places import kind_of, subject_of
from ..state.settings import CORE, Generator
from ..support import ABSENT
from ..values.stand_ins import ORIGINALS
from .first_imports import outdated_import
from .package_changes import package_changes
from .prepare import NEW_KERNEL
from .reach import words_in
from .records import Compared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from .reach import Reach
    from .records import Prepared, Ran

_IN_USE = ("already in use", "already open", "unable to lock", "set lock", "is locked", "resource busy")
#: A step that has started again for this many variables is given them all.
_MOST_LOOKUPS = 3


def compare(interpreter: Interpreter, prepared: Prepared, ran: Ran, hash_later: bool) -> Compared:
    setup, seen = prepared.setup, ran.seen
    unpickled = {module for module, _ in seen.unpickled} - {"__main__"}
    reach = prepared.reach.widened(unpickled, ran.libraries.used, ran.looked_up)
    reads, effects = reach.reads | seen.reads, set(seen.effects)

    packages = package_changes(interpreter, prepared, ran, reach)
    needed, changed = interpreter.scratch.claim(seen, interpreter.package_states)
    relied_on = {*packages, *needed, *([] if reach.only_imports or reach.closed else reach.packages_read)}
    packages.update(dict.fromkeys(changed, scratch.WHY_UNSAVED))
    reads.update(f"package:{package}" for package in relied_on)
    reads.update(f"name:{name}" for module, name in seen.unpickled if module == "__main__")

    names = setup.names_bound()
    unforeseen = _unforeseen(interpreter, prepared, ran, reach, names, relied_on)
    raised = ran.error is not None and not prepared.request.get("mayRaise")
    failed = bool(unforeseen) or ran.stopped or raised
    unbound = setup.names_unbound() if not failed and ran.error is None and not ran.exited else []
    setup.take_back(unbound)
    settings = _settings_touched(interpreter, prepared, ran, reach, reads, effects)
    changes = Changes(interpreter.live, reach, reach.roots, reads, settled=not (ran.left_threads or ran.left_jobs))
    modules = [f"module:{name}" for name in ran.modules]
    changes.find([*names, *settings, *modules], prepared.unchanged, keeping=not failed, later=hash_later)
    reads.update(one for one in (*changes.changed, *changes.removed) if kind_of(one) == "state")
    changes.removed += unbound
    held = changes.callable_code(prepared.source.deferred_uses())
    if not failed:
        changes.note_holders(held, interpreter.libraries.state.holder_of, set(packages))
    return Compared(
        failed=failed,
        unforeseen=unforeseen,
        reads=reads,
        effects=effects,
        changes=changes,
        packages=packages,
        held=held,
        reach=reach,
    )


def _unforeseen(
    interpreter: Interpreter, prepared: Prepared, ran: Ran, reach: Reach, names: list[str], packages: set[str]
) -> list[str]:
    live, given = interpreter.live, prepared.request["alsoReads"]
    needed = [f"name:{name}" for module, name in ran.seen.unpickled if module == "__main__"]
    message = ran.error["message"] if ran.error else ""
    # A library may have looked a name up in its caller's frame, or in the main module.
    may_look = "__main__" in message or ran.globals_accessed or reach.may_be_peeked_at
    if ran.error and (ran.error["type"] == "NameError" or may_look):
        mentioned = words_in({message}) - prepared.source.analysis.writes
        needed += [f"name:{name}" for name in sorted(mentioned) if name not in interpreter.space]
    if not reach.closed:
        needed += [f"module:{name}" for name in interpreter.imports.out_of_reach]
        unread = [item for item in interpreter.settings.items() if item[1].only_for and item[0] not in reach.reads]
        needed += [location for location, setting in unread if setting.get(location) is not ABSENT]
    needed = [one for one in needed if (one in live.view or one in ran.seen.tainted) and one not in names]
    needed += ran.looked_up
    if set(ran.looked_up) - reach.roots.keys() and sum(kind_of(one) == "name" for one in given) >= _MOST_LOOKUPS:
        needed.append("name:*")
    needed += [f"package:{one}" for one in sorted(packages) if not interpreter.package_states.is_current(one)]
    needed += [ORIGINALS] * ran.used_stand_in
    outdated = outdated_import(interpreter, prepared.source.own_imports, ran.libraries.loaded)
    if any(sign in message.lower() for sign in _IN_USE) and live.may_hold_resources():
        outdated = "a value of an earlier run may hold a file or a port that a step needs"
    if outdated and NEW_KERNEL not in given:
        interpreter.outdated = outdated
        needed.append(NEW_KERNEL)
    if not reach.dynamic and not reach.closed and "__main__" in interpreter.imports.ran.mentions:
        needed.append("name:*")
    return [one for one in needed if one not in reach.roots and (one not in given or one == ORIGINALS)]


def _settings_touched(
    interpreter: Interpreter, prepared: Prepared, ran: Ran, reach: Reach, reads: set[str], effects: set[str]
) -> list[str]:
    """The `state:` and `env:` locations that may hold something new. Adds to `reads` and `effects`."""
    if reach.closed:
        return [CORE] if prepared.source.future_flags else []
    live = interpreter.live
    for location, setting in interpreter.settings.items():
        unseeded = isinstance(setting, Generator) and location not in live.view and location not in reach.reads
        if unseeded and setting.get(location) is not ABSENT:
            # Draws from a generator that nobody has seeded are entropy, and leave it as unseeded as it was.
            reads.add(location)
            effects.add("entropy")
            setting.baseline = setting.read()
    variables = [f"env:{name}" for name in ran.seen.variables_set]
    for location in variables:
        name = subject_of(location)
        as_inherited = os.environ.get(name) == interpreter.environment.baseline.get(name)
        if location in reach.roots or as_inherited:
            reads.add(location)
        else:
            interpreter.environment.overridden.add(name)
    locations = (*interpreter.settings, PATCHES, BUILTINS, COUNTERS, *variables)
    return [one for one in locations if one not in live.active]
