"""Exact copies of the worker: checkpoints, which sleep until the host resumes them, and stand-ins, which run a peek.

They are made with the C library's `fork`. Python's would reseed `random` and call what steps have registered with
`os.register_at_fork`, so that the copy would differ. Its other repairs are needless with only one Python thread.
"""

from __future__ import annotations

import builtins
import sys
from _signal import SIG_BLOCK, SIG_SETMASK, SIGCHLD, pthread_sigmask, sigtimedwait, valid_signals
from functools import cached_property
from posix import O_WRONLY, _exit, close, dup, dup2, getpid, pipe, read, waitpid, write
from posix import open as open_descriptor

from ..support import CollectorPaused, stdlib
from .orphans import become_orphan
from .registry import REAP, wide_pipe
from .savers import send_blobs
from .shared import SharedState, inode_of, open_descriptors
from .threads import Threads
from .unsafe import UnsafeForkError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any, Protocol

    from .worker import SupervisedChannel

    class Circumstances(Protocol):
        """What the rest of the kernel knows that bears on a fork."""

        def before_fork(self) -> tuple[str, ...]:
            """Stops thread pools, and gives the libraries whose idle threads a copy can do without."""

        def in_fork(self) -> None: ...

        def after_fork(self) -> None:
            """In the parent and in the copy, and also if no fork was made."""

        def own_descriptors(self) -> Collection[int]: ...

        def tracked_files(self) -> Collection[str]: ...

        def outside_state(self) -> object:
            """Of what else belongs to the process and lies outside it. A copy is resumed only while this is equal."""


# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

_NO_ROOM = "the system has no room for another process"


class _Undisturbed(CollectorPaused):
    """No signal handler and no finalizer runs meanwhile, and so none in a fork that never leaves the block."""

    def __enter__(self) -> None:
        self._mask = pthread_sigmask(SIG_BLOCK, valid_signals())
        super().__enter__()

    def __exit__(self, *error: object) -> None:
        super().__exit__()
        pthread_sigmask(SIG_SETMASK, self._mask)


class Forks:
    def __init__(self, channel: SupervisedChannel, circumstances: Circumstances) -> None:
        self._channel = channel
        self._registry = channel.registry
        self._circumstances = circumstances
        self._threads = Threads()
        self._inherited = set(map(inode_of, open_descriptors().values()))
        #: A stand-in has changed an open file, so that this process is of no more use.
        self.broken: str | None = None

    @cached_property
    def _libc(self) -> Any:
        return stdlib("ctypes").PyDLL(None)

    def checkpoint(self, number: int) -> bool:
        """Returns False at once, and True in each worker that is later resumed from the checkpoint."""
        return self._guarded(lambda shared: self._checkpoint(number, shared))

    def stand_in(self) -> bool:
        """True in a copy that takes the worker's place until it has replied. False in the worker, after that."""
        return self._guarded(self._stand_in)

    def send_in_background(self, number: int, hash_blobs: Callable[[], tuple[dict[str, str], dict[str, Any]]]) -> bool:
        """False if it cannot be done. The fork only hashes and writes to a pipe, so it needs no library and no file."""
        if len(sys._current_frames()) > 1:
            return False
        with _Undisturbed():
            try:
                writing = self._fork_detached({"kind": "saver", "number": number}, wide_pipe, keeps=1)
            except UnsafeForkError:
                return False
            if writing is None:
                return True
            try:
                # It must not keep a lock, a port or the end of a pipe after the worker has let go of it.
                for descriptor in open_descriptors().keys() - {writing}:
                    close(descriptor)
                send_blobs(writing, number, *hash_blobs())
            finally:
                _exit(0)

    def _guarded(self, fork: Callable[[SharedState], bool]) -> bool:
        try:
            self._threads.check(self._circumstances.before_fork())
            with _Undisturbed():
                own = {*self._channel.descriptors, *self._circumstances.own_descriptors()}
                return fork(SharedState(own, self._inherited, self._circumstances.tracked_files()))
        except (OSError, ImportError) as error:
            raise UnsafeForkError(f"the system refused it ({error})") from None
        finally:
            self._circumstances.after_fork()

    def _fork(self) -> int:
        """What a native library prints on hearing of a fork is no part of a step's output."""
        errors, null = dup(2), open_descriptor("/dev/null", O_WRONLY)
        dup2(null, 2)
        pid: int = self._libc.fork()
        dup2(errors, 2)
        close(errors)
        close(null)
        return pid

    def _fork_detached(
        self, message: dict[str, Any], new_pipe: Callable[[], tuple[int, int]], keeps: int
    ) -> int | None:
        """Gives None here, and in the fork one end of a pipe whose other end the supervisor gets with `message`.

        The fork is an orphan, since a step's `os.wait()` must not wait for it.
        """
        hearing, telling = pipe()
        if child := self._fork():
            close(telling)
            is_known = read(hearing, 1)
            close(hearing)
            _wait(child)
            if not is_known:
                raise UnsafeForkError(_NO_ROOM)
            return None
        try:
            become_orphan(self._libc)
            self._channel.disconnect()
            ends = new_pipe()
            self._registry.send({**message, "pid": getpid()}, ends[1 - keeps])
            write(telling, b".")
            for descriptor in ends[1 - keeps], hearing, telling:
                close(descriptor)
        except BaseException:
            _exit(1)
        return ends[keeps]

    def _checkpoint(self, number: int, shared: SharedState) -> bool:
        outside = self._circumstances.outside_state()
        # Memory that is free now would be copied page by page when the worker uses it again.
        if trim := getattr(self._libc, "malloc_trim", None):
            trim(0)
        commands = self._fork_detached({"kind": "checkpoint", "number": number}, pipe, keeps=0)
        if commands is None:
            return False
        try:
            self._sleep(commands, shared, outside)
            self._connect({"kind": "resumed"})
            shared.take_locks()
            shared.renew_pipes()
            shared.put_back()
            self._circumstances.in_fork()
        except BaseException:
            _exit(1)
        return True

    def _sleep(self, commands: int, shared: SharedState, outside: object) -> None:
        """Returns only in a new worker. The checkpoint ends when the supervisor closes its pipe, or is gone."""
        workers: list[int] = []
        while command := read(commands, 1):
            if command == REAP:
                self._report_end(workers.pop(0))
            elif changed := shared.changed_file():
                self._registry.send({"kind": "refused", "why": f"the open file {changed} has changed"})
            elif self._circumstances.outside_state() != outside:
                self._registry.send({"kind": "refused", "why": "temporary files have changed"})
            elif (worker := self._fork()) > 0:
                workers.append(worker)
            elif worker < 0:
                self._registry.send({"kind": "refused", "why": _NO_ROOM})
            else:
                close(commands)
                return
        _exit(0)

    def _stand_in(self, shared: SharedState) -> bool:
        outside = self._circumstances.outside_state()
        child = self._fork()
        if child < 0:
            raise UnsafeForkError(_NO_ROOM)
        if child:
            self._report_end(child)
            shared.put_back()
            if changed := shared.changed_file():
                self.broken = f"a peek changed the open file {changed}"
            elif self._circumstances.outside_state() != outside:
                self.broken = "a peek changed temporary files"
            return False
        try:
            self._channel.disconnect()
            self._connect({"kind": "stand-in"})
            self._channel.is_disposable = True
            shared.renew_pipes()
            self._circumstances.in_fork()
        except BaseException:
            _exit(1)
        return True

    def _connect(self, message: dict[str, Any]) -> None:
        """Returns once the supervisor has made this process the worker."""
        requests, replies = wide_pipe(), wide_pipe()
        self._registry.send({**message, "pid": getpid()}, requests[1], replies[0])
        self._channel.connect(requests[0], replies[1])
        for descriptor in *requests, *replies:
            close(descriptor)
        self._channel.wait_for_turn()

    def _report_end(self, child: int) -> None:
        self._registry.send({"kind": "ended", "pid": child, "status": _wait(child)})


def _wait(child: int) -> int:
    """The child's wait status. A step's handler of SIGCHLD does not hear of it."""
    if child < 0:
        return 1
    try:
        return waitpid(child, 0)[1]
    except ChildProcessError:
        return 0  # A step has chosen to ignore SIGCHLD.
    finally:
        sigtimedwait([SIGCHLD], 0)
