"""What a step does to files where no event tells of it."""

from __future__ import annotations

import os
import sys

from ..packages import packages as known
from ..state.places import kind_of, subject_of
from ..support import with_parents
from ..values.walk import Place
from . import descriptors, linux, tracing
from .named import may_open_files, named_paths
from .world import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .watcher import Sightings

READS_TIMES = {"st_mtime", "st_mtime_ns", "st_ctime", "getmtime", "getctime"}


def declare_files(interpreter: Any, source: Any, reach: Any) -> None:
    """Just before the step's code starts."""
    watcher = interpreter.watcher
    if not reach.closed or reach.handles or any(root.facts.opaque for root in reach.roots.values()):
        watcher.trace()
    watcher.authorizes &= "set_authorizer" not in reach.mentions
    _declare_handles(watcher, reach.handles)
    for name in with_parents(source.own_imports):
        if "." not in name:
            interpreter.imports.look_for(name)
    if source.only_imports or reach.closed:
        return
    by_number = reach.unseen_files or reach.uses_descriptors
    if tracing.is_on():
        if by_number or any(root.facts.opaque for root in reach.roots.values()):
            _declare_open_files(watcher, by_number)
    elif by_number or "dir_fd" in reach.strings or watcher.quietly(may_open_files, reach.packages):
        if by_number:
            _declare_descriptors(watcher)
        watcher.seen.named = watcher.quietly(_fingerprint_named, interpreter, source, reach)


def _declare_handles(watcher: Any, handles: list[Any]) -> None:
    databases: dict[Any, list[str]] = {}
    for handle in handles:
        for path in handle.paths:
            watcher.read_path(path, "file")
            # The tracer sees a database's journal being made.
            if handle.writes and (not tracing.is_on() or watcher.footprint.status(path)):
                watcher.hold(path)
        if handle.database is not None:
            databases.setdefault(handle.database, []).append(handle.paths[0])
    for connection, (path, *others) in databases.items():
        # The first is an attached one if the connection's own is in memory.
        watcher.watch_database(connection, path, [path, *others])


def _declare_open_files(watcher: Any, by_number: bool) -> None:
    """An opaque value may hold any file that native code has open. A mapping or a number may stand for any file."""
    folder = os.path.join(Place.workspace, "")
    for path, writes in watcher.quietly(linux.open_files, "self", folder, by_number).items():
        if (by_number or path not in watcher.opened_by_python) and watcher.footprint.state(path) not in (
            None,
            "folder",
        ):
            watcher.read_path(path, "file")
            if writes:
                watcher.hold(path)


def _declare_descriptors(watcher: Any) -> None:
    """Without /proc: the files that Python opened and that are still open. A mapping keeps a descriptor too."""
    inodes = descriptors.open_inodes()
    for path, writes in watcher.opened_by_python.items():
        status = watcher.footprint.status(path) if watcher.footprint.relative(path) else None
        if status and (status.st_dev, status.st_ino) in inodes and not watcher.footprint.is_folder(path):
            watcher.read_path(path, "file")
            if writes:
                watcher.hold(path)


def _fingerprint_named(interpreter: Any, source: Any, reach: Any) -> dict[str, str]:
    names = {*(subject_of(one) for one in reach.roots if kind_of(one) == "name"), *source.analysis.writes}
    paths = named_paths([*reach.strings, *map(interpreter.space.get, names)])
    return {path: interpreter.world.fingerprint(f"outside:{os.path.join(os.getcwd(), path)}") for path in paths}


def conclude_files(interpreter: Any, source: Any, reach: Any) -> None:
    """Just after the step's code has ended. Ends the watcher's watch."""
    watcher = interpreter.watcher
    seen, watcher.quiet = watcher.seen, 0
    # A trusted package starts processes only for its own ends, and the tracer sees what any other's do.
    untrusted = [packages for packages in seen.started_by if not packages or known.cautious(packages) == packages]
    if untrusted:
        seen.reads.add("env:*")
    if not tracing.is_on() and (seen.named is not None or seen.started_by):
        seen.effects.update(["process"] * bool(untrusted))
        # A child's writes would look like someone else's, and have it repeat itself on every run.
        watcher.footprint.keeps_states = not untrusted
        # It is too late to stop the step, and the host checks its reads again.
        seen.tainted, tainted = set(), seen.tainted
        _read_named(interpreter, source, reach, acted=bool(untrusted))
        seen.tainted = tainted
    watcher.end()


def _read_named(interpreter: Any, source: Any, reach: Any, acted: bool) -> None:
    watcher, seen = interpreter.watcher, interpreter.watcher.seen
    for path, fingerprint in watcher.quietly(_fingerprint_named, interpreter, source, reach).items():
        where = watcher.locate(path)
        if where is None or where in watcher.footprint.written:
            continue
        watcher.read_path(where, "dir" if path.endswith(os.sep) else "file")
        # The step may have written it, which must not make a command repeat itself.
        if not acted and not path.endswith(os.sep) and (seen.named or {}).get(path, fingerprint) != fingerprint:
            seen.changed_meanwhile(where)
    if acted or seen.started_by or watcher.quietly(may_open_files, reach.packages & set(sys.modules)):
        interpreter.channel.call({"kind": "untracked", "process": acted})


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
    """The outside locations that the step depends on, and whether it left a change outside the workspace."""
    probes = set(seen.probes)
    written = {path for path, existed in seen.outside.items() if existed or os.path.lexists(path)}
    # The others are temporary files, made and removed by the step itself.
    for path in seen.outside.keys() - written:
        probes -= {f"outside:{path}", f"outside:{path}{os.sep}"}
    for path in [probe.removeprefix("outside:") for probe in probes]:
        if _changed_ns(path) > seen.ended_ns and (path.endswith(os.sep) or not os.path.isdir(path)):
            seen.changed_meanwhile(path)
    if Place.document:
        probes.update(f"output:{path}" for path in written)
    return probes, bool(written)


def _changed_ns(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except (OSError, ValueError):
        return 0
