"""Takes a new fork away from its parent, without copying its memory a second time."""

from __future__ import annotations

from _signal import SIGKILL
from posix import _exit, getpid, kill, uname

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: The number of the system call, by machine.
_SET_TID_ADDRESS = {"x86_64": 218, "aarch64": 96}


def become_orphan(libc: Any) -> None:
    """Ends this process, and returns in a child of it. Signals must be blocked, and there must be no other thread.

    A second `fork` and this process's exit would take twice as long as the first. The child of `vfork` takes the
    memory over as it is, and may keep it because its parent, which waits meanwhile, is killed and never runs again.
    """
    parent, number = getpid(), _SET_TID_ADDRESS.get(uname().machine)
    if number:
        # Or the parent's death would clear the C library's note of its thread id, in the memory that the child has.
        libc.syscall(number, None)
    if libc.vfork() if number else libc.fork():
        _exit(0)
    if number:
        kill(parent, SIGKILL)
