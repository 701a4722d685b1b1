"""Finds out whether another program wrote to a file while a step was writing it too.

The system says that a file was closed after writing, moved or removed, but not by whom. The tracer knows
how often the step did each, so any more are someone else's.
"""

from __future__ import annotations

from _thread import allocate_lock, start_new_thread
from os.path import dirname, isfile
from select import select
from time import sleep

from .linux import FolderEvents

#: The system merges equal events that wait next to each other, so they are taken often.
_PAUSE_SECONDS = 0.001


class Writers:
    def __init__(self) -> None:
        self._events: FolderEvents | None = None
        self._lock = allocate_lock()
        #: By path and kind of event: how many the step has caused that have not come yet.
        self._due: dict[tuple[str, int], int] = {}
        #: By path, the watch on its folder.
        self._watches: dict[str, int] = {}
        self._shared: set[str] = set()
        self._overflowed = False

    def watch(self, path: str) -> bool:
        """From now on. False if the path cannot be watched."""
        if self._events is None:
            self._events = FolderEvents()
            if self._events.descriptor >= 0:
                start_new_thread(self._keep_taking, (self._events.descriptor,))
        with self._lock:
            self._take()
            self._due.setdefault((path, FolderEvents.CLOSED), 0)
            self._follow_folder(path)
            return self._watches[path] >= 0

    def expect(self, path: str, kind: int) -> None:
        with self._lock:
            self._take()
            self._due[path, kind] = self._due.get((path, kind), 0) + 1

    def unlink(self, path: str) -> None:
        """Nothing more is heard of the file that is there, even if it is open."""
        with self._lock:
            self._take()
            if (path, FolderEvents.CLOSED) in self._due:
                self._due[path, FolderEvents.CLOSED] = 0

    def move(self, source: str, target: str) -> None:
        """A file that is open is closed under its new name, and what others wrote to it goes along."""
        with self._lock:
            self._take()
            if due := self._due.get((source, FolderEvents.CLOSED)):
                self._due[source, FolderEvents.CLOSED] = 0
                self._due[target, FolderEvents.CLOSED] = self._due.get((target, FolderEvents.CLOSED), 0) + due
            if source in self._shared:
                self._shared.add(target)

    def move_folder(self, source: str, target: str) -> None:
        """Its watches go along."""
        with self._lock:
            self._take()
            below = [path for path in self._watches if path.startswith(source + "/")]
            if self._events:
                self._events.rename(source, target)
            self._watches.update((target + path[len(source) :], self._watches[path]) for path in below)
        for path in below:
            self.move(path, target + path[len(source) :])

    def is_shared(self, path: str) -> bool:
        with self._lock:
            self._take()
            self._follow_folder(path)
            return path in self._shared

    def seems_closed(self, path: str) -> bool:
        """Whether it is watched, is not known to be shared, and has been closed as often as the step has opened it."""
        with self._lock:
            self._take()
            return self._due.get((path, FolderEvents.CLOSED)) == 0 and path not in self._shared

    def are_open(self) -> bool:
        """Whether the step seems to have left a file open."""
        with self._lock:
            self._take()
            return any(due > 0 for (_, kind), due in self._due.items() if kind == FolderEvents.CLOSED)

    def finish(self, left_open: set[str]) -> tuple[list[str], list[str]]:
        """The paths that someone else wrote, and those of which that cannot be told."""
        with self._lock:
            self._take()
            for path in self._watches:
                self._follow_folder(path)
            counts = {path: due for (path, kind), due in self._due.items() if kind == FolderEvents.CLOSED}
            shared = self._shared | {path for path in left_open if counts.get(path) == 0}
            unsure = [path for path, due in counts.items() if self._overflowed or due > (path in left_open)]
            self._due, self._watches, self._shared, self._overflowed = {}, {}, set(), False
            if self._events:
                self._events.forget()
            return sorted(shared), unsure

    def _follow_folder(self, path: str) -> None:
        """The step may have made the folder anew. A file that is in it by now has come from someone else."""
        if self._events and (path, FolderEvents.CLOSED) in self._due:
            watch = self._events.watch(dirname(path))
            if self._watches.get(path, watch) != watch and isfile(path):
                self._shared.add(path)
            self._watches[path] = watch

    def _keep_taking(self, descriptor: int) -> None:
        while select([descriptor], [], []):
            with self._lock:
                self._take()
            sleep(_PAUSE_SECONDS)

    def _take(self) -> None:
        for path, kind in self._events.take() if self._events else ():
            self._overflowed |= kind == FolderEvents.OVERFLOW
            opened = self._due.get((path, FolderEvents.CLOSED))
            if opened is None:
                continue
            if kind == FolderEvents.MODIFIED and opened > 0:
                continue
            if self._due.get((path, kind), 0) > 0:
                self._due[path, kind] -= 1
            elif kind in FolderEvents.WATCHED:
                self._shared.add(path)
