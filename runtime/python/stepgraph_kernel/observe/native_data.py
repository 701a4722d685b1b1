"""The static variables of a native module, which no Python object shows."""

from __future__ import annotations

import os
from hashlib import sha256

from ..support import stdlib
from . import linux

_MOST_BYTES = 64 << 20


def digest(file: str) -> bytes:
    """Where that memory cannot be read, no two calls give the same."""
    ranges = linux.writable_memory_of(os.path.realpath(file))
    if not ranges or sum(end - start for start, end in ranges) > _MOST_BYTES:
        return os.urandom(16)
    found = sha256()
    for start, end in ranges:
        found.update(stdlib("ctypes").string_at(start, end - start))
    return found.digest()
