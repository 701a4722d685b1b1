"""Tells what a library does for itself from what it does for the step."""

from __future__ import annotations

import builtins
import sys
from os import sep
from os.path import join, realpath

from ..support import is_kernel_module, top_level
from ..values.library import is_library_path, library_module
from .footprint import INTERPRETER_LIBRARIES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

# Functions defined below look builtins up in this copy, which no step patches.
globals()["__builtins__"] = dict(vars(builtins))

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/usr/share/zoneinfo/", "/usr/share/fonts/", "/etc/ssl/", "/usr/lib/")
#: Where the conventions of Linux and macOS have programs keep their caches and settings.
_CACHE_FOLDERS = ("/.cache/", "/.config/", "/Library/Caches/")
#: These modules of the standard library run programs and look up hosts only to describe the machine.
_DESCRIBE_MACHINE = ("platform", "ctypes.util", "uuid", "sysconfig")


def _frames() -> list[Any]:
    """Those on the stack between here and the nearest code of the session."""
    frames = []
    frame: Any = sys._getframe(1)
    while frame and library_module(frame.f_globals.get("__name__")):
        frames.append(frame)
        frame = frame.f_back
    return frames


def callers() -> list[str]:
    return [frame.f_globals["__name__"] for frame in _frames()]


def calling_packages() -> set[str]:
    """Those of the callers that are not in the standard library."""
    packages = {top_level(name) for name in callers() if not is_kernel_module(name)}
    return packages - sys.stdlib_module_names


def starting_packages() -> set[str]:
    """The same for a process. There are none if the session has called the kernel's own shell, as `!command` does."""
    outermost = _frames()[-1].f_locals.get("self")
    return set() if type(outermost).__module__.startswith("stepgraph_kernel.ipython") else calling_packages()


def is_describing_machine() -> bool:
    return any(name in _DESCRIBE_MACHINE for name in callers())


def is_system_path(path: str) -> bool:
    return is_library_path(path) or path.startswith(_SYSTEM + INTERPRETER_LIBRARIES) or "/__pycache__" in path


class LibraryFolders:
    """The places outside the workspace where libraries keep files of their own."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._home = join(realpath(environment.get("HOME", sep)), "")
        named = [value for name, value in environment.items() if "CACHE" in name or "CONFIGDIR" in name]
        self._folders = {join(realpath(value), "") for value in named if value.startswith(sep) and value != sep}

    def add(self, path: str) -> None:
        """A library has made this temporary file or folder."""
        self._folders.add(join(path, ""))

    def __contains__(self, path: str) -> bool:
        path = join(path, "")
        if any(name in path for name in _CACHE_FOLDERS) or path.startswith(tuple(self._folders)):
            return True
        # A hidden folder in the home folder, named after a library.
        name = path.removeprefix(f"{self._home}.").partition(sep)[0]
        return name not in sys.stdlib_module_names and library_module(name) is not None
