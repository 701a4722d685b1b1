"""Splits a new CPython kernel into its supervisor and its first worker."""

from __future__ import annotations

import _signal
import gc
import os
import sys

from ..observe import tracer, tracing
from . import frames, memory, processes
from .channel import private_copy
from .pipes import write_all
from .registry import Registry, open_ends, wide_pipe
from .serving import create_server
from .worker import SupervisedChannel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def _serve(channel: SupervisedChannel, bytecode: bytes) -> NoReturn:
    channel.serve(create_server, bytecode)


# CPython keeps frames in blocks of 16 KiB, and maps and unmaps one at each call that crosses the end of the last. The
# kernel's frames would move that spot into the steps' code. A frame this large gets a block with as much room again.
_serve.__code__ = _serve.__code__.replace(co_stacksize=1 << 16)


def start(workspace: str, memory_mb: float | None, bytecode: bytes, trace_files: bool) -> NoReturn:
    try:
        os.chdir(workspace)
    except OSError as error:
        sys.exit(f"The workspace cannot be entered: {error}")
    sys.stdout.flush()
    write_all(frames.GREETING)
    requests, replies, stdout, stderr = pipes = [wide_pipe() for _ in range(4)]
    forks_end, own_end = open_ends()
    handover = tracer.prepare() if trace_files else None
    pid = os.fork()
    if pid == 0:
        null = os.open(os.devnull, os.O_RDONLY)
        for target, fd in enumerate((null, stdout[1], stderr[1])):
            os.dup2(fd, target)
        reading, writing, registry = map(private_copy, (requests[0], replies[1], forks_end))
        for fd in null, forks_end, own_end, *(end for pipe in pipes for end in pipe):
            os.close(fd)
        tracing.connect(handover.enter() if handover else None)
        memory.restrict(memory_mb)
        _serve(SupervisedChannel(reading, writing, registry), bytecode)
    try:
        for fd in requests[0], replies[1], stdout[1], stderr[1], forks_end:
            os.close(fd)
        _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
        os.chdir("/")
        gc.enable()
        processes.adopt_orphans()
        trace = handover.serve_here() if handover else os.pipe()[0]
        # Only now, so that the worker starts up meanwhile.
        from .supervisor import Supervisor
        from .workers import Worker

        Supervisor(
            Worker(pid, requests[1], replies[0]), Registry(own_end), stdout[0], stderr[0], memory_mb, trace
        ).run()
    except (BrokenPipeError, ConnectionResetError):
        pass
    finally:
        processes.kill_descendants()
    os._exit(0)
