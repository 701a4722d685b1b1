"""The memory limit of a CPython kernel."""

from __future__ import annotations

import os
import resource
import time

from .processes import descendants, read_proc

MB = 1 << 20
CHECK_SECONDS = 0.025
# Listing the worker's children costs far more than a look at the worker.
TREE_SECONDS = 0.5


def restrict(memory_mb: float | None) -> None:
    """Run by the worker on itself."""
    # A crash would otherwise leave a core file in the workspace.
    _lower(resource.RLIMIT_CORE, 0)
    if memory_mb:
        # Threads and BLAS libraries reserve much that they never use, so this only refuses what is far too large.
        reserve_mb = 1024 + 128 * (os.cpu_count() or 1)
        _lower(resource.RLIMIT_DATA, int((memory_mb + reserve_mb) * MB))
    try:
        # When the machine runs out, the system is to kill the kernel and not its host.
        with open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
            file.write(b"500")
    except OSError:
        pass


def _lower(kind: int, limit: int) -> None:
    try:
        if not 0 <= resource.getrlimit(kind)[0] < limit:
            resource.setrlimit(kind, (limit, limit))
    except (OSError, ValueError, OverflowError):
        pass


def reported_bytes(report: str, *fields: bytes) -> int:
    lines = read_proc(report).splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith(fields))


class MemoryWatch:
    """Run by the supervisor. Counts memory that is in use and that no file backs."""

    def __init__(self, memory_mb: float) -> None:
        self._limit = memory_mb * MB
        self.next_check = self._next_tree_check = 0.0

    def exceeded(self, worker: int, *, thoroughly: bool = False) -> bool:
        now = time.monotonic()
        self.next_check = now + CHECK_SECONDS
        if reported_bytes(f"{worker}/status", b"RssAnon:", b"RssShmem:") > self._limit:
            return True
        if now < self._next_tree_check and not thoroughly:
            return False
        self._next_tree_check = now + TREE_SECONDS
        tree = descendants()
        # Pss counts once what forked processes share.
        shares = (reported_bytes(f"{pid}/smaps_rollup", b"Pss_Anon:", b"Pss_Shmem:") for pid in tree)
        return len(tree) > 1 and sum(shares) > self._limit
