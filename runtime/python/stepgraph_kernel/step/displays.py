"""Rich output: `display`, the rich forms of a trailing expression, and matplotlib's figures."""

from __future__ import annotations

import sys
import warnings
from binascii import b2a_base64
from io import BytesIO

from ..adapters.matplotlib import open_figures
from ..process.frames import to_json
from ..support import ident
from ..values.saving import load, save
from ..values.scan import scan
from .streams import flush_streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..process.channel import Channel

_FORMS = {
    "_repr_html_": "text/html",
    "_repr_markdown_": "text/markdown",
    "_repr_svg_": "image/svg+xml",
    "_repr_png_": "image/png",
    "_repr_jpeg_": "image/jpeg",
    "_repr_latex_": "text/latex",
    "_repr_json_": "application/json",
}
_FIGURE = "<figure>"
#: The `stale` of a figure that `show` has shown. matplotlib makes that True at any change, and False as it draws.
_SHOWN = None


def text_of(value: Any) -> str:
    """A fresh run never asks for this, so an error here is not the step's."""
    try:
        return repr(value)
    except Exception as error:
        return f"<{type(value).__name__}, whose repr raised {type(error).__name__}>"


def _encode(content: Any) -> str:
    if isinstance(content, bytes):
        return b2a_base64(content, newline=False).decode()
    return content if isinstance(content, str) else to_json(content)


def _rich_forms(value: Any) -> dict[str, str]:
    forms: dict[str, str] = {}
    for method, kind in {"_repr_mimebundle_": None, **_FORMS}.items():
        # On the class, since `__getattr__` may answer to any name.
        if kind in forms or isinstance(value, type) or not hasattr(type(value), method):
            continue
        try:
            content = getattr(value, method)(**({} if kind else {"include": None, "exclude": None}))
            content = content[0] if isinstance(content, tuple) else content
            found = {} if content is None else {kind: content} if kind else content
            forms.update((str(key), _encode(item)) for key, item in found.items())
        except Exception:
            continue
    return forms


def _is_figure(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ()))


def _has_content(figure: Any) -> bool:
    return bool(figure.axes or figure.lines or figure.texts or figure.images)


class Displays:
    def __init__(self, channel: Channel, kind: str | None) -> None:
        self._channel = channel
        self._kind = kind
        #: Each open figure, and its digest when it was last shown or when the step began.
        self._shown: dict[int, tuple[Any, str]] = {}
        #: The last step ran to its end, so those digests are current.
        self._ended = False

    def install(self, after_import: Callable[[str, Callable[[Any], None]], None]) -> None:
        def show(*args: Any, **options: Any) -> None:
            self.show_figures(on_request=True)

        def replace_show(pyplot: Any) -> None:
            show.__module__, show.__qualname__ = "matplotlib.pyplot", "show"
            pyplot.show = show

        after_import("matplotlib.pyplot", replace_show)
        # Outside a notebook, IPython's `display` prints, and a fresh run would show that.
        for module in ("IPython.display", "IPython.core.display_functions") if self._kind == "notebook" else ():
            after_import(module, lambda loaded: setattr(loaded, "display", self.display))

    def display(self, *values: Any, raw: bool = False, **options: Any) -> None:
        for value in values:
            if raw:
                self._send({str(kind): _encode(content) for kind, content in value.items()})
            elif _is_figure(value):
                self._show_figure(value)
            else:
                self._send({"text/plain": text_of(value), **_rich_forms(value)})

    def show_trailing(self, value: Any) -> None:
        if _is_figure(value):
            if all(value is not figure for _, figure in open_figures()):
                self._show_figure(value)
        elif forms := _rich_forms(value):
            self._send({"text/plain": text_of(value), **forms}, result=True)

    def begin(self) -> None:
        known, self._ended = self._shown if self._ended else {}, False
        self._shown = {
            ident(figure): known.get(ident(figure)) or (figure, self._digest(figure)[0]) for _, figure in open_figures()
        }

    def end(self) -> None:
        """A plain script shows its figures only when it asks to."""
        if self._kind != "script":
            self.show_figures()
            looked_at = {ident(figure) for _, figure in open_figures() if _has_content(figure)}
            self._shown = {key: shown for key, shown in self._shown.items() if key in looked_at}
            self._ended = True

    def show_figures(self, *, on_request: bool = False) -> None:
        for _, figure in sorted(open_figures(), key=lambda item: item[0]):
            if _has_content(figure) and not (on_request and figure.stale is _SHOWN):
                if on_request:
                    figure._stale = _SHOWN
                self._show_figure(figure, only_if_changed=self._kind != "script")
        if self._kind == "notebook" and open_figures():
            sys.modules["matplotlib.pyplot"].close("all")

    @staticmethod
    def _digest(figure: Any) -> tuple[str, Any]:
        facts = scan(_FIGURE, lambda: figure, {})
        return facts.digest, facts

    def _show_figure(self, figure: Any, *, only_if_changed: bool = False) -> None:
        drawn = figure
        if self._kind != "notebook":
            digest, facts = self._digest(figure)
            if only_if_changed and self._shown.get(ident(figure)) == (figure, digest):
                return
            self._shown[ident(figure)] = (figure, digest)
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
        self._send({"text/plain": text_of(drawn), "image/png": _encode(image.getvalue())})

    def _send(self, data: dict[str, str], *, result: bool = False) -> None:
        flush_streams()
        self._channel.notify({"kind": "display", "display": {"data": data}, "result": result})
