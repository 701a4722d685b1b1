"""The last phase: keeps or undoes the step's changes, and words the reply."""

from __future__ import annotations

from functools import partial

from ..observe.declared import READS_TIMES, implied_reads, outside_files
from ..packages import in_stdlib, packages
from ..state.package_states import IMPORTED
from ..state.places import kind_of, subject_of
from ..support import with_parents
from ..values import library
from .first_imports import import_inputs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter, SendBlob
    from .reach import Reach
    from .records import Compared, Message, Prepared, Ran
    from .source import Source

#: What these give depends on comments and line numbers, which fingerprints leave out.
_READS_SOURCE = {"getsource", "getsourcelines", "getcomments", "co_firstlineno", "tb_lineno", "f_lineno"}


def report(interpreter: Interpreter, prepared: Prepared, ran: Ran, compared: Compared, send_blob: SendBlob) -> Message:
    source, reach, changes = prepared.source, compared.reach, compared.changes
    reply: Message = {"kind": "ran", "copies": [], "removed": [], "changed": [], "failed": compared.failed}
    imports = source.own_imports | (set() if reach.closed else interpreter.imports.ran_imports)
    inputs, fingerprints = import_inputs(interpreter, imports)
    reads = compared.reads | {location for location in inputs if kind_of(location) != "outside"}
    if compared.failed:
        reply["changed"] = changes.roll_back()
        for package in compared.packages:
            interpreter.package_states.spoil(package)
    else:
        send, limit = partial(interpreter.send_saved, send_blob=send_blob), interpreter.saved_value_bytes
        copies, sharers = changes.commit(prepared.setup.replaced, prepared.native_holders, send, limit)
        reads |= sharers
        copies += _packages_changed(interpreter, compared)
        copies += _imports_made(interpreter, imports, fingerprints)
        reply.update(ran.shown, copies=copies, removed=changes.removed)

    outside, wrote_outside = outside_files(ran.seen)
    effects = sorted(
        compared.effects | _likely_effects(source, reach) | ({"outside-write"} if wrote_outside else set())
    )
    if compared.unforeseen:
        return {"kind": "retry", "locations": compared.unforeseen, "effects": effects}
    outside |= {location for location in inputs if kind_of(location) == "outside"}
    if not reach.used.isdisjoint(("time", "datetime")):
        reads.add("env:TZ")
    reads |= implied_reads(reads, reach.mentions)
    reply.update(reads=sorted(reads), probes=_probes(interpreter, reach, reads, outside), effects=effects)
    reply.update(analysis=source.summary(), durationMs=ran.duration_ms, exited=ran.exited)
    if ran.error:
        reply["error"] = ran.error
    if not reach.mentions.isdisjoint(_READS_SOURCE):
        reply["unrepeatable"] = "it reads source text, and a change to a comment is not tracked"
    elif ran.left_threads:
        reply["unrepeatable"] = "it left a thread running, whose work cannot be tracked"
    elif ran.seen.unrepeatable:
        reply["unrepeatable"] = ran.seen.unrepeatable
    return reply


def _probes(interpreter: Interpreter, reach: Reach, reads: set[str], outside: set[str]) -> dict[str, str]:
    view = interpreter.live.view
    inherited = [f"inherited:{subject_of(one)}" for one in reads if kind_of(one) == "env" and one not in view]
    probes = {one: interpreter.world.fingerprint(one) for one in ("runtime:version", *outside, *inherited)}
    # Those that were not found count too, since they may be installed later.
    imported = {name for name in with_parents(reach.imports) if "." not in name and f"module:{name}" not in view}
    for package in [one for one in reach.packages | imported if not in_stdlib(one)]:
        probes[f"installed:{package}"] = interpreter.installed(package)
    return probes


def _likely_effects(source: Source, reach: Reach) -> set[str]:
    likely = {
        "clock": packages.mentioned("clocks", reach.packages, reach.mentions)
        or not reach.mentions.isdisjoint(READS_TIMES),
        "entropy": packages.mentioned("entropy", reach.packages, reach.mentions) or source.makes_unseeded_generator,
        "network": reach.external,
    }
    return {effect for effect, found in likely.items() if found}


def _imports_made(interpreter: Interpreter, imports: set[str], inputs: dict[str, str]) -> list[Message]:
    """An import is repeated from its name, so it needs no saved form. `inputs` has what each package found then."""
    live = interpreter.live
    made = {f"import:{name}": IMPORTED for name in sorted(imports) if library.library_module(name)}
    made.update((f"package:{one}", found) for one, found in sorted(inputs.items()) if f"package:{one}" not in live.view)
    for location in made:
        live.note(location, IMPORTED, [])
    members = [{"location": location, "fingerprint": found, "incidental": True} for location, found in made.items()]
    return [{"token": IMPORTED, "members": members}] if members else []


def _packages_changed(interpreter: Interpreter, compared: Compared) -> list[Message]:
    copies = []
    for package, why in sorted(compared.packages.items()):
        token = interpreter.package_states.advance(package, compared.held)
        member = {"location": f"package:{package}", "fingerprint": None, "incidental": True}
        copies.append({"token": token, "members": [member], "unsaved": why})
    return copies
