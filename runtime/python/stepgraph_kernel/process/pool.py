"""The supervisor's list of checkpoints, and their memory budget. The host decides which to take and to resume."""

from __future__ import annotations

import os
import time
from _signal import SIGKILL

from . import processes
from .memory import MB, reported_bytes

#: Checkpoints may hold this share of the worker's peak memory, or else this much, in pages that it no longer uses.
BUDGET_SHARE = 0.4
LEAST_BUDGET = 128 * MB
#: The latest two, which the next edit is most likely to need, may hold this much even so.
LATEST_BUDGET = 320 * MB
#: With less free memory than this on the machine, there is only the least budget.
SCARCE_BYTES = 1024 * MB
CHECK_SECONDS = 0.1
#: Counting shared pages is slow for a large process, and takes no more than this share of the time.
CHECK_SHARE = 0.02


class Checkpoint:
    def __init__(self, pid: int, commands: int) -> None:
        self.pid = pid
        self.commands = commands
        self.taken = processes.moment()

    def close(self) -> None:
        os.close(self.commands)
        self.commands = -1

    def command(self, command: bytes) -> bool:
        try:
            os.write(self.commands, command)
        except OSError:
            return False
        return True


class Pool:
    def __init__(self) -> None:
        self.checkpoints: dict[int, Checkpoint] = {}
        #: Those that have gone without the host asking for it, until it is told.
        self.lost: list[int] = []
        self.next_check = 0.0
        self._peak = 0

    @property
    def pids(self) -> set[int]:
        return {checkpoint.pid for checkpoint in self.checkpoints.values()}

    def add(self, number: int, pid: int, commands: int) -> None:
        self.checkpoints[number] = Checkpoint(pid, commands)

    def drop(self, number: int) -> None:
        if checkpoint := self.checkpoints.pop(number, None):
            checkpoint.close()
            processes.send(checkpoint.pid, SIGKILL)

    def note_ended(self, pid: int) -> None:
        for number in [number for number, checkpoint in self.checkpoints.items() if checkpoint.pid == pid]:
            self.checkpoints.pop(number).close()
            self.lost.append(number)

    def evict_largest(self) -> None:
        """Of the older ones first. Waits until its memory is free."""
        numbers = list(self.checkpoints)
        number = max(numbers[:-2] or numbers, key=lambda one: _share(self.checkpoints[one].pid))
        pid = self.checkpoints[number].pid
        self.drop(number)
        self.lost.append(number)
        processes.kill_all(lambda: [pid] * processes.is_alive(pid))

    def keep_to_budget(self, worker: int) -> None:
        started = time.monotonic()
        self._peak = max(self._peak, reported_bytes(f"{worker}/status", b"VmHWM:"))
        scarce = reported_bytes("meminfo", b"MemAvailable:") < SCARCE_BYTES
        budget = LEAST_BUDGET if scarce else max(LEAST_BUDGET, self._peak * BUDGET_SHARE)
        while len(self.checkpoints) > 2 and self._overhead(worker) > budget:
            self.evict_largest()
        while 0 < len(self.checkpoints) <= 2 and self._overhead(worker) > max(budget, LATEST_BUDGET * (not scarce)):
            self.evict_largest()
        self.next_check = started + max(CHECK_SECONDS, (time.monotonic() - started) / CHECK_SHARE)

    def _overhead(self, worker: int) -> int:
        """The memory that dropping every checkpoint would free."""
        own = reported_bytes(f"{worker}/status", b"RssAnon:")
        return sum(map(_share, [worker, *self.pids])) - own if own else 0


def _share(pid: int) -> int:
    """Its pages, each divided by the number of processes that have it."""
    return reported_bytes(f"{pid}/smaps_rollup", b"Pss_Anon:")
