"""What the tracer has seen of the step that runs, and what it tells the host and the kernel of that."""

from __future__ import annotations

import os

from . import linux
from .footprint import INTERPRETER_LIBRARIES, WRITING, Footprint, is_installed
from .linux import FolderEvents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .writers import Writers

#: What programs are made of, and what the C library looks up for any of them.
_SYSTEM = (
    *("/proc/", "/sys/", "/dev/", "/run/", "/var/run/", "/var/cache/", "/var/lib/sss/", "/nix/store/"),
    *(f"{prefix}/{name}" for prefix in ("", "/usr", "/usr/local") for name in ("lib", "bin/", "sbin/")),
    *(f"/usr/share/{name}" for name in ("locale", "zoneinfo", "fonts", "fontconfig", "terminfo", "ca-certificates")),
    *(f"/etc/{name}" for name in ("ld.so", "localtime", "locale", "nsswitch", "passwd", "group", "fonts", "ssl")),
    *(f"/etc/{name}" for name in ("resolv.conf", "host", "gai.conf", "alternatives", "selinux")),
    *INTERPRETER_LIBRARIES,
)


class TracedStep:
    """What the tracer sees between the orders `begin` and `end`."""

    def __init__(self, worker: int, workspace: str, writers: Writers, tell: Callable[[dict[str, Any]], None]) -> None:
        self.worker = worker
        self.footprint = Footprint(workspace, self._on_read, self._on_write)
        self.network = False
        self.fault: str | None = None
        self._workspace, self._writers, self._tell = workspace, writers, tell
        self._reads: list[tuple[str, str]] = []

    def is_system(self, path: str) -> bool:
        if self.footprint.relative(path) is not None:
            return False
        return (path + "/").startswith(_SYSTEM) or is_installed(path) or path.endswith(".so") or ".so." in path

    def open(self, path: str, flags: int) -> None:
        footprint = self.footprint
        if not flags & WRITING or footprint.relative(path) is None:
            return footprint.open(path, flags)
        footprint.open(path, flags)
        self._spare(path)
        state = footprint.state(path)
        succeeds = flags & os.O_CREAT if state is None else state != "folder" and not flags & os.O_EXCL
        if succeeds and flags & (os.O_WRONLY | os.O_RDWR) and footprint.is_folder(os.path.dirname(path)):
            self._writers.expect(path, FolderEvents.CLOSED)

    def change(self, path: str, needs: str) -> None:
        self.footprint.change(path, needs)
        self._spare(path)

    def remove(self, path: str, needs: str) -> None:
        # If the step has the file open still, the close that was taken for the step's is likely to be someone else's.
        if self._writers.seems_closed(path) and linux.open_files(self.worker, path).get(path):
            self._tell({"kind": "at-risk", "paths": self._inside([path])})
        self.change(path, needs)
        if self.footprint.status(path):
            self._writers.expect(path, FolderEvents.REMOVED)
            self._writers.unlink(path)

    def rename(self, source: str, target: str) -> None:
        self.footprint.rename(source, target)
        self._spare(target)
        if self.footprint.status(source):
            self._writers.expect(target, FolderEvents.ARRIVED)
            self._writers.expect(source, FolderEvents.MOVED_AWAY)
            if source != target:
                self._writers.unlink(target)
            self._writers.move(source, target)
        if self.footprint.is_folder(source):
            self._writers.move_folder(source, target)

    def hold(self, path: str) -> None:
        """An earlier step left it open for writing."""
        if self.footprint.write([path], surely=False):
            self._writers.expect(path, FolderEvents.CLOSED)

    def hold_all(self) -> None:
        for path, writes in linux.open_files(self.worker, self._workspace, True).items():
            if self.footprint.relative(path) and self.footprint.state(path) not in (None, "folder"):
                self.footprint.read(path, "file")
                if writes:
                    self.hold(path)

    def finish(self) -> dict[str, Any]:
        footprint = self.footprint
        # Before the last events are taken, so that no write falls between the two.
        left = {path: footprint.status(path) for path in footprint.written if not footprint.is_folder(path)}
        is_open = linux.open_files(self.worker, self._workspace, True) if self._writers.are_open() else {}
        shared, unsure = self._writers.finish({path for path, writes in is_open.items() if writes})
        if shared or unsure:
            self._tell({"kind": "shared", "paths": self._inside(shared), "unsure": self._inside(unsure)})
        stamps = [
            (relative, f"{status.st_size}:{status.st_mtime_ns}" if status else "")
            for path, status in left.items()
            if (relative := footprint.relative(path)) and path not in is_open and path not in unsure
        ]
        if stamps:
            self._tell({"kind": "left", "paths": stamps})
        if found := footprint.first_looks():
            self._tell(found)
        opened = {path for path, kind in self._reads if kind == "file"}
        return {
            "reads": [
                (path, "stat" if kind == "time" and (path in opened or footprint.is_folder(path)) else kind)
                for path, kind in self._reads
            ],
            "outside": {path: was for path, was in footprint.written_outside().items() if not self.is_system(path)},
            "changed": [path for path in footprint.changed_meanwhile() if not self.is_system(path)],
            "network": self.network,
            "fault": self.fault,
        }

    def _spare(self, path: str) -> None:
        """The step may be about to destroy what someone else has written there since its own first write."""
        if self._writers.is_shared(path):
            for kind in "shared", "at-risk":
                self._tell({"kind": kind, "paths": self._inside([path])})

    def _inside(self, paths: list[str]) -> list[str]:
        return [relative for relative in map(self.footprint.relative, paths) if relative]

    def _on_read(self, path: str, kind: str) -> None:
        if not self.is_system(path):
            self._reads.append((path, kind))

    def _on_write(self, paths: list[str], surely: bool) -> None:
        inside = [path for path in paths if self.footprint.relative(path)]
        if inside:
            # A path whose folder is not there yet belongs to a tree that is being renamed.
            watched = [self._writers.watch(path) or not self.footprint.status(os.path.dirname(path)) for path in inside]
            self._tell({"kind": "write", "paths": self._inside(inside), "maybe": not surely, "watched": all(watched)})
