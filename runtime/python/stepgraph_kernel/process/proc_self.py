"""What Linux tells of this process. It uses only functions that no step has patched or that the kernel watches."""

from __future__ import annotations

from posix import O_RDONLY, close, read
from posix import open as open_descriptor


def read_self(name: str) -> bytes:
    descriptor = open_descriptor(f"/proc/self/{name}", O_RDONLY)
    try:
        return b"".join(iter(lambda: read(descriptor, 1 << 16), b""))
    finally:
        close(descriptor)


class Mapping:
    """A line of /proc/self/maps."""

    __slots__ = ("end", "path", "permissions", "start")

    def __init__(self, line: bytes) -> None:
        span, self.permissions, _, _, _, *path = line.split(None, 5)
        self.start, self.end = (int(address, 16) for address in span.split(b"-"))
        self.path = path[0].decode(errors="replace") if path else ""

    @property
    def file_name(self) -> str:
        return self.path.rpartition("/")[2]


def mappings(containing: bytes = b"") -> list[Mapping]:
    return [Mapping(line) for line in read_self("maps").splitlines() if containing in line]
