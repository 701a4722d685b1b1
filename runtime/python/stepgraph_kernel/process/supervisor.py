"""The parent of a CPython kernel. It runs no step, so it can always hear the host.

It relays frames, turns what the worker and its children write into notices, delivers interrupts, says how the
worker died, keeps its checkpoints, and ends every process below it when the host goes away.
"""

from __future__ import annotations

import _signal
import codecs
import os
import select
import time
from mmap import mmap

from . import frames, memory, processes
from .frames import HEADER
from .pipes import FrameCutter, read_available, write_all
from .registry import Registry
from .workers import Worker, Workers

CHUNK_BYTES = 1 << 20
END = memoryview(b"")
# After this many notices in one step, output is gathered between reads, so that a loop of prints is not slowed.
EAGER_NOTICES = 200
GATHER_SECONDS = 0.005


class Supervisor:
    def __init__(
        self, first: Worker, registry: Registry, stdout: int, stderr: int, memory_mb: float | None, trace: int
    ) -> None:
        #: Carries the tracer's calls and the host's answers.
        self.trace, self.from_tracer = trace, b""
        self.workers = Workers(first, registry, self)
        self.worker: Worker | None = first
        #: Cleared once the worker's pipe has closed.
        self.hears_worker = True
        self.order = b""
        #: Cleared when the worker changes, since an answer may be on its way to the one before.
        self.has_called = False
        decoder = codecs.getincrementaldecoder("utf-8")
        self.outputs = {stdout: ("stdout", decoder("surrogateescape")), stderr: ("stderr", decoder("replace"))}
        self.from_host, self.from_worker = FrameCutter(), FrameCutter()
        self.frame_buffer, self.output_buffer = mmap(-1, CHUNK_BYTES), mmap(-1, CHUNK_BYTES)
        self.to_worker: list[memoryview] = []
        self.to_host: list[bytes | memoryview] = []
        # Output that came while a frame of the worker's was partly relayed.
        self.held: list[bytes | memoryview] = []
        # Output that came between steps, for the next one. None unless the last step left something that may print.
        self.carried: list[bytes | memoryview] | None = None
        self.running = False
        self.interrupted = False
        self.step_start = (0, 0)
        self.memory = memory.MemoryWatch(memory_mb) if memory_mb else None
        self.out_of_memory = False
        self.notices = 0
        self.next_output = 0.0
        for fd in stdout, stderr:
            os.set_blocking(fd, False)

    def run(self) -> None:
        wakeup, wake = os.pipe()
        os.set_blocking(wake, False)
        _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        _signal.signal(_signal.SIGCHLD, lambda number, frame: None)
        for number in _signal.SIGTERM, _signal.SIGHUP:
            _signal.signal(number, lambda number, frame: self.end())
        os.write(wake, b"\0")
        workers = self.workers
        while self.worker or workers.has_forks:
            worker = self.worker
            sources = [0, wakeup, self.trace, workers.registry.descriptor, *(saver.pipe for saver in workers.savers)]
            sources += [worker.replies] if worker and self.hears_worker else []
            pause = self.next_output - time.monotonic()
            is_watching = self.memory or (self.running and workers.pool.checkpoints)
            readable, _, _ = select.select(
                sources if pause > 0 else [*sources, *self.outputs],
                [worker.requests] if worker and self.to_worker else [],
                [],
                pause if pause > 0 else (memory.CHECK_SECONDS if is_watching else None),
            )
            if worker and worker.replies in readable:
                self.hear_worker()
            self.hear_savers(readable)
            if workers.registry.descriptor in readable:
                workers.hear_forks()
            if 0 in readable and not self.hear_host():
                return
            self.feed_worker()
            if not self.outputs.keys().isdisjoint(readable):
                self.drain_output()
            if self.trace in readable:
                self.hear_tracer()
            if wakeup in readable:
                os.read(wakeup, 4096)
                for pid, status in processes.reap().items():
                    workers.note_ended(pid, status)
            if self.memory and time.monotonic() >= self.memory.next_check:
                self.check_memory()
            self.flush()
            self.check_checkpoints()

    def end(self) -> None:
        """The worker's death is reported, and then the supervisor ends."""
        for pid in self.workers.pids:
            processes.send(pid, _signal.SIGKILL)

    def check_memory(self) -> None:
        """Checkpoints count toward the limit, and go before the worker does."""
        pool, is_first_look = self.workers.pool, True
        while self.memory and self.worker and self.memory.exceeded(self.worker.pid, thoroughly=not is_first_look):
            is_first_look = False
            if not pool.checkpoints:
                self.out_of_memory = True
                processes.send(self.worker.pid, _signal.SIGKILL)
                return
            pool.evict_largest()

    def check_checkpoints(self) -> None:
        pool = self.workers.pool
        if pool.checkpoints and self.worker and self.running and time.monotonic() >= pool.next_check:
            pool.keep_to_budget(self.worker.pid)
        if pool.lost:
            self.tell_host(frames.LOST, pool.lost)
            pool.lost = []
            self.flush()

    def switch_to(self, worker: Worker | None) -> None:
        self.drain_output()
        self.worker, self.hears_worker, self.from_worker = worker, True, FrameCutter()
        self.running = self.out_of_memory = self.has_called = False
        self.to_worker.clear()

    def refuse_resume(self, why: str) -> None:
        self.tell_host(frames.REPLY, {"kind": "refused", "why": why})

    def tell_host(self, kind: int, body: object) -> None:
        self.held += frames.encode(kind, frames.to_json(body))
        if not self.from_worker.remaining:
            self.release_output()

    def step_processes(self) -> list[int]:
        self.workers.hear_forks()
        return processes.started_since(self.step_start, self.workers.pids)

    def hear_host(self) -> bool:
        chunk = os.read(0, CHUNK_BYTES if self.from_host.remaining else 1 << 16)
        for first, piece in self.from_host.cut(chunk):
            if self.from_host.kind == frames.TRACE_ANSWER:
                os.write(self.trace, piece)
            elif self.from_host.kind == frames.ORDER:
                self.order += piece
                if not self.from_host.remaining:
                    order, self.order = self.order[HEADER.size + 8 :], b""
                    self.workers.obey(frames.from_json(order.decode()))
            elif self.from_host.kind != frames.INTERRUPT:
                if self.from_host.kind != frames.ANSWER or self.has_called:
                    self.to_worker.append(piece)
            elif first and self.running and self.worker:
                self.interrupted = True
                for pid in self.worker.pid, *self.step_processes():
                    processes.send(pid, _signal.SIGINT)
        return bool(chunk)

    def hear_tracer(self) -> None:
        """It sends one frame, and then waits for the answer."""
        call = self.from_tracer = self.from_tracer + os.read(self.trace, CHUNK_BYTES)
        if len(call) >= HEADER.size and len(call) == HEADER.size + HEADER.unpack_from(call)[2]:
            self.held.append(call)
            self.from_tracer = b""
            if not self.from_worker.remaining:
                self.release_output()

    def hear_savers(self, readable: list[int]) -> None:
        for saver in [one for one in self.workers.savers if one.pipe in readable]:
            self.held += saver.read()
            if saver.has_ended:
                self.workers.savers.remove(saver)
            if not self.from_worker.remaining:
                self.release_output()

    def feed_worker(self) -> None:
        try:
            while self.to_worker and self.worker:
                self.to_worker[0] = self.to_worker[0][os.write(self.worker.requests, self.to_worker[0]) :]
                if not self.to_worker[0]:
                    del self.to_worker[0]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.to_worker.clear()

    def hear_worker(self) -> memoryview | None:
        worker = self.worker
        chunk = read_available(worker.replies, self.frame_buffer) if worker else None
        if worker and chunk == END:
            self.hears_worker = False
            worker.ask_for_status()
        for first, piece in self.from_worker.cut(chunk or b""):
            if first:
                self.begin_frame(self.from_worker.kind)
            self.to_host.append(piece)
            if self.from_worker.kind == frames.FINISHED and not self.from_worker.remaining:
                self.carried = self.carried if b"background" in bytes(piece) else None
            if not self.from_worker.remaining:
                self.release_output()
        if self.workers.has_stand_in and self.from_worker.kind == frames.REPLY and not self.from_worker.remaining:
            self.workers.leave()
        return chunk

    def begin_frame(self, kind: int) -> None:
        """What was written before a frame goes to the host before it."""
        self.has_called |= kind == frames.CALL
        if kind == frames.STARTED:
            self.step_start, self.interrupted = processes.moment(), False
        elif kind == frames.FINISHED:
            self.check_memory()
            if self.interrupted:
                # They could otherwise write to the workspace after the step has been undone.
                processes.kill_all(self.step_processes)
        self.drain_output(final=kind == frames.FINISHED)
        self.release_output()
        if kind in frames.NOTICES:
            self.to_worker.append(memoryview(b"\0"))
            self.feed_worker()
        if kind in (frames.STARTED, frames.FINISHED, frames.REPLY):
            self.running = kind == frames.STARTED
            self.notices = 0
        if kind == frames.STARTED:
            self.held += self.carried or []
        if kind in (frames.STARTED, frames.FINISHED):
            self.carried = None if self.running else []

    def drain_output(self, final: bool = False) -> None:
        for fd, (stream, decoder) in list(self.outputs.items()):
            chunk = read_available(fd, self.output_buffer)
            if chunk == END:
                del self.outputs[fd]
            kept = self.held if self.running else self.carried
            if kept is not None and (text := decoder.decode(chunk or b"", final)):
                notice = {"kind": "output", "stream": stream, "text": text}
                kept += frames.encode(frames.NOTICE, frames.to_json(notice))
                self.notices += 1
        if self.notices > EAGER_NOTICES:
            self.next_output = time.monotonic() + GATHER_SECONDS
        if not self.from_worker.remaining:
            self.release_output()

    def release_output(self) -> None:
        self.to_host += self.held
        self.held.clear()

    def flush(self) -> None:
        if self.to_host:
            is_large = sum(map(len, self.to_host)) >= CHUNK_BYTES
            for buffer in self.to_host if is_large else [b"".join(self.to_host)]:
                write_all(buffer)
            self.to_host.clear()

    def worker_ended(self, status: int) -> None:
        workers, worker = self.workers, self.worker
        self.flush()
        if workers.has_stand_in:
            if self.running:
                processes.kill_all(self.step_processes)
        elif workers.has_forks:
            processes.kill_all(lambda: processes.started_since((0, 0), workers.pids))
        else:
            processes.kill_descendants()
        while self.worker is worker and self.hear_worker():
            self.flush()
        if self.worker is not worker:
            return  # A stand-in ends after its reply.
        if self.from_worker.remaining:
            processes.kill_descendants()
            # The host could not tell a report from the rest of the frame, so the exit status must say it.
            self.flush()
            os._exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
        self.drain_output(final=True)
        death = {**describe_death(status), "outOfMemory": self.out_of_memory}
        workers.leave()
        if self.worker or workers.has_forks:
            death["survivor"] = "worker" if self.worker else "checkpoints"
        self.tell_host(frames.DIED, death)
        self.flush()


def describe_death(status: int) -> dict[str, object]:
    if not os.WIFSIGNALED(status):
        return {"status": os.WEXITSTATUS(status)}
    import signal

    names = {number.value: number.name for number in signal.Signals}
    return {"signal": names.get(os.WTERMSIG(status), f"signal {os.WTERMSIG(status)}")}
