"""What an execution read and what it did to the outside, for the host's trace."""

from __future__ import annotations

import os

from ..observe.imports import with_parents
from ..observe.world import listing
from ..packages import CLOCKS, ENTROPY, calls_any, in_stdlib
from ..state.places import kind_of, subject_of
from ..values.walk import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..interpreter import Interpreter
    from .reach import Reach
    from .running import Running

#: What these give depends on comments and line numbers, which fingerprints leave out.
_READS_SOURCE = {"getsource", "getsourcelines", "getcomments", "co_firstlineno", "tb_lineno", "f_lineno"}
_READS_TIMES = {"st_mtime", "st_mtime_ns", "st_ctime", "getmtime", "getctime"}


def account(interpreter: Interpreter, reach: Reach, running: Running) -> dict[str, Any]:
    view, seen = interpreter.live.view, running.seen
    reads, effects = _reads(reach, running), _effects(reach, running)
    probes = {"runtime:version", *seen.probes}
    probes.update(f"inherited:{subject_of(one)}" for one in reads if kind_of(one) == "env" and one not in view)
    for path, existed in seen.outside.items():
        if existed or os.path.lexists(path):
            effects.add("outside-write")
        else:
            # A temporary file, made and removed by the step itself.
            probes -= {f"outside:{path}", f"outside:{path}{os.sep}"}
    fingerprints = {location: interpreter.world.fingerprint(location) for location in probes}
    # Those that were not found count too, since they may be installed later.
    imported = {name for name in with_parents(reach.imports) if "." not in name and f"module:{name}" not in view}
    for package in [one for one in reach.packages | imported if not in_stdlib(one)]:
        fingerprints[f"installed:{package}"] = interpreter.installed(package)

    found: dict[str, Any] = {"kind": "ran", "reads": sorted(reads), "probes": fingerprints, "effects": sorted(effects)}
    found.update(durationMs=running.duration_ms, exited=running.exited)
    if running.error:
        found["error"] = running.error
    if not reach.mentions.isdisjoint(_READS_SOURCE):
        found["unrepeatable"] = "it reads source text, and a change to a comment is not tracked"
    elif running.left_threads:
        found["unrepeatable"] = "it left a thread running, whose work cannot be tracked"
    return found


def _reads(reach: Reach, running: Running) -> set[str]:
    reads = reach.reads | running.seen.reads
    if not reach.packages.isdisjoint(("time", "datetime", "pandas")):
        reads.add("env:TZ")
    if not reach.mentions.isdisjoint(("st_size", *_READS_TIMES)):
        # An entry of a listing gives its size without another call.
        for folder in [subject_of(one) for one in reads if kind_of(one) == "dir"]:
            names = listing(os.path.join(Place.workspace, folder))
            reads.update(f"stat:{os.path.normpath(os.path.join(folder, name))}" for name in names)
    if not reach.mentions.isdisjoint(_READS_TIMES):
        reads.update([f"file:{subject_of(one)}" for one in reads if kind_of(one) == "stat"])
    return reads


def _effects(reach: Reach, running: Running) -> set[str]:
    likely = {
        "clock": calls_any(CLOCKS, reach.packages, reach.mentions) or not reach.mentions.isdisjoint(_READS_TIMES),
        "entropy": calls_any(ENTROPY, reach.packages, reach.mentions) or running.source.makes_unseeded_generator,
        "network": reach.external,
    }
    return running.seen.effects | {effect for effect, found in likely.items() if found}
