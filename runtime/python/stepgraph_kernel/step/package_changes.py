"""Decides which packages a step has changed, from what was observed of them and what could not be."""

from __future__ import annotations

from ..observe import descriptors, scratch
from ..packages import STANDARD_LIBRARY, describe, in_stdlib, packages
from ..state.places import SET_BY_STEP, subject_of
from ..support import top_level
from .readonly import only_reads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from .reach import Reach
    from .records import Prepared, Ran

#: A step that takes less than this is simply replayed wherever there is doubt.
_CHEAP_SECONDS = 0.5
_OWN_STEP = "Doing that in a step of its own spares the rest"


def _advice(package: str) -> str:
    if package in packages.unfit:
        return f"Its adapter does not fit this version ({packages.unfit[package]})"
    if packages.is_trusted(package):
        return _OWN_STEP
    return f"An adapter can save it. If it affects no result, use statelessPackages (--stateless {package})"


def package_changes(interpreter: Interpreter, prepared: Prepared, ran: Ran, reach: Reach) -> dict[str, str]:
    """For each package that counts as changed, why only a replay brings its state back."""
    found = ran.libraries
    changed = {} if reach.only_imports else _suspected(prepared, ran, reach)
    for package, what in _observed(interpreter, ran, reach).items():
        adapter = packages.adapters.get(package)
        felt_by = adapter.felt_by if adapter else STANDARD_LIBRARY if in_stdlib(package) else None
        if felt_by or not in_stdlib(package) or package in reach.packages:
            why = f"the step changes `{what}`, which cannot be saved. {_advice(package)}"
            changed.update(dict.fromkeys(filter(None, (package, felt_by)), why))
    for node, inputs in interpreter.libraries.graph.inputs_of(found.loaded).items():
        for location in [one for one, value in inputs.items() if value and value.startswith(SET_BY_STEP)]:
            variable = subject_of(location)
            changed[packages.owner(top_level(node))] = f"it reads `{variable}` as it is imported, and a step sets that"
    if reach.uses_descriptors:
        changed[descriptors.PACKAGE] = descriptors.WHY_UNSAVED
    # The first execution has shown what the step changes. Anything else is a cache that this process had not filled.
    repeated = prepared.request.get("changesPackages")
    if repeated is not None and ran.error is None:
        unknown = "the step changes it, and that cannot be saved"
        libraries = [one for one in repeated if not scratch.stands_for_files(one)]
        changed = {package: changed.get(package, unknown) for package in libraries}
    return {package: why for package, why in (changed | ran.unsavable).items() if package not in packages.stateless}


def _is_cheap(ran: Ran) -> bool:
    return ran.duration_ms / 1000 - ran.libraries.import_seconds < _CHEAP_SECONDS


def _observed(interpreter: Interpreter, ran: Ran, reach: Reach) -> dict[str, str]:
    """An expensive step is not held to what a library filled in through functions that the step does not name."""
    found = ran.libraries
    if reach.only_imports:
        return {}
    unnamed = {} if reach.dynamic or "getattr" in reach.mentions else found.fillers
    filled = {package for package, names in unnamed.items() if names.isdisjoint(reach.mentions)}
    filled -= found.doubtful if _is_cheap(ran) else set()
    changed = {package: what for package, what in found.changed.items() if package not in filled}
    seeded = {one: what for one, what in found.drawn.items() if interpreter.package_states.wanted(one)}
    return seeded | changed | found.setters


def _suspected(prepared: Prepared, ran: Ran, reach: Reach) -> dict[str, str]:
    found = ran.libraries
    reasons = {package: f"keeps `{what}`, which cannot be seen into" for package, what in found.blind.items()}
    direct = packages.cautious(reach.packages)
    for package, data_changed in found.native.items():
        # A native core is named after the package that wraps it.
        if data_changed or (_is_cheap(ran) and any(wrapper in package for wrapper in direct)):
            reasons[package] = "has native code, whose state cannot be saved"
    suspected = {package: f"{describe(package)} {why}. {_advice(package)}" for package, why in reasons.items()}
    for adapter in packages.of(reach.packages):
        if adapter.changes_unseen and not only_reads(prepared.source, reach):
            suspected[adapter.package] = f"{describe(adapter.package)} keeps its data where it cannot be saved"
    return suspected
