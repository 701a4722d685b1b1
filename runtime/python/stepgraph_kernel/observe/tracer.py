"""Sees the paths and connections that a kernel's processes use, native code and children included.

It runs in a thread of the kernel's parent. Each system call waits for it, so the host can copy a file before it
changes. The kernel gives it orders by asking for access to `CONTROL/order/argument`, and reads the report from
`CONTROL`.
"""

from __future__ import annotations

import os
import sys
from _socket import CMSG_SPACE, SCM_RIGHTS, SOL_SOCKET, socketpair
from _thread import start_new_thread
from time import sleep

from ..process import frames
from . import linux
from .footprint import is_installed
from .linux import AT_FDCWD
from .traced_step import TracedStep
from .writers import Writers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ANSWER_BYTES = len(frames.encode(frames.TRACE_ANSWER, "null")[0])
_ORDERS = ("access", "faccessat", "faccessat2")


def _as_at_call(name: str, arguments: list[int]) -> tuple[str, list[int]]:
    """An older call as the one that replaced it, which takes a folder before each path."""
    first, second = arguments[:2]
    if name == "creat":
        return "openat", [AT_FDCWD, first, os.O_WRONLY | os.O_CREAT | os.O_TRUNC]
    if name in ("stat", "lstat", "chdir"):
        return "newfstatat", [AT_FDCWD, first, 0, linux.AT_SYMLINK_NOFOLLOW * (name == "lstat")]
    if name == "statx":
        return "newfstatat", [first, second, 0, arguments[2]]
    if name in ("rmdir", "unlink"):
        return "unlinkat", [AT_FDCWD, first, linux.AT_REMOVEDIR * (name == "rmdir")]
    if name in ("rename", "link"):
        return f"{name}at", [AT_FDCWD, first, AT_FDCWD, second]
    if name == "symlink":
        return "symlinkat", [first, AT_FDCWD, second]
    if name in ("open", "access", "readlink", "execve", "mkdir", "mknod", "truncate", "chmod"):
        return {"access": "faccessat", "chmod": "fchmodat"}.get(name, f"{name}at"), [AT_FDCWD, *arguments]
    return name, arguments


class Tracer:
    def __init__(self, listener: int, report: int, host: int) -> None:
        self._listener = linux.Listener(listener)
        self._report, self._host = report, host
        self._control = linux.shared_path(report) + "/"
        self._writers = Writers()
        self._step: TracedStep | None = None
        #: By thread: its process, and the process that was importing a library when it started that one.
        self._threads: dict[int, tuple[int, int | None]] = {}
        #: By process: the thread that is importing a library.
        self._quiet: dict[int, int] = {}
        self._hidden: set[int] = set()
        self._worker = 0
        #: Local sockets that the kernel's own processes listen on.
        self._sockets: set[str] = set()
        #: By thread: the path of its last calls, if those were `stat`, and their number.
        self._stats: dict[int, tuple[str, int]] = {}

    def run(self) -> None:
        listener = self._listener
        while True:
            received = listener.receive()
            if received is None:
                sleep(0.0002)
                continue
            call, thread, name, arguments = received
            try:
                if name in _ORDERS and self._obey(thread, listener.text(thread, arguments[name != "access"])):
                    listener.succeed(call)
                    continue
                if self._step and not self._is_muted(thread):
                    self._see(self._step, thread, *_as_at_call(name, arguments))
            except Exception as error:
                if self._step:
                    self._step.fault = f"{type(error).__name__}: {error}"
            listener.resume(call)

    def _obey(self, thread: int, path: str) -> bool:
        """Whether the call is to succeed. The order `end` does only if there is something to report."""
        if not path.startswith(self._control):
            return False
        order, slash, argument = path[len(self._control) :].partition("/")
        if order == "begin":
            # Other ids may have been given out again since the last step.
            self._threads = {thread: (thread, None)} if thread == self._worker else {}
            self._quiet.clear()
            self._stats.clear()
            self._writers.finish(set())
        process, step = self._process_of(thread)[0], self._step
        if order == "begin":
            self._worker = process
            self._hidden.discard(process)
            self._step = TracedStep(process, slash + argument, self._writers, self._tell)
        elif order == "quiet":
            self._quiet[process] = thread
        elif order == "loud":
            self._quiet.pop(process, None)
        elif order == "hide":
            self._hidden.add(process)
        elif order == "hold" and step:
            step.hold(slash + argument)
        elif order == "hold-all" and step:
            step.hold_all()
        elif order == "end" and step:
            self._step = None
            self._hidden = {one for one in self._hidden if linux.lineage(one)[0]}
            report = step.finish()
            if not any(report.values()):
                return False
            os.ftruncate(self._report, 0)
            os.pwrite(self._report, frames.to_json(report).encode(), 0)
        return True

    def _process_of(self, thread: int) -> tuple[int, int | None]:
        if thread not in self._threads:
            process, parent = linux.lineage(thread)
            importer = parent if parent in self._quiet else self._threads.get(parent, (0, None))[1]
            self._threads[thread] = self._threads.get(process) or (process, importer)
        return self._threads[thread]

    def _is_muted(self, thread: int) -> bool:
        process, importer = self._threads.get(thread) or self._process_of(thread)
        return self._quiet.get(process) == thread or importer in self._quiet or process in self._hidden

    def _tell(self, call: dict[str, Any]) -> None:
        """Returns once the host has answered."""
        rest = memoryview(b"".join(frames.encode(frames.TRACE, frames.to_json(call))))
        while rest:
            rest = rest[os.write(self._host, rest) :]
        missing = _ANSWER_BYTES
        while missing and (piece := os.read(self._host, missing)):
            missing -= len(piece)

    def _see(self, step: TracedStep, thread: int, name: str, arguments: list[int]) -> None:
        footprint, listener = step.footprint, self._listener
        last_stats = self._stats.pop(thread, ("", 0))

        def locate(at: int, *, follow: bool) -> str | None:
            text = listener.text(thread, arguments[at + 1])
            base = "/" if text.startswith("/") else linux.path_of(_signed(arguments[at]), thread)
            if not text or not base or not base.startswith("/") or (".." not in text and is_installed(text)):
                return None
            return footprint.locate(base, text, follow=follow)

        if name in ("connect", "bind", "sendto"):
            return self._see_socket(step, thread, name, arguments[4:] if name == "sendto" else arguments[1:3])
        if name in ("getdents64", "fchmod"):
            path = linux.path_of(_signed(arguments[0]), thread)
            if path and name == "fchmod" and footprint.status(path):
                step.change(path, "file")
            elif path and name == "getdents64" and _is_import(last_stats, path, thread):
                self._stats[thread] = last_stats
            elif path and name == "getdents64":
                footprint.read(path, "dir")
            return None
        if name.startswith("renameat"):
            source, target = locate(0, follow=False), locate(2, follow=False)
            if source and target:
                step.rename(source, target)
                if name == "renameat2" and arguments[4] & linux.RENAME_EXCHANGE:
                    step.rename(target, source)
            return None
        if name in ("linkat", "symlinkat"):
            if name == "linkat" and (source := locate(0, follow=False)):
                footprint.read(source, "file")
            if target := locate(2 if name == "linkat" else 1, follow=False):
                step.change(target, "stat")
            return None

        keeps_link = name in ("readlinkat", "unlinkat", "mkdirat", "mknodat") or (
            name == "newfstatat" and arguments[3] & linux.AT_SYMLINK_NOFOLLOW
        )
        path = locate(0, follow=not keeps_link)
        if path is None:
            return None
        if name == "openat":
            step.open(path, arguments[2])
            if arguments[2] & os.O_DIRECTORY:
                self._stats[thread] = last_stats
        elif name == "openat2":
            step.open(path, int.from_bytes(listener.read(thread, arguments[2], 8), sys.byteorder))
        elif name == "execveat":
            footprint.read(path, "file")
        elif name == "newfstatat":
            # Other programs, such as `make`, go by a file's time. The kernel knows when its own code does.
            footprint.read(path, "stat" if self._threads[thread][0] == step.worker else "time")
            self._stats[thread] = (path, last_stats[1] + 1 if last_stats[0] == path else 1)
        elif name.startswith(("faccessat", "readlinkat")):
            footprint.read(path, "stat")
        elif name == "unlinkat":
            step.remove(path, "dir" if arguments[2] & linux.AT_REMOVEDIR else "stat")
        else:
            step.change(path, "stat" if name in ("mkdirat", "mknodat") else "file")
        return None

    def _see_socket(self, step: TracedStep, thread: int, name: str, address: list[int]) -> None:
        family, path = self._listener.peer(thread, address[0], address[1] & 0xFFFFFFFF)
        if name == "bind":
            self._sockets.add(path)
        elif family == "local":
            # The C library asks services under /run for users' and hosts' names.
            is_lookup = any(service in path for service in ("/nscd/", "/systemd/userdb/", "/sss/"))
            step.network |= path not in self._sockets and not is_lookup
        elif family == "internet":
            step.network = True


def _signed(argument: int) -> int:
    return (argument & 0x7FFFFFFF) - (argument & 0x80000000)


def _is_import(last_stats: tuple[str, int], folder: str, thread: int) -> bool:
    """Whether a child Python lists its current folder only to look for modules: it has then just asked for the folder's
    status more than once. The modules that it finds there are inputs, but not every other name.
    """
    return last_stats[0] == folder and last_stats[1] >= 2 and linux.path_of(AT_FDCWD, thread) == folder


class Handover:
    """Made before a fork. The child calls `enter`, and then the parent calls `serve`."""

    def __init__(self) -> None:
        self._report = linux.memory_file()
        self._parent, self._child = socketpair()
        self._control = linux.shared_path(self._report)

    def enter(self) -> str | None:
        """Puts this process under the filter, and returns the control path. None if it cannot be traced."""
        listener = linux.install_filter()
        rights = [] if listener is None else [(SOL_SOCKET, SCM_RIGHTS, listener.to_bytes(4, sys.byteorder))]
        self._child.sendmsg([b"."], rights)
        for socket in (self._parent, self._child):
            socket.close()
        os.close(self._report)
        if listener is None:
            return None
        os.close(listener)
        # The parent may lack the right to read this process's memory.
        works = os.access(f"{self._control}/hello", os.F_OK) and os.access(self._control, os.R_OK)
        return self._control if works else None

    def serve_here(self) -> int:
        """Returns the descriptor on which this process is to relay between the tracer and the host."""
        tracer_end, own_end = socketpair()
        self.serve(tracer_end.detach())
        return own_end.detach()

    def serve(self, host: int) -> None:
        self._child.close()
        _, rights, _, _ = self._parent.recvmsg(1, CMSG_SPACE(4))
        self._parent.close()
        for _, _, data in rights:
            start_new_thread(Tracer(int.from_bytes(data[:4], sys.byteorder), self._report, host).run, ())


def prepare() -> Handover | None:
    try:
        return Handover() if linux.is_supported() else None
    except (ImportError, OSError, AttributeError):
        return None
