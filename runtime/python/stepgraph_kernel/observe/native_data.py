"""The static variables of a native module, which no Python object shows."""

from __future__ import annotations

import os
from hashlib import sha256

from ..support import stdlib
from . import linux

_MOST_BYTES = 64 << 20


def digest(file: str) -> bytes:
    """Where that memory cannot be read, no two calls give the same."""
    read = stdlib("ctypes").string_at
    segments = linux.writable_memory_of(os.path.realpath(file), read)
    if not segments or sum(size for _, size in segments) > _MOST_BYTES:
        return os.urandom(16)
    return sha256(b"".join(read(*segment) for segment in segments)).digest()
