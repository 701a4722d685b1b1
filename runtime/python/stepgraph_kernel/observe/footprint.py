"""Turns operations on paths into what a step read and wrote. The audit hooks and the tracer both feed one."""

from __future__ import annotations

import builtins
import sys
from os import O_APPEND, O_CREAT, O_EXCL, O_RDWR, O_TRUNC, O_WRONLY, listdir, readlink, sep, stat
from os.path import basename, dirname, join, normpath, realpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from os import stat_result
    from typing import Any

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

WRITING = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC
#: Where a conda environment has the native libraries of its packages.
INTERPRETER_LIBRARIES = tuple(join(realpath(prefix), "lib", "") for prefix in (sys.prefix, sys.base_prefix))
_DEVICES = ("/proc/", "/sys/", "/dev/")
_MOST_PARTS = 4096
_KIND, _FOLDER = 0o170000, 0o040000


def is_installed(path: str) -> bool:
    """Whether it belongs to an installed package or is bytecode, wherever it lies."""
    return any(name in path + sep for name in ("/site-packages/", "/dist-packages/", "/lib-dynload/", "/__pycache__/"))


class Footprint:
    """Of one execution. All paths are absolute and free of links.

    `on_read` gets a path and what was read of it: `file`, `stat`, `time` or `dir`. `on_write` gets the paths that are
    about to change, and False if they were only opened in a way that allows it, as a database is for a query.
    """

    def __init__(
        self,
        workspace: str,
        on_read: Callable[[str, str], None],
        on_write: Callable[[list[str], bool], None],
        unseen: int | None = None,
    ) -> None:
        self._root = join(workspace, "")
        self._on_read, self._on_write = on_read, on_write
        #: The `dir_fd` that hides this object's own looks from the tracer.
        self._unseen = unseen
        #: Each path that the step may have changed, and its state before.
        self.written: dict[str, object] = {}
        self._announced: dict[str, bool] = {}
        #: Whatever the step reads of these is its own work.
        self.replaced: set[str] = set()
        #: By path and kind, the state at the first read.
        self._states: dict[tuple[str, str], object] = {}
        #: Whether to keep those states. Only an observer that sees every write can tell whose a change was.
        self.keeps_states = True
        #: Makes a call that the audit hooks would otherwise take for the step's.
        self.quietly: Callable[..., Any] = lambda action, *arguments: action(*arguments)

    def relative(self, path: str) -> str | None:
        if not (path + sep).startswith(self._root) or is_installed(path[len(self._root) - 1 :]):
            return None
        return path[len(self._root) :] or "."

    def status(self, path: str) -> stat_result | None:
        try:
            return stat(path, dir_fd=self._unseen, follow_symlinks=False)
        except (OSError, ValueError):
            return None

    def is_folder(self, path: str) -> bool:
        status = self.status(path)
        return status is not None and status.st_mode & _KIND == _FOLDER

    def state(self, path: str) -> object:
        status = self.status(path)
        if status is None or status.st_mode & _KIND == _FOLDER:
            return status and "folder"
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode

    def locate(self, base: str, text: str, *, follow: bool = True) -> str | None:
        """`base` has no links. Each link on the way from there is read, since it may come to point elsewhere."""
        todo, done = text.split(sep)[::-1], sep if text.startswith(sep) else base
        for _ in range(_MOST_PARTS):
            if not todo:
                return done
            here = normpath(join(done, todo.pop()))
            plain = self._root.startswith(here + sep) or (here.startswith(_DEVICES) and not self.relative(here))
            target = self._link_target(here) if (follow or todo) and not plain and here != done else None
            if target is None:
                done = here
            else:
                self.read(here, "file")
                todo += target.split(sep)[::-1]
                done = sep if target.startswith(sep) else done
        return None

    def read(self, path: str, kind: str) -> None:
        if (path, kind) in self._states or path in self.replaced:
            return
        self._on_read(path, kind)
        self._states[path, kind] = self._look(path, kind) if self.keeps_states else None

    def write(self, paths: list[str], *, surely: bool = True) -> bool:
        """False if all of that was known."""
        news = [path for path in paths if path not in self._announced or surely > self._announced[path]]
        for path in news:
            self._announced[path] = surely
            self.written.setdefault(path, self.state(path))
        if news:
            self._on_write(news, surely)
        for folder in {dirname(path) for path in news if self.relative(path) not in (None, ".")}:
            self.read(folder, "stat")
        return bool(news)

    def open(self, path: str, flags: int) -> None:
        writes = flags & WRITING
        # Reading a folder is a call of its own. An unnamed temporary file is made by opening one.
        if self.is_folder(path):
            return self.read(path, "stat")
        starts_empty = flags & O_CREAT and flags & O_TRUNC and not flags & O_EXCL
        # What is only appended to outside is no input: the step would otherwise be stale after its own write.
        if not starts_empty and not (writes and flags & (O_APPEND | O_EXCL) and self.relative(path) is None):
            self.read(path, "file")
        if writes:
            self.write([path], surely=bool(flags & (O_WRONLY | O_TRUNC | O_APPEND | O_EXCL)))
        if starts_empty:
            self.replaced.add(path)

    def change(self, path: str, needs: str) -> None:
        """Any other operation on one path, whose outcome depends on what it `needs` of that path."""
        if self.relative(path):
            self.read(path, needs)
        self.write([path])

    def remove_tree(self, top: str) -> None:
        self._change_tree(top, "stat")

    def rename(self, source: str, target: str) -> None:
        moved = self._change_tree(source, "file")
        self.change(target, "stat")
        self.write([target + path[len(source) :] for path in moved])

    def written_outside(self) -> dict[str, bool]:
        """The paths outside the workspace that the step changed, or made and removed, and whether each was there."""
        return {
            path: then is not None
            for path, then in self.written.items()
            if self.relative(path) is None and (then is None or self.state(path) != then)
        }

    def changed_meanwhile(self) -> list[str]:
        """The paths that are not as the step read them, though it did not write them."""
        own: dict[str, set[str]] = {}
        for path in self.written:
            own.setdefault(dirname(path), set()).add(basename(path))
        changed = []
        for (path, kind), then in self._states.items() if self.keeps_states else ():
            now = self._look(path, kind)
            if isinstance(then, set) and isinstance(now, set):
                changed += [join(path, name) for name in sorted((then ^ now) - own.get(path, set()))]
            elif now != then and path not in self.written:
                changed.append(path)
        return [path for path in changed if not is_installed(path)]

    def first_looks(self) -> dict[str, Any] | None:
        """The call that tells the host what the step found in the workspace, which may change until that is stored."""
        found = [
            (relative, sorted(state) if isinstance(state, set) else state is not None)
            for (path, _), state in self._states.items()
            if self.keeps_states and (relative := self.relative(path))
        ]
        return {"kind": "found", "paths": found} if found else None

    def _look(self, path: str, kind: str) -> object:
        if is_installed(path) or (path.startswith(_DEVICES) and not self.relative(path)):
            return None
        return set(self._names(path)) if kind == "dir" and self.is_folder(path) else self.state(path)

    def _change_tree(self, top: str, needs: str) -> list[str]:
        paths = list(self._tree(top))
        for path in paths if self.relative(top) else ():
            self.read(path, "dir" if self.is_folder(path) else needs)
        self.write(paths)
        return paths

    def _tree(self, top: str) -> Iterator[str]:
        yield top
        for name in self._names(top) if self.is_folder(top) else ():
            yield from self._tree(join(top, name))

    def _names(self, folder: str) -> list[str]:
        try:
            return list(self.quietly(listdir, folder))
        except OSError:
            return []

    def _link_target(self, path: str) -> str | None:
        try:
            return readlink(path, dir_fd=self._unseen)
        except (OSError, ValueError):
            return None
