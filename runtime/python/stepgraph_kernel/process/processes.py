"""What the supervisor knows of the processes below it."""

from __future__ import annotations

import os
import sys
import time
from _signal import SIGKILL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

PR_SET_CHILD_SUBREAPER = 36
KILL_SECONDS = 4


def adopt_orphans() -> None:
    """On Linux, makes a daemon that a step starts remain a descendant of this process."""
    if sys.platform != "linux":
        return
    try:
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    except (ImportError, OSError, AttributeError):
        pass


def read_proc(path: str) -> bytes:
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _status(pid: int | str) -> list[bytes]:
    """The fields of /proc/PID/stat from the state on."""
    return read_proc(f"{pid}/stat").rpartition(b")")[2].split()


def _parents() -> dict[int, int]:
    """The parent of each live process."""
    if sys.platform == "linux":
        rows = [(pid, _status(pid)) for pid in os.listdir("/proc") if pid.isdigit()]
        return {int(pid): int(fields[1]) for pid, fields in rows if fields}
    import subprocess

    with subprocess.Popen(["/bin/ps", "-A", "-o", "pid=,ppid="], stdout=subprocess.PIPE) as ps:
        numbers = list(map(int, ps.communicate()[0].split()))
    return {pid: parent for pid, parent in zip(numbers[::2], numbers[1::2], strict=True) if pid != ps.pid}


def moment() -> tuple[int, int]:
    """The present, as the clock tick and the last process id given out. A tick alone lasts 10 ms."""
    if sys.platform != "linux":
        return 0, 0
    ticks = int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK"))
    return ticks, int(read_proc("loadavg").rpartition(b" ")[2] or 0)


def descendants(sparing: Callable[[int], bool] = lambda pid: False) -> list[int]:
    """Leaves out each process that `sparing` picks, with all below it."""
    children: dict[int, list[int]] = {}
    try:
        for pid, parent in _parents().items():
            children.setdefault(parent, []).append(pid)
    except OSError:
        return []
    found = [os.getpid()]
    for pid in found:
        found.extend(child for child in children.pop(pid, ()) if not sparing(child))
    return found[1:]


def started_since(start: tuple[int, int], own: set[int]) -> list[int]:
    """The live processes that the kernel's `own` have started since a `moment`, and theirs. Known on Linux only."""

    def is_spared(pid: int) -> bool:
        fields = _status(pid)
        return pid not in own and (not fields or fields[0] == b"Z" or (int(fields[19]), pid) <= start)

    return [pid for pid in descendants(is_spared) if pid not in own]


def is_alive(pid: int) -> bool:
    """A process is not, once it has closed its files. Known on Linux only."""
    fields = _status(pid)
    return bool(fields) and (fields[0] != b"Z" or int(fields[17]) > 1)


def send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def reap() -> dict[int, int]:
    """The wait status of each child that has ended."""
    ended: dict[int, int] = {}
    try:
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            ended[found[0]] = found[1]
    except ChildProcessError:
        pass
    return ended


def kill_all(find: Callable[[], list[int]]) -> None:
    """Goes on until none is left, since one may fork while it is being killed."""
    deadline = time.monotonic() + KILL_SECONDS
    while [pid for pid in find() if send(pid, SIGKILL)] and time.monotonic() < deadline:
        time.sleep(0.001)


def kill_descendants() -> None:
    def survivors() -> list[int]:
        reap()
        return descendants()

    kill_all(survivors)
