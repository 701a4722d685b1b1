"""Finds the work that goes on after a step's code has returned."""

from __future__ import annotations

import gc
import sys

from ..values.library import library_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_SUBMITS = {"submit", "map", "run_in_executor", "apply_async", "map_async", "starmap_async", "imap", "imap_unordered"}
_POOLS = ("concurrent", "multiprocessing", "asyncio")
#: The classes that stand for a pool's job, by module, and how to tell that one has ended.
_JOBS: list[tuple[str, tuple[str, ...], Callable[[Any], bool]]] = [
    ("concurrent.futures._base", ("Future",), lambda job: job.done()),
    ("multiprocessing.pool", ("ApplyResult", "MapResult"), lambda job: job.ready()),
    ("multiprocessing.pool", ("IMapIterator", "IMapUnorderedIterator"), lambda job: job._index == job._length),
]


def _all_threads() -> list[Any]:
    threading = sys.modules.get("threading")
    return threading.enumerate() if threading else []


def threads() -> set[Any]:
    """Those that run the session's code. A pool's idle workers and a library's monitors are harmless."""
    found = set()
    for thread in _all_threads():
        target = getattr(thread, "_target", None) or getattr(thread, "function", None) or type(thread).run
        if getattr(target, "__module__", None) and library_module(target.__module__) is None:
            found.add(thread)
    return found


def may_have_left_jobs(packages: set[str], mentions: set[str]) -> bool:
    """Whether code that can hand a job to a pool has one pending. No variable need hold its future."""
    if packages.isdisjoint(_POOLS) or mentions.isdisjoint(_SUBMITS) or len(_all_threads()) < 2:
        return False
    has_ended = {
        getattr(sys.modules[module], name): test
        for module, names, test in _JOBS
        if module in sys.modules
        for name in names
    }
    return any(type(job) in has_ended and not has_ended[type(job)](job) for job in gc.get_referrers(*has_ended))
