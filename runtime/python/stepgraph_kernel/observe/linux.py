"""All that observing files asks of Linux: seccomp's user notifications, inotify and /proc.

A filter makes each system call that names a path wait until the holder of a listener has looked at it. Every child
inherits the filter, which cannot be taken off. It needs Linux 5.5. It observes, and is no security boundary.
"""

from __future__ import annotations

import os
import sys
from _struct import Struct, pack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

#: As the `dir_fd` of a call with an absolute path, which ignores it: the filter lets that call pass unseen.
UNSEEN = 0x53677270
AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW = 0x100
AT_REMOVEDIR = 0x200
RENAME_EXCHANGE = 2
_AT_EMPTY_PATH = 0x1000
_ELF_HEADER, _SEGMENT = Struct("=5s27xQ14xHH"), Struct("=II8xQ16xQ")
_LOADED, _WRITABLE = 1, 2

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
#: By name, the numbers on x86-64 and on arm64.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    **{"openat": (257, 56), "newfstatat": (262, 79), "statx": (332, 291), "getdents64": (217, 61)},
    **{"open": (2, None), "openat2": (437, 437), "creat": (85, None), "stat": (4, None), "lstat": (6, None)},
    **{"access": (21, None), "faccessat": (269, 48), "faccessat2": (439, 439), "chdir": (80, 49)},
    **{"readlink": (89, None), "readlinkat": (267, 78), "execve": (59, 221), "execveat": (322, 281)},
    **{"mkdir": (83, None), "mkdirat": (258, 34), "mknod": (133, None), "mknodat": (259, 33)},
    **{"rmdir": (84, None), "unlink": (87, None), "unlinkat": (263, 35), "truncate": (76, 45)},
    **{"rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276)},
    **{"link": (86, None), "linkat": (265, 37), "symlink": (88, None), "symlinkat": (266, 36)},
    **{"chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452)},
    **{"connect": (42, 203), "bind": (49, 200), "sendto": (44, 206)},
}
_SECCOMP, _MEMFD_CREATE = (317, 277), (319, 279)

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_NEW_LISTENER, _WAIT_KILLABLE, _CONTINUE = 8, 32, 1
_PR_SET_NO_NEW_PRIVS = 38
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_NOTIFICATION = Struct("=QIIiIQ6Q")
_RESPONSE = Struct("=QqiI")
_PAGE = 4096


def load_libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)


def _program(column: int, architecture: int) -> bytes:
    """The filter, in classic BPF. A jump gives the label to go to if its test holds, and the one if not."""

    def argument(index: int) -> int:
        return 16 + 8 * index

    special = {"newfstatat": "stat", "statx": "statx", "sendto": "send"}
    lines: list[Any] = [(_LOAD, 4), (_IF_EQUAL, architecture, None, "allow"), (_LOAD, 0)]
    lines += [(_IF_EQUAL, row[column], special.get(name, "at")) for name, row in _NUMBERS.items() if row[column]]
    lines += [(_RETURN, _ALLOW)]
    # Only a datagram with an address of its own reaches a new peer.
    lines += ["send", (_LOAD, argument(5)), (_IF_EQUAL, 0, "allow", "notify")]
    # With this flag, the two stand for `fstat`.
    lines += ["stat", (_LOAD, argument(3)), (_IF_ANY_BIT, _AT_EMPTY_PATH, "allow", "at")]
    lines += ["statx", (_LOAD, argument(2)), (_IF_ANY_BIT, _AT_EMPTY_PATH, "allow", "at")]
    lines += ["at", (_LOAD, argument(0)), (_IF_EQUAL, UNSEEN, "allow", "notify")]
    lines += ["notify", (_RETURN, _NOTIFY), "allow", (_RETURN, _ALLOW)]

    code: list[Any] = []
    labels: dict[str, int] = {}
    for line in lines:
        if isinstance(line, str):
            labels[line] = len(code)
        else:
            code.append((*line, None, None)[:4])
    return b"".join(
        pack("=HBBI", operation, *(labels[label] - at - 1 if label else 0 for label in jumps), value)
        for at, (operation, value, *jumps) in enumerate(code)
    )


def is_supported() -> bool:
    if sys.platform != "linux" or sys.maxsize < 2**32 or os.uname().machine not in _MACHINES:
        return False
    return [int(part) for part in os.uname().release.split(".")[:2] if part.isdigit()] >= [5, 5]


def memory_file() -> int:
    """Portable builds of Python, as conda's are, lack `os.memfd_create`."""
    descriptor: int = load_libc().syscall(_MEMFD_CREATE[_MACHINES[os.uname().machine][0]], b"stepgraph", 1)
    if descriptor < 0:
        raise OSError("No file can be made in memory.")
    return descriptor


def install_filter() -> int | None:
    """Puts this thread and its future children under the filter. Returns the listener, or None where that fails."""
    import ctypes

    column, architecture = _MACHINES[os.uname().machine]
    code = _program(column, architecture)
    buffer = ctypes.create_string_buffer(code)
    program, libc = pack("HP", len(code) // 8, ctypes.addressof(buffer)), load_libc()
    # Only a process with CAP_SYS_ADMIN may have a filter and still gain privileges, as through `sudo`.
    for gives_up_privileges in (False, True):
        if gives_up_privileges:
            libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):
            listener: int = libc.syscall(*map(ctypes.c_long, (_SECCOMP[column], 1, flags)), program)
            if listener >= 0:
                return listener
    return None


class Listener:
    """Receives the system calls that wait, and reads their arguments from the caller's memory."""

    def __init__(self, descriptor: int) -> None:
        import ctypes
        from fcntl import ioctl

        self._descriptor, self._ioctl = descriptor, ioctl
        column = _MACHINES[os.uname().machine][0]
        self._names = {row[column]: name for name, row in _NUMBERS.items()}
        self._buffer = ctypes.create_string_buffer(_PAGE)
        self._bytes = memoryview(self._buffer).cast("B")
        self._local = pack("PN", ctypes.addressof(self._buffer), _PAGE)
        self._copy = load_libc().process_vm_readv
        self._copy.argtypes = [ctypes.c_int, *[ctypes.c_char_p, ctypes.c_ulong] * 2, ctypes.c_ulong]
        try:  # noqa: SIM105 (importing contextlib would slow every start)
            # From Linux 6.6, caller and listener can take turns on one core, which is several times faster.
            ioctl(descriptor, _SET_FLAGS, 1)
        except OSError:
            pass

    def receive(self) -> tuple[int, int, str, list[int]] | None:
        """The call's id, thread, name and arguments. None if its thread has gone."""
        notification = bytearray(_NOTIFICATION.size)
        try:
            self._ioctl(self._descriptor, _RECEIVE, notification)
        except OSError:
            return None
        call, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        return call, thread, self._names[number], arguments

    def resume(self, call: int) -> None:
        self._answer(call, _CONTINUE)

    def succeed(self, call: int) -> None:
        """The call returns 0 without being made."""
        self._answer(call, 0)

    def _answer(self, call: int, flags: int) -> None:
        try:  # noqa: SIM105
            self._ioctl(self._descriptor, _SEND, _RESPONSE.pack(call, 0, 0, flags))
        except OSError:
            # A signal has ended the wait.
            pass

    def read(self, thread: int, address: int, size: int) -> bytes:
        count = self._copy(thread, self._local, 1, pack("PN", address, min(size, _PAGE)), 1, 0)
        return bytes(self._bytes[: max(count, 0)])

    def text(self, thread: int, address: int) -> str:
        """Page by page, since the next one may not be mapped. Empty if it cannot be read."""
        data = b""
        while len(data) < _PAGE:
            piece = self.read(thread, address + len(data), min(256, _PAGE - (address + len(data)) % _PAGE))
            data += piece
            if not piece or b"\0" in piece:
                break
        return os.fsdecode(data.partition(b"\0")[0])

    def peer(self, thread: int, address: int, size: int) -> tuple[str, str]:
        """A socket address: `internet`, `local` or `other`, with a local one's path. An abstract path starts with @."""
        data = self.read(thread, address, min(size, 128))
        family = int.from_bytes(data[:2], sys.byteorder)
        if family != 1:
            return "internet" if family in (2, 10) else "other", ""
        name = b"@" + data[3:].rstrip(b"\0") if data[2:3] == b"\0" else data[2:].partition(b"\0")[0]
        return "local", os.fsdecode(name)


def path_of(descriptor: int, process: int | str = "self") -> str | None:
    """What a process has open under that number, or its current folder for `AT_FDCWD`."""
    try:
        return os.readlink(f"/proc/{process}/cwd" if descriptor == AT_FDCWD else f"/proc/{process}/fd/{descriptor}")
    except OSError:
        return None


def shared_path(descriptor: int) -> str:
    """A path by which this process's children can open one of its descriptors."""
    return f"/proc/{os.readlink('/proc/self')}/fd/{descriptor}"


def _lines(path: str) -> list[str]:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []


def lineage(thread: int) -> tuple[int, int]:
    """A thread's process, and that one's parent. Zeros if it has gone."""
    fields = dict(line.partition(":")[::2] for line in _lines(f"/proc/{thread}/status")[:8])
    return int(fields.get("Tgid", 0)), int(fields.get("PPid", 0))


def open_files(process: int | str, folder: str, with_mapped: bool = False) -> dict[str, bool]:
    """The paths below a folder that a process has open, each with whether it can write there."""
    found: dict[str, bool] = {}
    try:
        numbers = os.listdir(f"/proc/{process}/fd")
    except OSError:
        return found
    for number in numbers:
        path = path_of(int(number), process)
        if path and path.startswith(folder):
            flags = "".join(_lines(f"/proc/{process}/fdinfo/{number}")[1:2]).rpartition("\t")[2]
            found[path] = found.get(path, False) or bool(int(flags or "0", 8) & (os.O_WRONLY | os.O_RDWR))
    for line in _lines(f"/proc/{process}/maps") if with_mapped else ():
        if folder in line:
            _, rights, _, _, _, path = line.split(maxsplit=5)
            if rights[3] == "s" and path.startswith(folder):
                found[path] = found.get(path, False) or rights[1] == "w"
    return found


class FolderEvents:
    """What happens to the entries of some folders, whoever does it."""

    MODIFIED, CLOSED, MOVED_AWAY, ARRIVED, REMOVED, OVERFLOW = 0x2, 0x8, 0x40, 0x80, 0x200, 0x4000
    WATCHED = (MODIFIED, CLOSED, MOVED_AWAY, ARRIVED, REMOVED)
    #: A checkpoint may end at any time, and close a file that once had the name.
    _NOT_ONCE_UNLINKED = 0x4000000
    _EVENT = Struct("=iIII")

    def __init__(self) -> None:
        self._libc = load_libc()
        #: Below zero if the user's limit is reached. No folder can be watched then.
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, str] = {}

    def watch(self, folder: str) -> int:
        """A number that differs for another folder of the same name. Below zero if it cannot be watched."""
        mask = sum(self.WATCHED) | self._NOT_ONCE_UNLINKED
        number = self._libc.inotify_add_watch(self.descriptor, os.fsencode(folder), mask)
        if number >= 0:
            self._folders[number] = folder
        return int(number)

    def rename(self, source: str, target: str) -> None:
        for number, folder in self._folders.items():
            if f"{folder}/".startswith(f"{source}/"):
                self._folders[number] = target + folder[len(source) :]

    def forget(self) -> None:
        for number in self._folders:
            self._libc.inotify_rm_watch(self.descriptor, number)
        self._folders.clear()

    def take(self) -> Iterator[tuple[str, int]]:
        """The events so far, as paths and kinds."""
        while self.descriptor >= 0:
            try:
                data = os.read(self.descriptor, 1 << 16)
            except OSError:
                return
            at = 0
            while at < len(data):
                number, kind, _, size = self._EVENT.unpack_from(data, at)
                at += self._EVENT.size + size
                yield f"{self._folders.get(number)}/{os.fsdecode(data[at - size : at].rstrip(bytes(1)))}", kind


def writable_memory_of(file: str, read: Callable[[int, int], bytes]) -> list[tuple[int, int]]:
    """Where a loaded library's variables lie, as addresses and sizes, by its ELF program headers."""
    base = next((int(line.partition("-")[0], 16) for line in _lines("/proc/self/maps") if line.endswith(file)), None)
    if base is None:
        return []
    magic, table, entry_size, count = _ELF_HEADER.unpack(read(base, _ELF_HEADER.size))
    if magic != b"\x7fELF\x02":
        return []
    segments = [_SEGMENT.unpack(read(base + table + at * entry_size, _SEGMENT.size)) for at in range(count)]
    return [(base + start, size) for kind, flags, start, size in segments if kind == _LOADED and flags & _WRITABLE]
