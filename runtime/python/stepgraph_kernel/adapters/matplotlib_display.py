"""Shows matplotlib's figures where IPython's inline backend does not."""

from __future__ import annotations

import sys
import warnings
from io import BytesIO

from ..support import ident
from ..values.saving import load, save
from ..values.scan import scan
from .matplotlib import open_figures

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..observe.libraries import Unnoticed

_FIGURE = "<figure>"
#: The `stale` of a figure that `show` has shown. matplotlib makes that True at any change, and False as it draws.
_SHOWN = None


def is_figure(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ()))


def _has_content(figure: Any) -> bool:
    return bool(figure.axes or figure.lines or figure.texts or figure.images)


class FigureDisplay:
    """A plain script shows figures only by `pyplot.show`. Any other step also shows those that it has changed, and a
    notebook closes them then.
    """

    def __init__(self, kind: str | None, send: Callable[[Any, bytes], None], unnoticed: Unnoticed) -> None:
        """`send` takes a figure and its PNG."""
        self._unnoticed = unnoticed
        self._kind = kind
        self._send = send
        #: Each open figure, and its digest when it was last shown or when the step began.
        self._digests: dict[int, tuple[Any, str]] = {}
        #: The last step ran to its end, so those digests are current.
        self._ended = False

    def install(self, after_import: Callable[[str, Callable[[Any], None]], None]) -> None:
        def show(*args: Any, **options: Any) -> None:
            self._show_open(on_request=True)

        show.__module__, show.__qualname__ = "matplotlib.pyplot", "show"
        after_import("matplotlib.pyplot", lambda pyplot: setattr(pyplot, "show", show))

    def begin(self) -> None:
        if self._kind in ("script", "notebook"):
            return
        known, self._ended = self._digests if self._ended else {}, False
        self._digests = {
            ident(figure): known.get(ident(figure)) or (figure, self._scan(figure).digest)
            for _, figure in open_figures()
        }

    def end(self) -> None:
        if self._kind != "script":
            self._show_open(on_request=False)
            looked_at = {ident(figure) for _, figure in open_figures() if _has_content(figure)}
            self._digests = {key: known for key, known in self._digests.items() if key in looked_at}
            self._ended = True

    def show_trailing(self, figure: Any) -> None:
        """An open one is shown at the end of the step anyway."""
        if all(figure is not other for _, other in open_figures()):
            self.show(figure)

    def show(self, figure: Any, *, only_if_changed: bool = False) -> None:
        drawn = figure
        if self._kind != "notebook":
            facts = self._scan(figure)
            if only_if_changed and self._digests.get(ident(figure)) == (figure, facts.digest):
                return
            if self._kind != "script":
                self._digests[ident(figure)] = (figure, facts.digest)
            # Drawing makes ticks and moves axes, which a fresh run would not do. So a copy is drawn.
            saved = save({_FIGURE: figure}, {_FIGURE: facts})
            drawn = load([content() for content in saved.contents])[0][_FIGURE] if saved else figure
        image = BytesIO()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                drawn.savefig(image, format="png", bbox_inches="tight")
        except Exception as error:
            sys.stderr.write(f"A figure could not be drawn: {type(error).__name__}: {error}\n")
            return
        self._send(drawn, image.getvalue())

    def _scan(self, figure: Any) -> Any:
        """Looking at a figure that is still open does not make the step a user of matplotlib."""
        return self._unnoticed(lambda: scan(_FIGURE, lambda: figure, {}))

    def _show_open(self, *, on_request: bool) -> None:
        for _, figure in sorted(open_figures(), key=lambda item: item[0]):
            if _has_content(figure) and not (on_request and figure.stale is _SHOWN):
                if on_request:
                    figure._stale = _SHOWN
                self.show(figure, only_if_changed=True)
        if self._kind == "notebook" and open_figures():
            sys.modules["matplotlib.pyplot"].close("all")
