"""Large buffers are hashed and stored in chunks, so that a change in one place stores only that chunk again."""

from __future__ import annotations

import _thread
import os
import sys
from hashlib import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CHUNK = 4 * 1024 * 1024
_THREADS = 1 if sys.platform == "emscripten" else min(os.cpu_count() or 1, 8)


def chunks_of(buffer: Any) -> list[memoryview]:
    view = memoryview(buffer).cast("B")
    return [view[at : at + CHUNK] for at in range(0, len(view), CHUNK)]


def hash_chunks(buffer: Any) -> list[str]:
    """On several threads, since hashing releases the interpreter's lock."""
    chunks = chunks_of(buffer)
    hashes = [""] * len(chunks)
    todo = iter(range(len(chunks)))

    def work(done: Any = None) -> None:
        try:
            for at in todo:
                hashes[at] = sha256(chunks[at]).hexdigest()
        finally:
            if done:
                done.release()

    helpers = []
    for _ in range(min(_THREADS, len(chunks)) - 1):
        done = _thread.allocate_lock()
        done.acquire()
        try:
            _thread.start_new_thread(work, (done,))
        except RuntimeError:
            break
        helpers.append(done)
    work()
    for done in helpers:
        done.acquire()
    return hashes
