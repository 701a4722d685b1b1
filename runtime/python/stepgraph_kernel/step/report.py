"""The last phase: keeps or undoes the step's changes, and words the reply."""

from __future__ import annotations

from ..observe.declared import READS_TIMES, implied_reads, outside_files
from ..observe.imports import with_parents
from ..packages import CLOCKS, ENTROPY, calls_any, in_stdlib
from ..state.places import kind_of, subject_of
from ..values import library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from .reach import Reach
    from .records import Compared, Message, Prepared, Ran
    from .source import Source

#: What these give depends on comments and line numbers, which fingerprints leave out.
_READS_SOURCE = {"getsource", "getsourcelines", "getcomments", "co_firstlineno", "tb_lineno", "f_lineno"}


def report(interpreter: Interpreter, prepared: Prepared, ran: Ran, compared: Compared) -> Message:
    source, reach, changes = prepared.source, compared.reach, compared.changes
    reply: Message = {"kind": "ran", "copies": [], "removed": [], "changed": [], "failed": compared.failed}
    reads = set(compared.reads)
    if compared.failed:
        reply["changed"] = changes.roll_back()
        interpreter.package_states.update(dict.fromkeys(compared.packages, "spoilt"))
    else:
        copies, sharers = changes.commit(prepared.stage.replaced, prepared.loans, interpreter.send_saved)
        reads |= sharers
        copies += _imports_made(interpreter, source, reach) + _packages_changed(interpreter, compared.packages)
        reply.update(ran.shown, copies=copies, removed=changes.removed)

    outside, wrote_outside = outside_files(ran.seen)
    effects = sorted(
        compared.effects | _likely_effects(source, reach) | ({"outside-write"} if wrote_outside else set())
    )
    if compared.unforeseen:
        return {"kind": "retry", "locations": compared.unforeseen, "effects": effects}
    if not reach.packages.isdisjoint(("time", "datetime", "pandas")):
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
        "clock": calls_any(CLOCKS, reach.packages, reach.mentions) or not reach.mentions.isdisjoint(READS_TIMES),
        "entropy": calls_any(ENTROPY, reach.packages, reach.mentions) or source.makes_unseeded_generator,
        "network": reach.external,
    }
    return {effect for effect, found in likely.items() if found}


def _imports_made(interpreter: Interpreter, source: Source, reach: Reach) -> list[Message]:
    """An import is repeated from its name, so it needs no saved form."""
    names = source.own_imports | (set() if reach.closed else interpreter.imports.ran_imports)
    locations = [f"import:{name}" for name in sorted(names) if library.library_module(name)]
    for location in locations:
        interpreter.live.note(location, "imported", [])
    members = [{"location": location, "fingerprint": "imported", "incidental": True} for location in locations]
    return [{"token": "imported", "members": members}] if members else []


def _packages_changed(interpreter: Interpreter, packages: set[str]) -> list[Message]:
    copies = []
    for package in sorted(packages):
        token = interpreter.package_states[package] = interpreter.live.new_token()
        interpreter.live.note(f"package:{package}", token, [])
        member = {"location": f"package:{package}", "fingerprint": None, "incidental": True}
        copies.append({"token": token, "members": [member]})
    return copies
