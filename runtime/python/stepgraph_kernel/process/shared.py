"""What a fork shares with its parent: open files, pipes and shared memory.

Only one of the two runs at a time, so most of that can be noted at the fork and put back when the other's turn comes.
"""

from __future__ import annotations

from _signal import ITIMER_PROF, ITIMER_REAL, ITIMER_VIRTUAL, getitimer
from _stat import S_ISCHR, S_ISDIR, S_ISFIFO, S_ISREG, S_ISSOCK
from fcntl import F_GETFL, F_SETFL, LOCK_EX, LOCK_NB, LOCK_SH, fcntl, lockf
from posix import (
    O_ACCMODE,
    O_RDONLY,
    P_ALL,
    WEXITED,
    WNOHANG,
    WNOWAIT,
    close,
    dup2,
    fstat,
    get_inheritable,
    listdir,
    lseek,
    pipe,
    readlink,
    stat,
    waitid,
)
from select import POLLIN, poll
from time import sleep, time_ns

from ..support import stdlib
from .proc_self import mappings, read_self
from .unsafe import UnsafeForkError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from os import stat_result

    Inode = tuple[int, int]

_STATELESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
#: Shared memory up to this size, such as that of a lock, is copied.
_SHARED_BYTES = 1 << 20
#: A file's times may not change within one tick of the system's clock.
_TICK_NS = 12_000_000


def inode_of(status: stat_result) -> Inode:
    return status.st_dev, status.st_ino


def open_descriptors() -> dict[int, stat_result]:
    found = {}
    for number in map(int, listdir("/proc/self/fd")):
        try:
            found[number] = fstat(number)
        except OSError:
            continue  # That of the listing.
    return found


def has_children() -> bool:
    try:
        waitid(P_ALL, 0, WEXITED | WNOHANG | WNOWAIT)
    except ChildProcessError:
        return False
    return True


def stamp(path: str) -> object:
    """Differs once the file has been changed, replaced or removed."""
    try:
        status = stat(path)
    except OSError:
        return None
    if S_ISDIR(status.st_mode):
        return inode_of(status)
    if 0 <= (age := time_ns() - status.st_mtime_ns) < _TICK_NS:
        sleep((_TICK_NS - age) / 1e9)
    return inode_of(status), status.st_size, status.st_mtime_ns


class SharedState:
    """Raises `UnsafeForkError` if something is shared that cannot be put back."""

    def __init__(self, own: Collection[int], inherited: Collection[Inode], tracked: Collection[str]) -> None:
        """`own` are the kernel's descriptors, and `inherited` what it had open at its start, as its output.

        The kernel finds out by itself when one of the `tracked` files has been replaced.
        """
        self._offsets: dict[int, int] = {}
        self._stamps: dict[str, object] = {}
        self._locks: list[tuple[int, int, int, int]] = []
        self._pipes: dict[Inode, list[int]] = {}
        if has_children():
            raise UnsafeForkError("a step has left a child process")
        if any(getitimer(timer)[0] for timer in (ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF)):
            raise UnsafeForkError("a timer signal is set")
        for number, status in open_descriptors().items():
            if number not in own and inode_of(status) not in inherited:
                self._note(number, status, tracked)
        self._check_pipes()
        self._memory = _shared_memory()

    def _note(self, number: int, status: stat_result, tracked: Collection[str]) -> None:
        link, mode = f"/proc/self/fd/{number}", status.st_mode
        path = readlink(link)
        if path.startswith("/") and (S_ISREG(mode) or S_ISDIR(mode)):
            for line in read_self(f"fdinfo/{number}").splitlines():
                if line.startswith(b"pos:") and int(line.split()[1]) >= 0:
                    self._offsets[number] = int(line.split()[1])
                elif line.startswith(b"lock:"):
                    self._note_lock(number, path, line.split()[2:])
            if path not in tracked:
                where = path if status.st_nlink else link
                self._stamps[where] = stamp(where)
        elif S_ISFIFO(mode) and path.startswith("pipe:"):
            self._pipes.setdefault(inode_of(status), []).append(number)
        elif S_ISSOCK(mode):
            raise UnsafeForkError("a connection is open")
        elif not (S_ISCHR(mode) and path in _STATELESS_DEVICES):
            raise UnsafeForkError(f"{path} is open")

    def _note_lock(self, number: int, path: str, fields: list[bytes]) -> None:
        # Any other kind of lock would be held for as long as the copy lives.
        if fields[0] != b"POSIX":
            raise UnsafeForkError(f"{path} is locked")
        start = int(fields[-2])
        length = 0 if fields[-1] == b"EOF" else int(fields[-1]) - start + 1
        self._locks.append((number, LOCK_EX if fields[2] == b"WRITE" else LOCK_SH, length, start))

    def _check_pipes(self) -> None:
        """An empty pipe with both ends in this process can be made again."""
        for numbers in self._pipes.values():
            waiting = poll()
            for number in numbers:
                waiting.register(number, POLLIN)
            if len({fcntl(number, F_GETFL) & O_ACCMODE for number in numbers}) != 2 or waiting.poll(0):
                raise UnsafeForkError("a pipe is open")

    def changed_file(self) -> str | None:
        """An open file that is no longer as it was, though the process may hold parts of it in memory."""
        return next((path for path, before in self._stamps.items() if stamp(path) != before), None)

    def put_back(self) -> None:
        for number, offset in self._offsets.items():
            try:
                lseek(number, offset, 0)
            except OSError:
                continue  # It has no offset.
        for start, content in self._memory:
            stdlib("ctypes").memmove(start, content, len(content))

    def take_locks(self) -> None:
        """A fork inherits none. The process that held them must have gone."""
        for number, kind, length, start in self._locks:
            lockf(number, kind | LOCK_NB, length, start)

    def renew_pipes(self) -> None:
        now = open_descriptors() if self._pipes else {}
        for inode, numbers in self._pipes.items():
            # A library may have renewed its own on hearing of the fork.
            if all(number in now and inode_of(now[number]) == inode for number in numbers):
                ends = pipe()
                for number in numbers:
                    flags = fcntl(number, F_GETFL)
                    dup2(ends[flags & O_ACCMODE != O_RDONLY], number, get_inheritable(number))
                    fcntl(number, F_SETFL, flags)
                for end in ends:
                    close(end)


def _shared_memory() -> list[tuple[int, bytes]]:
    shared = [mapping for mapping in mappings(b"s ") if mapping.permissions[1:] in (b"w-s", b"wxs")]
    for mapping in shared:
        # The name of a semaphore's file is gone at once, and anonymous memory counts as deleted.
        if not mapping.path.endswith("(deleted)"):
            raise UnsafeForkError(f"{mapping.path} is mapped into memory for writing")
    if sum(mapping.end - mapping.start for mapping in shared) > _SHARED_BYTES:
        raise UnsafeForkError("shared memory is in use")
    return [(one.start, stdlib("ctypes").string_at(one.start, one.end - one.start)) for one in shared]
