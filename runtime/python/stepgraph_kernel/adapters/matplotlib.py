"""matplotlib: its settings, and the figures that pyplot has open."""

from __future__ import annotations

import itertools
import sys

from ..packages import BuiltinAdapter
from ..state.settings import Attributes, Setting
from ..support import ABSENT
from ..values.instances import new_instance
from ..values.walk import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..state.settings import Values
    from ..values.walk import Walk


def _registry() -> Any:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    return getattr(helpers, "Gcf", None)


def open_figures() -> list[tuple[int, Any]]:
    registry = _registry()
    return [(number, manager.canvas.figure) for number, manager in registry.figs.items()] if registry else []


class Figures(Setting):
    """A list of numbers and figures, the current one last."""

    only_for = ("plot", "hist", "draw", "Display", "dendrogram", "scatter_matrix")

    def __init__(self) -> None:
        super().__init__("matplotlib", lambda module: {}, lambda module, values: None)

    def get(self, location: str) -> Any:
        return open_figures() or ABSENT

    def put(self, location: str, value: Any) -> None:
        pyplot = __import__("matplotlib.pyplot").pyplot
        self.clear(location)
        for number, figure in value:
            manager = figure.canvas.manager or pyplot._get_backend_mod().new_figure_manager_given_figure(number, figure)
            _registry()._set_new_active_manager(manager)

    def clear(self, location: str) -> None:
        if _registry():
            _registry().figs.clear()


def _read_parameters(matplotlib: Any) -> Values:
    items = dict.items(matplotlib.rcParams)
    # The lists are copied, since they may be changed in place.
    return {key: value[:] if type(value) is list else value for key, value in items if not key.startswith("backend")}


def _read_backend(matplotlib: Any) -> Values:
    backend = dict.get(matplotlib.rcParams, "backend")
    return {"backend": backend.lower() if isinstance(backend, str) and "://" not in backend else backend}


def _reduce_figure(walk: Walk, figure: Any) -> Any:
    walk.facts.unstable = True
    state = figure.__getstate__()
    # Whether pyplot has it open is the state of `state:figures`.
    state.pop("_restore_to_pylab", None)
    return new_instance, (type(figure), object), state


def _reduce_callbacks(walk: Walk, registry: Any) -> Any:
    state = registry.__getstate__()
    # Asking for the state has drawn a number, and has dropped callbacks such as the one that updates a colour bar.
    registry._cid_gen = itertools.count(state["_cid_gen"])
    for signal, callbacks in registry.callbacks.items():
        if not str(signal).endswith("_event"):
            state["callbacks"][signal] = {key: function for key, weak in callbacks.items() if (function := weak())}
    return new_instance, (type(registry), object), state


adapter = BuiltinAdapter(
    "matplotlib",
    includes=["mpl_toolkits", "pylab", "cycler", "kiwisolver", "contourpy"],
    settings={
        "matplotlib": Setting("matplotlib", _read_parameters, lambda m, values: dict.update(m.rcParams, values)),
        "matplotlib.backend": Setting("matplotlib", _read_backend, lambda m, values: m.use(values["backend"])),
        "matplotlib.colors": Attributes("matplotlib.colors", "_colors_full_map"),
        "figures": Figures(),
    },
    setters=["matplotlib.backend_bases.register_backend"],
    caches=[
        "rcParams",
        "rcParamsOrig",
        "figs",
        "_backend_mod",
        "backend",
        "_REPL_DISPLAYHOOK",
        "_default_backends",
        "Grouper",
        "matplotlib.path",
        "matplotlib.mathtext",
        "matplotlib._mathtext",
        "matplotlib.dviread",
    ],
    # These leave out only what is made again on demand, such as renderers and weak links to parents.
    pickled=["Artist", "TransformNode", "Grouper", "GridSpecBase"],
).knowing(
    plans={
        "Figure": Plan(_reduce_figure, inherited=True),
        "CallbackRegistry": Plan(_reduce_callbacks, inherited=True),
    },
    has_pending_displays=lambda: bool(open_figures()),
    entry_point="matplotlib.RcParams.__getitem__",
)
