"""Sees what a step does to files, the environment and the outside, through audit events and a few wrappers."""

from __future__ import annotations

import builtins
import os
import sys
from os import O_APPEND, O_CREAT, O_EXCL, O_RDWR, O_TRUNC, O_WRONLY, fsdecode, getcwd, getpid, readlink, sep
from os.path import dirname, join, normpath

from ..packages import in_stdlib
from ..support import Detour, top_level
from ..values.handles import SIDECARS, path_of
from ..values.library import is_library_path, library_module
from ..values.walk import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..process.channel import Channel

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

_NOT_FILES = ("/proc/", "/sys/", "/dev/", "/usr/share/zoneinfo/", "/usr/share/fonts/", "/etc/ssl/", "/usr/lib/")
_CACHES = ("/.cache/", "/.config/", "/.matplotlib/", "/Library/Caches/", "/__pycache__/", "/matplotlib-", "/joblib_")
#: These start processes for their own ends.
_HOUSEKEEPERS = ("matplotlib.font_manager", "platform", "ctypes.util", "uuid", "threadpoolctl", "joblib", "sysconfig")
_PROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty")
_NETWORK_EVENTS = ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo", "socket.gethostbyname")


class Sightings:
    """Of one execution."""

    def __init__(self, tainted: set[str]) -> None:
        self.tainted = tainted
        #: Workspace and `env:` locations.
        self.reads: set[str] = set()
        self.probes: set[str] = set()
        self.intended: set[tuple[str, bool]] = set()
        #: Paths outside the workspace that it may have written, and whether each was there before.
        self.outside: dict[str, bool] = {}
        #: SQLite files outside the workspace that it opened, each with its size and time then.
        self.databases: dict[str, object] = {}
        #: What it made through `tempfile`.
        self.temporary: set[str] = set()
        self.variables_set: dict[str, None] = {}
        #: The modules and globals that `pickle` has looked up.
        self.unpickled: set[tuple[str, str]] = set()
        self.effects: set[str] = set()
        self.untracked = False

    def conclude(self) -> None:
        for path, stamp in self.databases.items():
            if _stamp(path) != stamp:
                self.outside.setdefault(path, stamp is not None)


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class _Watched:
    """A callable that is no function, since `pathlib` in 3.10 makes a method of a function."""

    def __init__(self, original: Any, see: Callable[..., None]) -> None:
        self._original, self._see = original, see
        self.__name__ = self.__qualname__ = original.__name__
        self.__doc__, self.__wrapped__ = original.__doc__, original

    def __call__(self, *args: Any, **options: Any) -> Any:
        self._see(args[0] if args else options.get("path"), options.get("dir_fd"))
        return self._original(*args, **options)

    def __reduce__(self) -> str:
        return str(self.__name__)


def _callers() -> list[str]:
    """The modules on the stack between here and the nearest code of the session."""
    modules: list[str] = []
    frame: Any = sys._getframe(1)
    while frame and library_module(frame.f_globals.get("__name__")):
        modules.append(frame.f_globals["__name__"])
        frame = frame.f_back
    return modules


class Watcher:
    def __init__(self, channel: Channel, library_set_variable: Callable[[str], None]) -> None:
        self._channel = channel
        self._library_set_variable = library_set_variable
        self._pid = getpid()
        #: Set while a step runs.
        self.seen: Sightings | None = None
        #: Above zero while a library is being imported, or the kernel works inside a step.
        self.quiet = 0
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.listdir": self._on_list,
            "os.scandir": self._on_list,
            "os.mkdir": lambda path, mode, folder: self._change(path, folder, needs="stat"),
            "os.remove": lambda path, folder: self._change(path, folder, needs="stat"),
            "os.rmdir": lambda path, folder: self._change(path, folder, needs="dir"),
            "os.rename": self._on_rename,
            "os.link": lambda source, target, *folders: self._on_link(source, target, folders[1]),
            "os.symlink": lambda source, target, folder: self._change(target, folder, needs="stat"),
            "os.truncate": lambda path, length: self._change(path, None, needs="file", follow=True),
            "os.chmod": lambda path, mode, folder: self._change(path, folder, needs="file", follow=True),
            "os.utime": lambda path, times, nanoseconds, folder: self._look(path, folder),
            "os.chdir": lambda path: self._look(path, None),
            "shutil.rmtree": lambda path, *folder: self._change(path, *folder or [None], needs="stat", tree=True),
            "sqlite3.connect": self._on_database,
            **dict.fromkeys(("tempfile.mkstemp", "tempfile.mkdtemp"), self._on_temporary),
            "pickle.find_class": self._on_unpickle,
            **dict.fromkeys(_PROCESS_EVENTS, self._on_process),
            **dict.fromkeys(_NETWORK_EVENTS, self._on_network),
        }

    def install(self) -> None:
        handlers = self._handlers

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                self._heed(handlers[event], *arguments)

        def look(path: Any, folder: int | None) -> None:
            self._heed(self._look, path, folder)

        sys.addaudithook(hook)
        for name in ("stat", "lstat", "access", "readlink"):
            original = getattr(os, name)
            setattr(os, name, _Watched(original, look))
            for table in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
                table.update([getattr(os, name)] if original in table else [])
        accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
        if accessor:
            accessor.stat = os.stat
        self._watch_environment()

    def _heed(self, handler: Callable[..., None], *arguments: Any) -> None:
        if self.seen is None or self.quiet or getpid() != self._pid:
            return
        handler(*arguments)

    def _watch_environment(self) -> None:
        environ: Any = type(os.environ)
        get, names, put, delete = environ.__getitem__, environ.__iter__, environ.__setitem__, environ.__delitem__

        def read(name: Any) -> None:
            if self.seen is not None and not self.quiet and isinstance(name, str | bytes):
                self.read(f"env:{fsdecode(name)}")

        def wrote(name: Any) -> None:
            if self.seen is not None and not self.quiet:
                self.seen.variables_set[fsdecode(name)] = None
            elif self.quiet:
                self._library_set_variable(fsdecode(name))

        def get_item(table: Any, name: Any) -> Any:
            read(name)
            return get(table, name)

        def iterate(table: Any) -> Any:
            read("*")
            return names(table)

        def set_item(table: Any, name: Any, value: Any) -> None:
            put(table, name, value)
            wrote(name)

        def delete_item(table: Any, name: Any) -> None:
            read(name)
            delete(table, name)
            wrote(name)

        environ.__getitem__, environ.__iter__ = get_item, iterate
        environ.__setitem__, environ.__delitem__ = set_item, delete_item

    def read(self, location: str) -> None:
        seen = self.seen
        if seen is not None:
            seen.reads.add(location)
            if location in seen.tainted or location.replace("stat:", "file:", 1) in seen.tainted:
                raise Detour

    def read_path(self, path: str, kind: str) -> None:
        """`path` is absolute and has no links in it."""
        relative = self._relative(path)
        if relative is not None:
            self.read(f"{kind}:{relative}")
        elif self.seen is None or self._is_housekeeping(path):
            return
        elif kind == "dir":
            self.seen.probes.add(f"outside:{join(path, '')}")
        # Making a path absolute looks at the folders above the workspace, which are there wherever it is.
        elif not Place.workspace.startswith(join(path, "")):
            self.seen.probes.add(f"outside:{path}")

    def intend(self, path: str, *, tree: bool = False) -> None:
        seen, relative = self.seen, self._relative(path)
        if seen is None or (path, tree) in seen.intended:
            return
        seen.intended.add((path, tree))
        if relative is not None:
            self._channel.call({"kind": "write", "paths": [relative], "tree": tree})
            self.read(f"stat:{dirname(relative) or '.'}")
        elif not self._is_housekeeping(path):
            seen.outside.setdefault(path, self._quietly(os.path.lexists, path))

    def go_untracked(self) -> None:
        if self.seen is not None and not self.seen.untracked:
            self.seen.untracked = True
            self._channel.call({"kind": "untracked"})

    def locate(self, path: Any, folder: int | None = None, *, follow: bool = True) -> str | None:
        """The absolute path without links. Each link on the way is read, since it may come to point elsewhere."""
        if isinstance(path, int):
            return self._quietly(path_of, path)  # type: ignore[no-any-return]
        try:
            text = fsdecode("." if path is None else path)
            base = getcwd() if folder is None or folder < 0 else self._quietly(path_of, folder)
        except (TypeError, OSError):
            return None
        if base is None or not text or "\0" in text or (text[0] == "<" and text[-1] == ">"):
            return None
        todo, done = join(base, text).split(sep)[::-1], sep
        for _ in range(4096):
            if not todo:
                return done
            here = normpath(join(done, todo.pop()))
            target = _link_target(here) if (follow or todo) and not Place.workspace.startswith(here + sep) else None
            if target is None:
                done = here
            else:
                if self._relative(here):
                    self.read_path(here, "file")
                todo += target.split(sep)[::-1]
                done = sep if target.startswith(sep) else done
        return None

    def _quietly(self, action: Callable[..., Any], *arguments: Any) -> Any:
        self.quiet += 1
        try:
            return action(*arguments)
        finally:
            self.quiet -= 1

    @staticmethod
    def _relative(path: str) -> str | None:
        if is_library_path(path) or not (path + sep).startswith(join(Place.workspace, "")):
            return None
        return path[len(join(Place.workspace, "")) :] or "."

    @staticmethod
    def _is_housekeeping(path: str) -> bool:
        if is_library_path(path) or path.startswith(_NOT_FILES) or not path.startswith(sep):
            return True
        if not any(cache in path + sep for cache in _CACHES):
            return False
        return any(not in_stdlib(top_level(name)) and not name.startswith("stepgraph_") for name in _callers())

    def _look(self, path: Any, folder: int | None) -> None:
        where = None if isinstance(path, int) else self.locate(path, folder)
        if where:
            self.read_path(where, "stat")

    def _change(self, path: Any, folder: int | None, *, needs: str, tree: bool = False, follow: bool = False) -> None:
        where = self.locate(path, folder, follow=follow)
        if where:
            if self._relative(where):
                self.read_path(where, needs)
            self.intend(where, tree=tree)
            if tree:
                self._read_tree(where, "stat" if needs == "stat" else "file")
        elif self.seen and folder is not None and folder >= 0 and not any(whole for _, whole in self.seen.intended):
            self.go_untracked()

    def _read_tree(self, top: str, kind: str) -> None:
        if self._relative(top):
            for folder, _, files in self._quietly(lambda: list(os.walk(top))):
                self.read_path(folder, "dir")
                for name in files if kind == "file" else ():
                    self.read_path(join(folder, name), kind)

    def _on_open(self, path: Any, mode: Any, flags: int) -> None:
        where = None if isinstance(path, int) else self.locate(path)
        if where is None:
            return
        writes = flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)
        # An unnamed temporary file is made by opening its folder.
        if writes and self._quietly(os.path.isdir, where):
            self._look(where, None)
            return
        starts_empty = flags & O_CREAT and flags & O_TRUNC and not flags & O_EXCL
        # What is only appended to outside is no input: the step would otherwise be stale after its own write.
        if not starts_empty and not (writes and flags & (O_APPEND | O_EXCL) and self._relative(where) is None):
            self.read_path(where, "file")
        if writes:
            self.intend(where)

    def _on_list(self, path: Any) -> None:
        where = self.locate(path)
        if where:
            self.read_path(where, "dir")

    def _on_rename(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        where = self.locate(source, source_folder, follow=False)
        tree = bool(where and self._quietly(os.path.isdir, where))
        self._change(source, source_folder, needs="file", tree=tree)
        self._change(target, target_folder, needs="stat", tree=tree)

    def _on_link(self, source: Any, target: Any, folder: int) -> None:
        self._on_open(source, "r", 0)
        self._change(target, folder, needs="stat")

    def _on_database(self, path: Any) -> None:
        name = fsdecode(path)
        if name.startswith("file:"):
            name = "" if "mode=memory" in name else name[len("file:") :].partition("?")[0]
            if "%" in name:
                self.go_untracked()
        where = self.locate(name) if name != ":memory:" else None
        if where and self._relative(where) is None:
            self.read_path(where, "file")
            if self.seen is not None and not self._is_housekeeping(where):
                self.seen.databases.setdefault(where, self._quietly(_stamp, where))
        for suffix in ("", *SIDECARS) if where and self._relative(where) else ():
            self.read_path(f"{where}{suffix}", "file")
            self.intend(f"{where}{suffix}")

    def _on_temporary(self, path: Any) -> None:
        where = self.locate(path)
        if where and self.seen is not None:
            self.seen.temporary.add(where)

    def _on_unpickle(self, module: str, name: str) -> None:
        if self.seen is not None:
            self.seen.unpickled.add((module, name.partition(".")[0]))

    def _on_process(self, *details: Any) -> None:
        if self.seen is not None and not any(name.startswith(_HOUSEKEEPERS) for name in _callers()):
            self.read("env:*")
            self.go_untracked()
            self.seen.effects.add("process")

    def _on_network(self, *details: Any) -> None:
        if self.seen is not None and not any(name.startswith(_HOUSEKEEPERS) for name in _callers()):
            self.seen.effects.add("network")


def _link_target(path: str) -> str | None:
    try:
        return readlink(path)
    except OSError:
        return None
