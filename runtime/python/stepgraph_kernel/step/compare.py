"""The third phase: finds what the step read and changed, and whether it was given all that it needed."""

from __future__ import annotations

import os

from ..observe import scratch
from ..packages import FELT_EVERYWHERE, PROCESS
from ..state.changes import Changes
from ..state.counters import COUNTERS
from ..state.figures import FIGURES
from ..state.patches import BUILTINS, PATCHES
from ..state.places import kind_of, subject_of
from ..state.settings import CORE
from ..support import ABSENT
from .prepare import NEW_KERNEL
from .reach import GENERATORS, words_in
from .records import Compared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from .reach import Reach
    from .records import Prepared, Ran

_IN_USE = ("already in use", "already open", "unable to lock", "set lock", "is locked", "resource busy")


def compare(interpreter: Interpreter, prepared: Prepared, ran: Ran) -> Compared:
    stage, seen = prepared.stage, ran.seen
    reach = prepared.reach.after_imports({module for module, _ in seen.unpickled} - {"__main__"})
    reads, effects = reach.reads | seen.reads, set(seen.effects)

    used, changed = interpreter.scratch.claim(seen, complete=_holds(interpreter, scratch.PACKAGE))
    packages = reach.changes_packages() | ran.packages | ({scratch.PACKAGE} if changed else set())
    packages = {PROCESS if package in FELT_EVERYWHERE else package for package in packages}
    relied_on = packages | ({scratch.PACKAGE} if used else set())
    reads.update(f"package:{package}" for package in relied_on)
    reads.update(f"name:{name}" for module, name in seen.unpickled if module == "__main__")

    names = stage.names_bound()
    unforeseen = _unforeseen(interpreter, prepared, ran, reach, names, relied_on)
    raised = ran.error is not None and not prepared.request.get("mayRaise")
    failed = bool(unforeseen) or ran.stopped or raised
    unbound = stage.names_unbound() if not failed and ran.error is None and not ran.exited else []
    stage.take_back(unbound)
    settings = _settings_touched(interpreter, prepared, ran, reach, reads, effects)
    changes = Changes(interpreter.live, reach, reach.roots, reads, settled=not (ran.left_threads or ran.left_jobs))
    modules = [f"module:{name}" for name in ran.modules]
    changes.find([*names, *settings, *modules], prepared.unchanged, keeping=not failed)
    reads.update(one for one in (*changes.changed, *changes.removed) if kind_of(one) == "state")
    changes.removed += unbound
    return Compared(
        failed=failed,
        unforeseen=unforeseen,
        reads=reads,
        effects=effects,
        changes=changes,
        packages=packages,
        reach=reach,
    )


def _holds(interpreter: Interpreter, package: str) -> bool:
    """Whether the package's own state was the one that belongs before this step."""
    return interpreter.package_states.get(package) == interpreter.live.token(f"package:{package}")


def _unforeseen(
    interpreter: Interpreter, prepared: Prepared, ran: Ran, reach: Reach, names: list[str], packages: set[str]
) -> list[str]:
    live, given = interpreter.live, prepared.request["alsoReads"]
    needed = [f"name:{name}" for module, name in ran.seen.unpickled if module == "__main__"]
    message = ran.error["message"] if ran.error else ""
    # A library may have looked a name up in its caller's frame, or in the main module.
    if ran.error and (ran.error["type"] == "NameError" or "__main__" in message or reach.may_be_peeked_at):
        mentioned = words_in({message}) - prepared.source.analysis.writes
        needed += [f"name:{name}" for name in sorted(mentioned) if name not in interpreter.space]
    if not reach.closed:
        needed += [f"module:{name}" for name in interpreter.imports.out_of_reach]
        if FIGURES not in reach.reads and live.keeper(FIGURES).get(FIGURES) is not ABSENT:
            needed.append(FIGURES)
    needed = [one for one in needed if (one in live.view or one in ran.seen.tainted) and one not in names]
    needed += [f"package:{package}" for package in packages if not _holds(interpreter, package)]
    if any(sign in message.lower() for sign in _IN_USE) and live.may_hold_resources():
        interpreter.in_the_way = NEW_KERNEL not in given
        needed.append(NEW_KERNEL)
    if not reach.dynamic and not reach.closed and "__main__" in interpreter.imports.ran.mentions:
        needed.append("name:*")
    return [one for one in needed if one not in reach.roots and one not in given]


def _settings_touched(
    interpreter: Interpreter, prepared: Prepared, ran: Ran, reach: Reach, reads: set[str], effects: set[str]
) -> list[str]:
    """The `state:` and `env:` locations that may hold something new. Adds to `reads` and `effects`."""
    if reach.closed:
        return [CORE] if prepared.source.future_flags else []
    live = interpreter.live
    for location in GENERATORS:
        setting = interpreter.settings[location]
        if reach.may_seed:
            reads.add(location)
        elif location not in live.view and setting.get(location) is not ABSENT:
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
    locations = (*interpreter.settings, PATCHES, BUILTINS, COUNTERS, FIGURES, *variables)
    return [one for one in locations if one not in live.active]
