"""The start of a Pyodide kernel: `prepare` runs before the memory snapshot, and `start` after it."""

from __future__ import annotations

import fcntl
import importlib
import os
import random
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from . import frames, pyodide_loop
from .channel import FIRST_PRIVATE_FD, Channel
from .pyodide_packages import PackageFinder
from .serving import create_server

HOME = "/pyodide-home"


class PyodideChannel(Channel):
    """`host` has the functions of runtime/pyodide/worker.ts."""

    def __init__(self, host: Any) -> None:
        opened = os.open("/dev/stepgraph", os.O_RDWR)
        device = fcntl.fcntl(opened, fcntl.F_DUPFD, FIRST_PRIVATE_FD)
        os.close(opened)
        super().__init__(device, device)
        self._set_running = host.set_running
        install = host.install
        self.packages = PackageFinder(lambda names: self._whole(install, names))

    def ensure_packages(self, import_names: Iterable[str]) -> None:
        self.packages.ensure(import_names)

    def _write(self, kind: int, text: str, parts: Sequence[Any] = ()) -> None:
        if kind in (frames.STARTED, frames.FINISHED):
            self._set_running(kind == frames.STARTED)
        super()._write(kind, text, parts)


def prepare() -> None:
    pyodide_loop.install()
    importlib.import_module("..server", __package__)


def start(host: Any, settings_json: str) -> NoReturn:
    settings = frames.from_json(settings_json)
    library_path = os.environ["LD_LIBRARY_PATH"]
    os.environ.clear()
    os.environ.update({"HOME": HOME, **settings["env"], "LD_LIBRARY_PATH": library_path})
    os.makedirs(HOME, exist_ok=True)
    os.chdir(settings["workspace"])
    sys.path[:0] = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(":") if entry]
    # Every kernel from one snapshot would draw the same numbers.
    random.seed()
    pyodide_loop.wait = host.wait
    channel = PyodideChannel(host)
    sys.meta_path.append(channel.packages)
    channel.serve(create_server)
