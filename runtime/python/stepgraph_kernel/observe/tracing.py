"""The kernel's side of the tracer in observe/tracer.py."""

from __future__ import annotations

import _frozen_importlib_external
import builtins
from importlib.machinery import SourceFileLoader
from io import FileIO
from os import F_OK, O_CLOEXEC, O_RDONLY, access, stat
from os import open as open_descriptor

from ..process.frames import from_json
from .linux import UNSEEN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

_control: str | None = None


def connect(control: str | None) -> None:
    global _control
    _control = control
    if control is None:
        return

    def path_stat(path: str) -> Any:
        return stat(path, dir_fd=UNSEEN if path.startswith("/") and _is_library(path) else None)

    def get_data(loader: Any, path: Any) -> bytes:
        if type(path) is not str or not (path.startswith("/") and path.endswith(".pyc") and _is_library(path)):
            return read_data(loader, path)
        with FileIO(open_descriptor(path, O_RDONLY | O_CLOEXEC, dir_fd=UNSEEN)) as file:
            return file.readall()

    # Most of an import's system calls are these, and none of them would count.
    read_data = SourceFileLoader.get_data
    SourceFileLoader.get_data = get_data  # type: ignore[method-assign,assignment]
    _frozen_importlib_external._path_stat = path_stat  # type: ignore[attr-defined]


def _is_library(path: str) -> bool:
    return "-packages" in path or "/lib/python" in path


def is_on() -> bool:
    return _control is not None


def unseen() -> int | None:
    """The `dir_fd` with which a call on an absolute path does not wait for the tracer."""
    return None if _control is None else UNSEEN


def order(name: str, path: str = "") -> bool:
    return _control is not None and access(f"{_control}/{name}{path}", F_OK)


def hide_process() -> None:
    """Nothing that this fork of the kernel does from now on is a step's doing."""
    order("hide")


def end() -> dict[str, Any] | None:
    """The tracer's report on the step, if it saw anything."""
    if _control is None or not order("end"):
        return None
    with FileIO(_control) as file:
        report: dict[str, Any] = from_json(file.readall().decode())
    return report
