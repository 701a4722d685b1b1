"""What a notebook's magics are translated into. Steps see this module as ``__magic__``.

Timings go to stderr, so that a step's stdout is the same on every run.
"""

from __future__ import annotations

import codecs
import os
import sys
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_started: list[tuple[float, float]] = []


class Timing(NamedTuple):
    """What ``%timeit -o`` gives. Times are seconds for one loop."""

    loops: int
    repeat: int
    best: float
    worst: float
    average: float
    timings: list[float]


class Lines(list[str]):
    """What ``lines = !command`` gives."""

    @property
    def s(self) -> str:
        return " ".join(self)

    @property
    def n(self) -> str:
        return "\n".join(self)


def _duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 else f"{seconds:.0f} s"
    return f"{seconds * 1e9:.0f} ns"


def start() -> None:
    _started.append((time.perf_counter(), time.process_time()))


def stop(value: T | None = None) -> T | None:
    """Reports the time since the matching ``start``, and hands the timed expression's value on."""
    wall, cpu = _started.pop()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    sys.stderr.write(f"CPU time: {_duration(cpu)}\nWall time: {_duration(wall)}\n")
    return value


def timeit(code: Callable[[], object], loops: int = 1, repeat: int = 1, keep: bool = False) -> Timing | None:
    """Never picks the number of loops by the clock: code that draws or appends would leave another state each time."""
    timings = []
    for _ in range(repeat):
        began = time.perf_counter()
        for _ in range(loops):
            code()
        timings.append((time.perf_counter() - began) / loops)
    average = sum(timings) / repeat
    sys.stderr.write(f"{_duration(average)} per loop (mean of {repeat} x {loops} loops)\n")
    return Timing(loops, repeat, min(timings), max(timings), average, timings) if keep else None


def result(values: list[T]) -> T | None:
    """The value of a trailing expression that was also bound to ``_``."""
    return values[0] if values else None


def expand(text: str, parts: Callable[[], Iterable[object]] | None = None) -> str:
    """As in IPython, text that names something unknown to Python, such as ``$HOME``, stays as it is."""
    try:
        return text if parts is None else "".join(map(str, parts()))
    except (NameError, AttributeError, LookupError, TypeError, ValueError):
        return text


def _run(command: str, write: Callable[[str], object]) -> None:
    if sys.platform == "emscripten":
        raise OSError(f"Pyodide has no shell to run !{command} in. Run the file with --python.")
    import subprocess

    sys.stdout.flush()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    bash = "/bin/bash" if os.name == "posix" and os.access("/bin/bash", os.X_OK) else None
    with subprocess.Popen(
        command, shell=True, executable=bash, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        assert child.stdout is not None
        try:
            while data := os.read(child.stdout.fileno(), 65536):
                write(decoder.decode(data))
        except BaseException:
            child.kill()
            raise
    write(decoder.decode(b"", final=True))
    # Jupyter goes on after a command that fails, and notebooks count on that.
    if child.returncode:
        sys.stderr.write(f"The command ended with status {child.returncode}.\n")


def shell(command: str) -> None:
    _run(command, sys.stdout.write)


def capture(command: str) -> Lines:
    pieces: list[str] = []
    _run(command, pieces.append)
    return Lines("".join(pieces).splitlines())


def writefile(name: str, mode: str, content: str) -> None:
    with open(os.path.expanduser(name), mode, encoding="utf-8") as file:
        file.write(content)
    sys.stdout.write(f"{'Appending to' if mode == 'a' else 'Writing'} {name}\n")


def pip(arguments: str) -> None:
    """Installs nothing: a reused step would not install again in a new environment, and later steps would fail."""
    sys.stderr.write(f"Skipped %pip {arguments}. Install packages in the environment before the run.\n")
