"""pyplot's open figures, as the location `state:figures`: a list of numbers and figures, the current one last."""

from __future__ import annotations

import sys

from ..support import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FIGURES = "state:figures"


def _registry() -> Any:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    return getattr(helpers, "Gcf", None)


def open_figures() -> list[tuple[int, Any]]:
    registry = _registry()
    return [(number, manager.canvas.figure) for number, manager in registry.figs.items()] if registry else []


class Figures:
    def get(self, location: str) -> Any:
        return open_figures() or ABSENT

    def put(self, location: str, figures: list[tuple[int, Any]]) -> None:
        pyplot = __import__("matplotlib.pyplot").pyplot
        self.clear(location)
        for number, figure in figures:
            manager = figure.canvas.manager or pyplot._get_backend_mod().new_figure_manager_given_figure(number, figure)
            _registry()._set_new_active_manager(manager)

    def clear(self, location: str) -> None:
        if _registry():
            _registry().figs.clear()
