"""Has the libraries stop their threads before a fork, and start them again after it."""

from __future__ import annotations

import sys

from .openmp import OpenMP


def has_pending_displays() -> bool:
    """Whether the end of the step would show something that its later statements may still add to."""
    figures = getattr(sys.modules.get("matplotlib._pylab_helpers"), "Gcf", None)
    return bool(figures and figures.figs)


class Pools:
    def __init__(self) -> None:
        self._openmp = OpenMP()

    def stop(self) -> tuple[str, ...]:
        """Gives the native libraries whose idle threads a copy can do without."""
        self._openmp.pause()
        return ("libopenblas", "libscipy_openblas", "libarrow")

    def restart(self) -> None:
        self._openmp.resume()
