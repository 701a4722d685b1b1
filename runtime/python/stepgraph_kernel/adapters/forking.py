"""Has the libraries stop their threads before a fork, and start them again after it."""

from __future__ import annotations

from .openmp import OpenMP


class Pools:
    def __init__(self) -> None:
        self._openmp = OpenMP()

    def stop(self) -> tuple[str, ...]:
        """Gives the native libraries whose idle threads a copy can do without."""
        self._openmp.pause()
        return ("libopenblas", "libscipy_openblas", "libarrow")

    def restart(self) -> None:
        self._openmp.resume()
