"""A fork has only the thread that made it. This finds the others, and says whose they are."""

from __future__ import annotations

import sys
from _struct import iter_unpack
from _thread import get_ident
from bisect import bisect
from posix import getpid, listdir
from time import sleep

from .proc_self import mappings, read_self
from .unsafe import UnsafeForkError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .proc_self import Mapping

#: These start threads for other libraries.
_SYSTEM = ("libc.", "libc-", "libpthread", "libstdc++", "libc++", "libgcc", "ld-")
#: An idle thread's stack is shallower than this.
_STACK_BYTES = 1 << 16
#: A pool that has just been stopped or used needs a moment to end or to fall idle.
_PAUSES = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032)


class Threads:
    def __init__(self) -> None:
        #: The library that each native thread belongs to, by its id.
        self._owners: dict[str, str] = {}

    def check(self, dispensable: tuple[str, ...]) -> None:
        """Raises unless every other thread is idle in a library whose file name starts with one of `dispensable`."""
        others = sys._current_frames().keys() - {get_ident()}
        if others:
            known = getattr(sys.modules.get("threading"), "_active", {})
            raise UnsafeForkError(f"the thread {getattr(known.get(min(others)), 'name', 'of a step')} is running")
        for pause in _PAUSES:
            owners = self._native_owners()
            lost = [owner for owner in owners if not owner.startswith(dispensable)]
            if not lost:
                return
            if any(lost) and pause > _PAUSES[1]:
                break
            sleep(pause)
        raise UnsafeForkError(f"{max(lost) or 'a native library'} has threads that a copy would lose")

    def _native_owners(self) -> list[str]:
        """An empty name stands for a thread that is busy."""
        threads = set(listdir("/proc/self/task")) - {str(getpid())}
        self._owners = {thread: owner for thread, owner in self._owners.items() if owner and thread in threads}
        memory = mappings() if threads - self._owners.keys() else []
        for thread in threads - self._owners.keys():
            self._owners[thread] = _owner(thread, memory)
        return list(self._owners.values())


def _owner(thread: str, memory: list[Mapping]) -> str:
    """The outermost library, beside the system's, whose code a waiting thread's stack points to."""
    starts = [mapping.start for mapping in memory]
    try:
        pointer = int(read_self(f"task/{thread}/syscall").split()[-2], 16)
        size = min(memory[bisect(starts, pointer) - 1].end - pointer, _STACK_BYTES) // 8 * 8
        with open("/proc/self/mem", "rb", buffering=0) as file:
            file.seek(pointer)
            stack = iter_unpack("P", file.read(size))
    except (OSError, IndexError, ValueError):
        return ""
    for (word,) in reversed(list(stack)):
        mapping = memory[bisect(starts, word) - 1]
        is_code = mapping.start <= word < mapping.end and b"x" in mapping.permissions
        if is_code and not mapping.file_name.startswith(_SYSTEM):
            return mapping.file_name
    return ""
