"""Tells which pages of this process's memory have been written, by any code, without reading them.

Linux 6.7 can mark pages through a `userfaultfd`, and clears the mark at the first write. A page that has been freed,
moved or inherited by a fork has no mark either, so a doubt always counts as a write.
"""

from __future__ import annotations

import sys
from _struct import pack
from fcntl import ioctl
from posix import O_CLOEXEC, O_RDONLY, close, pread, sysconf, uname
from posix import open as open_descriptor

from ..support import stdlib
from .channel import private_copy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_USERFAULTFD = {"x86_64": 323, "aarch64": 282}
_USER_MODE_ONLY = 1
_API, _REGISTER, _PROTECT, _PAGEMAP_SCAN = 0xC018AA3F, 0xC020AA00, 0xC018AA06, 0xC0606610
#: The system resolves each fault by itself, and marks the pages that have not been touched yet, too.
_FEATURES = (1 << 15) | (1 << 13)
_REGISTER_FOR_WRITES = _ONLY_IF_REGISTERED = _PAGE_IS_WRITTEN = 2
#: By the top byte of a page's entry in /proc/self/pagemap: 1 if it has the mark, and no other process can write to it.
_IS_MARKED = bytes(entry & 0b100010 == 0b10 for entry in range(256))


class PageWatch:
    """Raises `OSError` where the system cannot do this, as in most containers."""

    def __init__(self) -> None:
        if sys.platform != "linux" or uname().machine not in _USERFAULTFD:
            raise OSError("userfaultfd is not known here")
        self._ctypes: Any = stdlib("ctypes")
        self._page = sysconf("SC_PAGE_SIZE")
        arguments = (_USERFAULTFD[uname().machine], O_CLOEXEC | _USER_MODE_ONLY)
        self._faults = _kept(self._ctypes.CDLL(None).syscall(*map(self._ctypes.c_long, arguments)))
        try:
            ioctl(self._faults, _API, bytearray(pack("3Q", 0xAA, _FEATURES, 0)))
            self._pagemap = _kept(open_descriptor("/proc/self/pagemap", O_RDONLY))
        except OSError:
            close(self._faults)
            raise

    @property
    def descriptors(self) -> tuple[int, int]:
        return self._faults, self._pagemap

    def address_of(self, view: memoryview) -> int:
        ctypes = self._ctypes
        # Room for a `Py_buffer`, which starts with the address.
        exported, api = (ctypes.c_void_p * 16)(), ctypes.PyDLL(None)
        api.PyObject_GetBuffer(ctypes.py_object(view), exported, 0)
        address: int = exported[0]
        api.PyBuffer_Release(exported)
        return address

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The whole pages that hold these addresses."""
        return start // self._page * self._page, -(-end // self._page) * self._page

    def mark(self, start: int, end: int) -> bool:
        start, end = self.span(start, end)
        try:
            ioctl(self._faults, _REGISTER, bytearray(pack("4Q", start, end - start, _REGISTER_FOR_WRITES, 0)))
            ioctl(self._faults, _PROTECT, bytearray(pack("3Q", start, end - start, 1)))
        except OSError:
            return False
        return True

    def is_unwritten(self, start: int, end: int) -> bool:
        """Since it was marked."""
        start, end = self.span(start, end)
        count = (end - start) // self._page
        try:
            # Before Linux 6.14, memory that has been moved keeps a mark that no write clears.
            scan = (96, _ONLY_IF_REGISTERED, start, end, 0, 0, 0, 0, 0, _PAGE_IS_WRITTEN, 0, _PAGE_IS_WRITTEN)
            ioctl(self._pagemap, _PAGEMAP_SCAN, bytearray(pack("12Q", *scan)))
            entries = pread(self._pagemap, 8 * count, start // self._page * 8)
        except OSError:
            return False
        return entries[7::8].translate(_IS_MARKED).count(1) == count


def _kept(descriptor: int) -> int:
    copy = private_copy(descriptor)
    close(descriptor)
    return copy
