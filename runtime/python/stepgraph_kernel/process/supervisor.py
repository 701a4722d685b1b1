"""The parent of a CPython kernel. It runs no step, so it can always hear the host.

It relays frames, turns what the worker and its children write into notices, delivers interrupts, says how the
worker died, and ends every process below it when the host goes away.
"""

from __future__ import annotations

import _signal
import codecs
import fcntl
import os
import select
import sys
import time
from mmap import mmap

from ..observe import tracer, tracing
from . import frames, memory, processes
from .channel import FIRST_PRIVATE_FD
from .frames import HEADER
from .worker import SupervisedChannel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import NoReturn

CHUNK_BYTES = 1 << 20
END = memoryview(b"")
# After this many notices in one step, output is gathered between reads, so that a loop of prints is not slowed.
EAGER_NOTICES = 200
GATHER_SECONDS = 0.005


class FrameCutter:
    """Finds the frames in a stream without waiting for the whole of one."""

    def __init__(self) -> None:
        self.kind = -1
        self.remaining = 0
        self._header = b""

    def cut(self, chunk: bytes | memoryview) -> Iterator[tuple[bool, memoryview]]:
        """Yields pieces of frames, each with whether it is the first of its frame."""
        rest = memoryview(self._header + chunk if self._header else chunk)
        while len(rest) >= (1 if self.remaining else HEADER.size):
            first = not self.remaining
            if first:
                self.kind, _, size = HEADER.unpack_from(rest)
                self.remaining = HEADER.size + size
            piece, rest = rest[: self.remaining], rest[self.remaining :]
            self.remaining -= len(piece)
            yield first, piece
        self._header = bytes(rest)


class Supervisor:
    def __init__(
        self, pid: int, requests: int, replies: int, stdout: int, stderr: int, memory_mb: float | None, trace: int
    ) -> None:
        #: Carries the tracer's calls and the host's answers.
        self.trace, self.from_tracer = trace, b""
        self.pid, self.requests, self.replies = pid, requests, replies
        decoder = codecs.getincrementaldecoder("utf-8")
        self.outputs = {stdout: ("stdout", decoder("replace")), stderr: ("stderr", decoder("replace"))}
        self.from_host, self.from_worker = FrameCutter(), FrameCutter()
        self.frame_buffer, self.output_buffer = mmap(-1, CHUNK_BYTES), mmap(-1, CHUNK_BYTES)
        self.to_worker: list[memoryview] = []
        self.to_host: list[bytes | memoryview] = []
        # Output that came while a frame of the worker's was partly relayed.
        self.held: list[bytes | memoryview] = []
        self.running = False
        self.interrupted = False
        self.step_start = (0, 0)
        self.memory = memory.MemoryWatch(pid, memory_mb) if memory_mb else None
        self.out_of_memory = False
        self.notices = 0
        self.next_output = 0.0
        for fd in requests, replies, stdout, stderr:
            os.set_blocking(fd, False)

    def run(self) -> None:
        wakeup, wake = os.pipe()
        os.set_blocking(wake, False)
        _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        _signal.signal(_signal.SIGCHLD, lambda number, frame: None)
        os.write(wake, b"\0")
        sources = [0, self.replies, wakeup, self.trace]
        while True:
            pause = self.next_output - time.monotonic()
            readable, _, _ = select.select(
                sources if pause > 0 else [*sources, *self.outputs],
                [self.requests] if self.to_worker else [],
                [],
                pause if pause > 0 else (memory.CHECK_SECONDS if self.memory else None),
            )
            if 0 in readable and not self.hear_host():
                return
            self.feed_worker()
            if self.replies in readable and self.hear_worker() == END:
                sources.remove(self.replies)
            if not self.outputs.keys().isdisjoint(readable):
                self.drain_output()
            if self.trace in readable:
                self.hear_tracer()
            if wakeup in readable:
                os.read(wakeup, 4096)
                status = processes.reap().get(self.pid)
                if status is not None:
                    return self.report_death(status)
            if self.memory and time.monotonic() >= self.memory.next_check:
                self.check_memory()
            self.flush()

    def check_memory(self) -> None:
        if self.memory and self.memory.exceeded():
            self.out_of_memory = True
            processes.send(self.pid, _signal.SIGKILL)

    def step_processes(self) -> list[int]:
        return processes.started_since(self.step_start, self.pid)

    def hear_host(self) -> bool:
        chunk = os.read(0, CHUNK_BYTES if self.from_host.remaining else 1 << 16)
        for first, piece in self.from_host.cut(chunk):
            if self.from_host.kind == frames.TRACE_ANSWER:
                os.write(self.trace, piece)
            elif self.from_host.kind != frames.INTERRUPT:
                self.to_worker.append(piece)
            elif first and self.running:
                self.interrupted = True
                for pid in self.pid, *self.step_processes():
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

    def feed_worker(self) -> None:
        try:
            while self.to_worker:
                self.to_worker[0] = self.to_worker[0][os.write(self.requests, self.to_worker[0]) :]
                if not self.to_worker[0]:
                    del self.to_worker[0]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.to_worker.clear()

    def hear_worker(self) -> memoryview | None:
        chunk = read_available(self.replies, self.frame_buffer)
        for first, piece in self.from_worker.cut(chunk or b""):
            if first:
                self.begin_frame(self.from_worker.kind)
            self.to_host.append(piece)
            if not self.from_worker.remaining:
                self.release_output()
        return chunk

    def begin_frame(self, kind: int) -> None:
        """What was written before a frame goes to the host before it."""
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

    def drain_output(self, final: bool = False) -> None:
        for fd, (stream, decoder) in list(self.outputs.items()):
            chunk = read_available(fd, self.output_buffer)
            if chunk == END:
                del self.outputs[fd]
            if self.running and (text := decoder.decode(chunk or b"", final)):
                notice = {"kind": "output", "stream": stream, "text": text}
                self.held += frames.encode(frames.NOTICE, frames.to_json(notice))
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
            write_all(self.to_host[0] if len(self.to_host) == 1 else b"".join(self.to_host))
            self.to_host.clear()

    def report_death(self, status: int) -> None:
        self.flush()
        processes.kill_descendants()
        while self.hear_worker():
            self.flush()
        if self.from_worker.remaining:
            # The host could not tell a report from the rest of the frame, so the exit status must say it.
            self.flush()
            os._exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
        self.drain_output(final=True)
        self.to_host += frames.encode(
            frames.DIED, frames.to_json({**describe_death(status), "outOfMemory": self.out_of_memory})
        )
        self.flush()


def describe_death(status: int) -> dict[str, object]:
    if not os.WIFSIGNALED(status):
        return {"status": os.WEXITSTATUS(status)}
    import signal

    names = {number.value: number.name for number in signal.Signals}
    return {"signal": names.get(os.WTERMSIG(status), f"signal {os.WTERMSIG(status)}")}


def read_available(fd: int, buffer: mmap) -> memoryview | None:
    """The view is good until the buffer's next use."""
    try:
        return memoryview(buffer)[: os.readv(fd, [buffer])]
    except BlockingIOError:
        return None


def write_all(data: bytes | memoryview) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(1, rest) :]
        except BlockingIOError:
            select.select([], [1], [])


def wide_pipe() -> tuple[int, int]:
    ends = os.pipe()
    try:  # noqa: SIM105 (importing contextlib would slow every start)
        fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
    except (AttributeError, OSError):
        pass
    return ends


def start(workspace: str, memory_mb: float | None, bytecode: bytes, trace_files: bool) -> NoReturn:
    try:
        os.chdir(workspace)
    except OSError as error:
        sys.exit(f"The workspace cannot be entered: {error}")
    sys.stdout.flush()
    write_all(frames.GREETING)
    requests, replies, stdout, stderr = pipes = [wide_pipe() for _ in range(4)]
    handover = tracer.prepare() if trace_files else None
    pid = os.fork()
    if pid == 0:
        null = os.open(os.devnull, os.O_RDONLY)
        for target, fd in enumerate((null, stdout[1], stderr[1])):
            os.dup2(fd, target)
        reading, writing = (
            fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD) for fd in (requests[0], replies[1])
        )
        for fd in null, *(end for pipe in pipes for end in pipe):
            os.close(fd)
        tracing.connect(handover.enter() if handover else None)
        memory.restrict(memory_mb)
        SupervisedChannel(reading, writing).serve(bytecode)
    try:
        for fd in requests[0], replies[1], stdout[1], stderr[1]:
            os.close(fd)
        _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
        for number in _signal.SIGTERM, _signal.SIGHUP:
            _signal.signal(number, lambda number, frame: processes.send(pid, _signal.SIGKILL))
        os.chdir("/")
        processes.adopt_orphans()
        trace = handover.serve_here() if handover else os.pipe()[0]
        Supervisor(pid, requests[1], replies[0], stdout[0], stderr[0], memory_mb, trace).run()
    except (BrokenPipeError, ConnectionResetError):
        pass
    finally:
        processes.kill_descendants()
    os._exit(0)
