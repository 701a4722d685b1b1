"""What the supervisor knows of the processes below it."""

from __future__ import annotations

import os
import sys
import time
from _signal import SIGKILL

PR_SET_CHILD_SUBREAPER = 36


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


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    try:
        for pid, parent in _parents().items():
            children.setdefault(parent, []).append(pid)
    except OSError:
        return []
    found = [os.getpid()]
    for pid in found:
        found.extend(children.pop(pid, ()))
    return found[1:]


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


def kill_descendants() -> None:
    """Goes on until none is left, since one may fork while it is being killed."""
    deadline = time.monotonic() + 4
    while [pid for pid in descendants() if send(pid, SIGKILL)] and time.monotonic() < deadline:
        time.sleep(0.001)
        reap()
