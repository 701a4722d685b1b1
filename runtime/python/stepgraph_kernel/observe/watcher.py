"""Sees what a step does to files, the environment and the outside, through audit events and a few wrappers.

Where the tracer runs, it sees the files too, and those of native code and children. Its report is added at the end.
"""

from __future__ import annotations

import builtins
import os
import sys
from _thread import get_ident
from os import O_CREAT, O_RDWR, fsdecode, getcwd, getpid
from os.path import dirname, join
from time import time_ns

from ..support import Detour
from ..values.library import is_library_path
from ..values.open_file import SIDECARS
from ..values.walk import Place
from . import databases, linux, tracing
from .callers import LibraryFolders, calling_packages, is_describing_machine, is_system_path, starting_packages
from .footprint import INTERPRETER_LIBRARIES, WRITING, Footprint
from .lookups import lookups
from .sightings import Sightings as Sightings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..process.channel import Channel
    from .import_inputs import ImportInputs

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

_PROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty")
_LOOKUP_EVENTS = ("socket.getaddrinfo", "socket.gethostbyname")
_ABOVE_INTERPRETER = {
    folder[:at] for folder in INTERPRETER_LIBRARIES for at, one in enumerate(folder) if one == "/"
} - {""}


def _is_of_interpreter(path: str) -> bool:
    """Whether it lies among the interpreter's libraries, or is a folder on the way to them."""
    return path in _ABOVE_INTERPRETER or (path.startswith(INTERPRETER_LIBRARIES) and ".." not in path)


class _Watched:
    """A callable that is no function, since `pathlib` in 3.10 makes a method of a function."""

    def __init__(self, original: Any, see: Callable[..., bool]) -> None:
        """`see` returns True if the tracer need not hear of the call."""
        self._original, self._see = original, see
        self.__name__ = self.__qualname__ = original.__name__
        self.__doc__, self.__wrapped__ = original.__doc__, original

    def __call__(self, *args: Any, **options: Any) -> Any:
        path = args[0] if args else options.get("path")
        if self._see(path, options.get("dir_fd")) and type(path) is str and path.startswith("/"):
            options["dir_fd"] = linux.UNSEEN
        return self._original(*args, **options)

    def __reduce__(self) -> str:
        return str(self.__name__)


class Watcher:
    def __init__(self, channel: Channel, library_set_variable: Callable[[str], None], inputs: ImportInputs) -> None:
        self._inputs = inputs
        self._channel = channel
        self._library_set_variable = library_set_variable
        self._pid = getpid()
        self._quiet_thread = 0
        #: Set while a step runs.
        self.seen: Sightings | None = None
        #: Of the step that runs, or else of the last one.
        self.footprint = self._new_footprint()
        #: Cleared once the session's code may install an authorizer of its own, since a connection has only one.
        self.authorizes = True
        #: The files whose handles, if they are still open, are known by the values that hold them, each with whether
        #: it was ever opened for writing.
        self.opened_by_python: dict[str, bool] = {}
        self._quiet = 0
        self._tracing = False
        self._library_folders = LibraryFolders(os.environ)
        self._connecting: str | None = None
        self._attached: set[str] = set()
        databases.Observer.on_write = lambda path: self._heed(self._on_statement, path)
        databases.Observer.on_attach = lambda name: self._heed(self._on_attach, name)
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            **dict.fromkeys(("os.listdir", "os.scandir"), self._on_list),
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
            "shutil.rmtree": self._on_remove_tree,
            "sqlite3.connect": self._on_database,
            "sqlite3.connect/handle": self._on_connection,
            "pickle.find_class": self._on_unpickle,
            **dict.fromkeys(_PROCESS_EVENTS, self._on_process),
            **dict.fromkeys(_LOOKUP_EVENTS, self._on_network),
        }
        if not tracing.is_on():
            self._handlers.update(
                dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), self._on_network)
            )

    @property
    def quiet(self) -> int:
        """Above zero while a library is being imported, or the kernel works inside a step."""
        return self._quiet

    @quiet.setter
    def quiet(self, depth: int) -> None:
        if self.seen is not None and self._tracing and bool(depth) != bool(self._quiet):
            tracing.order("quiet" if depth else "loud")
        if not self._quiet:
            self._quiet_thread = get_ident()
        self._quiet = depth

    def install(self) -> None:
        handlers = self._handlers
        heard = {*handlers, "sys._getframe", "tempfile.mkstemp", "tempfile.mkdtemp"}

        # The kernel's only one, since each hook costs a call at every `id()`.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in heard:
                return
            if event in handlers:
                if self._quiet and event == "open":
                    self._inputs.on_path(arguments[0])
                self._heed(handlers[event], *arguments)
            elif event == "sys._getframe":
                lookups.on_get_frame()
            else:
                self._on_temporary(*arguments)

        def look(path: Any, folder: int | None) -> bool:
            # Resolving the path of each loaded library, as threadpoolctl does, looks at these thousands of times.
            if type(path) is str and _is_of_interpreter(path) and self.footprint.relative(path) is None:
                return tracing.is_on()
            if self._quiet:
                self._inputs.on_path(path)
            self._heed(self._look, path, folder)
            # Importing torch looks at tens of thousands of paths.
            return bool(self._quiet) and self._quiet_thread == get_ident() and tracing.is_on()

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

    def begin(self, seen: Sightings) -> None:
        self._pid, self.footprint = getpid(), self._new_footprint()
        self.seen, self._tracing = seen, False

    def trace(self) -> None:
        """Starts the tracer, if there is one, which a step that calls nothing can do without."""
        if not self._tracing and self.seen is not None:
            self._tracing = True
            tracing.order("begin", Place.workspace)
            if self._quiet:
                tracing.order("quiet")

    def end(self) -> None:
        seen, self.seen, self._quiet = self.seen, None, 0
        if seen is None:
            return
        written = self.footprint.written_outside()
        seen.outside = {path: was for path, was in written.items() if path not in seen.for_libraries}
        seen.replaced = self.footprint.replaced
        for path in self.footprint.changed_meanwhile():
            if path not in seen.for_libraries and dirname(path) not in seen.for_libraries:
                seen.changed_meanwhile(path)
        if found := self.footprint.first_looks():
            self._channel.call(found)
        seen.ended_ns = time_ns()
        if self._tracing and (report := tracing.end()):
            self._add_report(seen, report)

    def _new_footprint(self) -> Footprint:
        footprint = Footprint(Place.workspace, self._on_read, self._on_write, tracing.unseen())
        footprint.keeps_states = not tracing.is_on()
        footprint.quietly = self.quietly
        return footprint

    def _add_report(self, seen: Sightings, report: dict[str, Any]) -> None:
        """The tracer cannot see who called. In a library's folder, only the session's code or its children count."""

        def counts(path: str) -> bool:
            if path in seen.for_libraries or is_library_path(path):
                return False
            is_inside = self.footprint.relative(path) is not None
            return is_inside or set() in seen.started_by or path not in self._library_folders

        for path, kind in report["reads"]:
            if counts(path):
                self._note(seen, path, kind)
        seen.outside.update((path, was) for path, was in report["outside"].items() if counts(path))
        for path in filter(counts, report["changed"]):
            seen.changed_meanwhile(path)
        if report["network"]:
            seen.effects.add("network")
        if report["fault"]:
            seen.unrepeatable = f"not all of its files could be seen ({report['fault']})"

    def _heed(self, handler: Callable[..., None], *arguments: Any) -> None:
        if self.seen is None or self._quiet or getpid() != self._pid:
            return
        self.trace()
        handler(*arguments)

    def _watch_environment(self) -> None:
        environ: Any = type(os.environ)
        get, names, put, delete = environ.__getitem__, environ.__iter__, environ.__setitem__, environ.__delitem__

        def read(name: Any) -> None:
            if self.seen is not None and not self._quiet and isinstance(name, str | bytes):
                self.read(f"env:{fsdecode(name)}")
            elif self._quiet and isinstance(name, str):
                self._inputs.on_variable(name)

        def wrote(name: Any) -> None:
            if self.seen is not None and not self.quiet:
                self.seen.variables_set[fsdecode(name)] = None
            else:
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
        self.footprint.read(path, kind)

    def hold(self, path: str) -> None:
        """The step can write to a file that an earlier one left open."""
        self.footprint.write([path], surely=False)
        if self.footprint.relative(path):
            tracing.order("hold", path)

    def locate(self, path: Any, folder: int | None = None, *, follow: bool = True) -> str | None:
        """The absolute path without links."""
        if isinstance(path, int):
            return self.quietly(linux.path_of, path)  # type: ignore[no-any-return]
        try:
            text = fsdecode("." if path is None else path)
            base = getcwd() if folder is None or folder < 0 else self.quietly(linux.path_of, folder)
        except (TypeError, OSError):
            return None
        if base is None or not text or "\0" in text or (text[0] == "<" and text[-1] == ">"):
            return None
        return self.footprint.locate(base, text, follow=follow)

    def quietly(self, action: Callable[..., Any], *arguments: Any) -> Any:
        self.quiet += 1
        try:
            return action(*arguments)
        finally:
            self.quiet -= 1

    def watch_database(self, connection: Any, path: str, attached: list[str]) -> None:
        """Tells the host before a statement writes to the connection's file, which is "" if it has none, or another."""
        self._attached.update(attached)
        if not (self.authorizes and databases.watch(connection, path)):
            for one in filter(None, (path, *attached)):
                self._write_database(one)

    def _on_statement(self, path: str | None) -> None:
        for one in [path] if path is not None else self._attached.intersection(self.footprint.written):
            if one:
                self._write_database(one)

    def _on_attach(self, name: str | None) -> None:
        if name is None and self.seen is not None:
            self.seen.named = self.seen.named or {}
            return
        self._on_database(name)
        if self._connecting:
            self._attached.add(self._connecting)

    def _write_database(self, path: str) -> None:
        relative = self.footprint.relative(path)
        if relative and self.footprint.write([path]) and tracing.is_on():
            self._channel.call({"kind": "write", "paths": [relative]})

    def _is_for_library(self, seen: Sightings, path: str) -> bool:
        if is_system_path(path) or (path in self._library_folders and calling_packages()):
            seen.for_libraries.add(path)
        else:
            seen.for_libraries.discard(path)
        return path in seen.for_libraries

    def _note(self, seen: Sightings, path: str, kind: str) -> str | None:
        """Returns the location, if it is in the workspace."""
        relative = self.footprint.relative(path)
        if relative is not None:
            seen.reads.add(f"{kind}:{relative}")
            return f"{kind}:{relative}"
        if kind == "dir":
            seen.probes.add(f"outside:{join(path, '')}")
        # Making a path absolute looks at the folders above the workspace, which are there wherever it is.
        elif not Place.workspace.startswith(join(path, "")):
            seen.probes.add(f"outside:{path}")
        return None

    def _on_read(self, path: str, kind: str) -> None:
        seen = self.seen
        if seen is None or (self.footprint.relative(path) is None and self._is_for_library(seen, path)):
            return
        if location := self._note(seen, path, kind):
            self.read(location)

    def _on_write(self, paths: list[str], surely: bool) -> None:
        inside = []
        for path in paths if self.seen else ():
            if relative := self.footprint.relative(path):
                inside.append(relative)
            elif self.seen:
                self._is_for_library(self.seen, path)
        if inside and not tracing.is_on():
            self._channel.call({"kind": "write", "paths": inside, "maybe": not surely})

    def _look(self, path: Any, folder: int | None) -> None:
        if where := None if isinstance(path, int) else self.locate(path, folder):
            self.footprint.read(where, "stat")

    def _change(self, path: Any, folder: int | None, *, needs: str, follow: bool = False) -> None:
        if where := self.locate(path, folder, follow=follow):
            self.footprint.change(where, needs)

    def _on_open(self, path: Any, mode: Any, flags: int) -> None:
        # The event does not give the `dir_fd` of `os.open`, which the tracer knows.
        if isinstance(path, int) or (mode is None and tracing.is_on() and not fsdecode(path).startswith("/")):
            return
        if where := self.locate(path):
            self.footprint.open(where, flags)
            self.opened_by_python[where] = self.opened_by_python.get(where) or bool(flags & WRITING)

    def _on_list(self, path: Any) -> None:
        if where := self.locate(path):
            self.footprint.read(where, "dir")

    def _on_remove_tree(self, path: Any, folder: int | None = None) -> None:
        if not tracing.is_on() and (where := self.locate(path, folder, follow=False)):
            self.footprint.remove_tree(where)

    def _on_rename(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        old, new = self.locate(source, source_folder, follow=False), self.locate(target, target_folder, follow=False)
        if old and new:
            self.footprint.rename(old, new)

    def _on_link(self, source: Any, target: Any, folder: int) -> None:
        self._on_open(source, "r", 0)
        self._change(target, folder, needs="stat")

    def _on_database(self, name: Any) -> None:
        path, can_write = databases.file_of(name)
        where = self.locate(path) if path else None
        self._connecting = where if can_write else None
        if where is None:
            return
        for suffix in ("", *SIDECARS) if self.footprint.relative(where) else ("",):
            self.footprint.open(where + suffix, O_RDWR | O_CREAT)
            self.opened_by_python.setdefault(where + suffix, False)

    def _on_connection(self, connection: Any) -> None:
        path = self._connecting or ""
        if not databases.when_connected(connection, lambda: self.watch_database(connection, path, [])):
            self._on_statement(path)

    def _on_temporary(self, path: Any) -> None:
        where = self.locate(path) if self.seen is not None and getpid() == self._pid else None
        if where and (self._quiet or calling_packages()):
            self._library_folders.add(where)
        elif where and self.seen is not None:
            self.seen.temporary.add(where)

    def _on_unpickle(self, module: str, name: str) -> None:
        if self.seen is not None:
            self.seen.unpickled.add((module, name.partition(".")[0]))

    def _on_process(self, *details: Any) -> None:
        if self.seen is not None and not is_describing_machine():
            self.seen.started_by.append(starting_packages())
            if not self.seen.started_by[-1]:
                self.read("env:*")
                self.seen.effects.add("process")

    def _on_network(self, *details: Any) -> None:
        if self.seen is not None and not is_describing_machine():
            self.seen.effects.add("network")
