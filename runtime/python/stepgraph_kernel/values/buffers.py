"""Large buffers are hashed and stored in chunks, so that a change in one place stores only that chunk again.

Where the system tells which pages have been written, only those chunks are hashed again, too.
"""

from __future__ import annotations

import _thread
import os
import sys
from bisect import bisect_left, insort
from hashlib import sha256

from .postponed import is_placeholder, new_placeholder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..process.page_watch import PageWatch

#: A smaller buffer is saved with its value, and hashed anew each time.
LARGE = 64 * 1024
CHUNK = 4 * 1024 * 1024
_THREADS = 1 if sys.platform == "emscripten" else min(os.cpu_count() or 1, 8)
#: Hashing a smaller buffer again costs less than watching it.
_WATCHED_BYTES = 1024 * 1024
#: Each watched stretch may split a mapping, and a process may have only some 65,000 of those.
_MOST_WATCHED = 16_000


def chunks_of(buffer: Any) -> list[memoryview]:
    view = memoryview(buffer).cast("B")
    return [view[at : at + CHUNK] for at in range(0, len(view), CHUNK)]


def hash_chunks(buffer: Any, *, later: bool = False) -> list[str]:
    """With `later`, placeholders stand for the hashes that are not known."""
    chunks = chunks_of(buffer)
    return known_hashes.of(chunks, later) if sum(map(len, chunks)) >= _WATCHED_BYTES else hash_all(chunks)


class KnownHashes:
    """The hashes of stretches of memory, each good for as long as its pages have not been written."""

    def __init__(self) -> None:
        self._watch: PageWatch | None = None
        self._has_tried = sys.platform != "linux"
        #: By start and end. No two overlap.
        self._hashes: dict[tuple[int, int], str] = {}
        #: Its keys, in order.
        self._spans: list[tuple[int, int]] = []

    @property
    def descriptors(self) -> tuple[int, ...]:
        return self._watch.descriptors if self._watch else ()

    def of(self, chunks: list[memoryview], later: bool) -> list[str]:
        """`chunks` lie one after the other."""
        watch, hashes_of = self._open(), _placeholders if later else hash_all
        if watch is None:
            return hashes_of(chunks)
        start = watch.address_of(chunks[0])
        spans = [(start + at * CHUNK, start + at * CHUNK + len(chunk)) for at, chunk in enumerate(chunks)]
        # Marking a page hides the writes to it so far, from whatever else has a part of it too.
        first, last = watch.span(start, spans[-1][1])
        self._forget_written(self._overlapping(first, last))
        hashes = [self._hashes.get(span, "") for span in spans]
        lacking = [at for at, known in enumerate(hashes) if not known or (is_placeholder(known) and not later)]
        if lacking:
            kept = set(spans).difference(spans[at] for at in lacking)
            for span in set(self._overlapping(start, spans[-1][1])) - kept:
                self._forget(span)
            is_marked = (len(spans) > 1 or len(self._spans) < _MOST_WATCHED) and watch.mark(first, last)
            for at, made in zip(lacking, hashes_of([chunks[at] for at in lacking]), strict=True):
                hashes[at] = made
                if is_marked:
                    self._hashes[spans[at]] = made
                    insort(self._spans, spans[at])
        return hashes

    def learn(self, hashes: dict[str, str]) -> None:
        """`hashes` is by placeholder."""
        for span, known in [item for item in self._hashes.items() if is_placeholder(item[1])]:
            if known in hashes:
                self._hashes[span] = hashes[known]
            else:
                self._forget(span)

    def before_fork(self) -> None:
        self._forget_written(list(self._hashes))

    def in_fork(self) -> None:
        """A fork has no marks, and its descriptors stand for its parent's memory."""
        if self._watch is None:
            return
        for descriptor in self.descriptors:
            os.close(descriptor)
        self._watch, self._has_tried = None, False
        watch = self._open()
        for stretch in _joined(self._spans):
            for span in [] if watch and watch.mark(*stretch) else self._overlapping(*stretch):
                self._forget(span)

    def _overlapping(self, start: int, end: int) -> list[tuple[int, int]]:
        near = self._spans[max(bisect_left(self._spans, (start,)) - 1, 0) : bisect_left(self._spans, (end,))]
        return [span for span in near if span[1] > start]

    def _forget(self, span: tuple[int, int]) -> None:
        del self._hashes[span], self._spans[bisect_left(self._spans, span)]

    def _forget_written(self, spans: list[tuple[int, int]]) -> None:
        for span in spans:
            if not (self._watch and self._watch.is_unwritten(*span)):
                self._forget(span)

    def _open(self) -> PageWatch | None:
        if not self._has_tried:
            self._has_tried = True
            try:
                from ..process.page_watch import PageWatch

                self._watch = PageWatch()
            except (OSError, ImportError):
                return None
        return self._watch


known_hashes = KnownHashes()


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
    return joined


def _placeholders(chunks: list[memoryview]) -> list[str]:
    return [new_placeholder() for _ in chunks]


def hash_all(chunks: list[memoryview]) -> list[str]:
    return on_all_cores(lambda at: sha256(chunks[at]).hexdigest(), len(chunks))


def on_all_cores(task: Callable[[int], Any], count: int) -> list[Any]:
    """Gives `task(0)`, `task(1)` and so on. It pays for tasks that release the interpreter's lock."""
    results: list[Any] = [None] * count
    errors: list[BaseException] = []
    todo = iter(range(count))

    def work(done: Any = None) -> None:
        try:
            for at in todo:
                results[at] = task(at)
        except BaseException as error:
            errors.append(error)
        finally:
            if done:
                done.release()

    helpers = []
    for _ in range(min(_THREADS, count) - 1):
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
    if errors:
        raise errors[0]
    return results
