"""What a step does to files where no event tells of it."""

from __future__ import annotations

import os
import sys

from ..packages import OPENS_FILES_UNSEEN, UNSEEN_FILE_FUNCTIONS
from ..state.places import kind_of, subject_of
from ..values.walk import Place
from .imports import with_parents
from .world import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .watcher import Sightings

READS_TIMES = {"st_mtime", "st_mtime_ns", "st_ctime", "getmtime", "getctime"}


def declare_files(interpreter: Any, source: Any, reach: Any) -> None:
    """Just before the step's code starts."""
    watcher = interpreter.watcher
    for handle in reach.handles:
        for path in handle.paths:
            watcher.read_path(path, "file")
            if handle.writes:
                watcher.intend(path)
    for name in with_parents(source.own_imports):
        if "." not in name:
            interpreter.imports.look_for(name)
    if source.only_imports or reach.closed:
        return
    native = not reach.packages.isdisjoint(OPENS_FILES_UNSEEN) or any(
        map(_has_native_code, interpreter.unknown(reach.packages))
    )
    by_name = not reach.mentions.isdisjoint(UNSEEN_FILE_FUNCTIONS) or "dir_fd" in reach.strings
    attaches = "sqlite3" in reach.packages and any(
        text.lstrip().lower().startswith(("attach", "vacuum into")) for text in reach.strings
    )
    if native or by_name or attaches or reach.unseen_files or reach.uses_descriptors:
        watcher.go_untracked()


def _has_native_code(package: str) -> bool:
    """One that has not been imported yet may have."""
    if package not in sys.modules:
        return True
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0].strip("_") == package]
    return any(str(getattr(module, "__dict__", {}).get("__file__")).endswith((".so", ".pyd")) for module in modules)


def implied_reads(reads: set[str], mentions: set[str]) -> set[str]:
    """What a listing or a file's status tells without another call."""
    found: set[str] = set()
    if not mentions.isdisjoint(("st_size", *READS_TIMES)):
        for folder in [subject_of(one) for one in reads if kind_of(one) == "dir"]:
            names = listing(os.path.join(Place.workspace, folder))
            found.update(f"stat:{os.path.normpath(os.path.join(folder, name))}" for name in names)
    if not mentions.isdisjoint(READS_TIMES):
        found.update([f"file:{subject_of(one)}" for one in reads | found if kind_of(one) == "stat"])
    return found


def outside_files(seen: Sightings) -> tuple[set[str], bool]:
    """The `outside:` locations that the step read, and whether it left a change outside the workspace."""
    probes, wrote = set(seen.probes), False
    for path, existed in seen.outside.items():
        if existed or os.path.lexists(path):
            wrote = True
        else:
            # A temporary file, made and removed by the step itself.
            probes -= {f"outside:{path}", f"outside:{path}{os.sep}"}
    return probes, wrote
