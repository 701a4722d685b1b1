"""OpenMP, which many packages bring their own copy of. A fork hangs at its first parallel loop unless it was paused."""

from __future__ import annotations

import sys

from ..process.proc_self import mappings
from ..support import stdlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NAMES = ("libgomp", "libomp", "libiomp")
_HARD_PAUSE = 2


class OpenMP:
    def __init__(self) -> None:
        self._libraries: dict[str, Any] = {}
        self._module_count = 0
        self._thread_counts: list[tuple[Any, int]] = []

    def pause(self) -> None:
        """Ends the threads, which the next parallel loop starts again. An old runtime keeps them."""
        if self._module_count != len(sys.modules):
            self._module_count = len(sys.modules)
            for path in {one.path for one in mappings(b"omp") if one.file_name.startswith(_NAMES)}:
                self._libraries.setdefault(path, stdlib("ctypes").CDLL(path))
        for library in self._libraries.values():
            if hasattr(library, "omp_pause_resource_all"):
                self._thread_counts.append((library, library.omp_get_max_threads()))
                library.omp_pause_resource_all(_HARD_PAUSE)

    def resume(self) -> None:
        """A pause forgets how many threads a step has asked for."""
        while self._thread_counts:
            library, count = self._thread_counts.pop()
            library.omp_set_num_threads(count)
