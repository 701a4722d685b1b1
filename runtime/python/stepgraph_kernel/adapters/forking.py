"""Has the libraries stop their threads before a fork, and start them again after it."""

from __future__ import annotations

from ..packages import packages
from ..process.unsafe import UnsafeForkError
from .openmp import OpenMP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def has_pending_displays() -> bool:
    """Whether the end of the step would show something that its later statements may still add to."""
    return any(adapter.has_pending_displays() for adapter, _ in packages.loaded() if adapter.has_pending_displays)


class Pools:
    def __init__(self) -> None:
        self._openmp = OpenMP()
        self._restarts: list[Callable[[], object]] = []

    def stop(self, values: Callable[[], list[Any]]) -> tuple[str, ...]:
        """Gives the native libraries whose idle threads a copy can do without. `values` gives the variables' values."""
        dispensable: list[str] = []
        for adapter, module in packages.loaded():
            try:
                obstacle = adapter.prepare_fork and adapter.prepare_fork(module)
                for restart in adapter.pause_threads(module, values()) if adapter.pause_threads else ():
                    self._restarts.append(restart)
            except Exception as error:
                obstacle = f"the threads of {adapter.package} could not be stopped ({type(error).__name__}: {error})"
            if obstacle:
                raise UnsafeForkError(obstacle)
            dispensable += adapter.survives_fork
        self._openmp.pause()
        return tuple(dispensable)

    def restart(self) -> None:
        self._openmp.resume()
        while self._restarts:
            self._restarts.pop()()
