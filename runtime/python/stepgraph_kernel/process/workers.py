"""Which process serves the host: the first worker, one resumed from a checkpoint, or a stand-in for either."""

from __future__ import annotations

import os
from _signal import SIGKILL

from . import processes
from .channel import FIRST_PRIVATE_FD
from .pool import Pool
from .registry import REAP, RESUME, Registry
from .savers import Saver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    from .pool import Checkpoint

    class Relay(Protocol):
        def switch_to(self, worker: Worker | None) -> None: ...

        def refuse_resume(self, why: str) -> None: ...

        def worker_ended(self, status: int) -> None: ...


class Worker:
    def __init__(self, pid: int, requests: int, replies: int, parent: Checkpoint | None = None) -> None:
        self.pid, self.requests, self.replies = pid, requests, replies
        #: Until it has been asked for the worker's exit status.
        self._parent = parent
        os.set_blocking(requests, False)
        os.set_blocking(replies, False)

    def ask_for_status(self) -> None:
        if self._parent:
            self._parent.command(REAP)
            self._parent = None

    def close(self) -> None:
        os.close(self.requests)
        os.close(self.replies)
        self.ask_for_status()

    def has_files_open(self) -> bool:
        try:
            return any(2 < int(number) < FIRST_PRIVATE_FD for number in os.listdir(f"/proc/{self.pid}/fd"))
        except OSError:
            return True


class Workers:
    def __init__(self, first: Worker, registry: Registry, relay: Relay) -> None:
        self.registry = registry
        self.pool = Pool()
        self.savers: list[Saver] = []
        self._relay = relay
        #: The last one serves. A stand-in lies above the worker that waits for it.
        self._stack = [first]
        self._resuming: Checkpoint | None = None

    @property
    def current(self) -> Worker | None:
        return self._stack[-1] if self._stack else None

    @property
    def has_stand_in(self) -> bool:
        return len(self._stack) > 1

    @property
    def pids(self) -> set[int]:
        """Of the kernel's own processes, as against those that steps have started."""
        return self.pool.pids | {one.pid for one in self._stack} | {saver.pid for saver in self.savers}

    @property
    def has_forks(self) -> bool:
        """Whether anything is of use beyond the worker's death."""
        return bool(self.pool.checkpoints or self.savers)

    def obey(self, order: dict[str, Any]) -> None:
        """An order of the host's."""
        if "drop" in order:
            self.pool.drop(order["drop"])
        elif "resume" in order:
            self._resuming = self.pool.checkpoints.get(order["resume"])
            if not self._resuming or not self._resuming.command(RESUME):
                self._refuse("it had been dropped to save memory")
        elif self.current:
            processes.send(self.current.pid, SIGKILL)

    def hear_forks(self) -> None:
        for message, descriptors in self.registry.receive():
            kind = message["kind"]
            if kind == "checkpoint":
                self.pool.add(message["number"], message["pid"], *descriptors)
            elif kind == "saver":
                self.savers.append(Saver(message["number"], message["pid"], *descriptors))
            elif kind == "refused":
                self._refuse(message["why"])
            elif kind == "ended":
                self.note_ended(message["pid"], message["status"])
            else:
                worker = Worker(message["pid"], descriptors[0], descriptors[1], self._resuming)
                if self._resuming:
                    self._end_workers(self._resuming, worker)
                self._stack.append(worker)
                self._relay.switch_to(worker)
                os.write(worker.requests, b"\0")

    def note_ended(self, pid: int, status: int) -> None:
        self.pool.note_ended(pid)
        if self._resuming and self._resuming.pid == pid:
            self._refuse("it had been killed")
        if self.has_stand_in and pid == self._stack[0].pid:
            self.leave()
        if self.current and pid == self.current.pid:
            self._relay.worker_ended(status)

    def leave(self) -> None:
        """The current process has ended, or as a stand-in has replied."""
        worker = self._stack.pop()
        self._relay.switch_to(self.current)
        worker.close()

    def _refuse(self, why: str) -> None:
        self._resuming = None
        self._relay.refuse_resume(why)

    def _end_workers(self, resumed: Checkpoint, successor: Worker) -> None:
        """With what steps have started since the checkpoint."""
        self._resuming = None
        old = [worker.pid for worker in self._stack]
        # Freeing a large process's memory takes long, and matters only if it holds a lock or a port until then.
        doomed = {worker.pid for worker in self._stack if worker.has_files_open()}
        doomed.update(processes.started_since(resumed.taken, {*self.pids, successor.pid}))
        for pid in old:
            processes.send(pid, SIGKILL)
        processes.kill_all(lambda: [pid for pid in doomed if processes.is_alive(pid)])
        while self._stack:
            self.leave()
