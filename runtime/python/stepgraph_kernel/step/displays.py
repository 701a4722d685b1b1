"""Rich output without IPython: `display`, the rich forms of a trailing expression, and figures."""

from __future__ import annotations

from binascii import b2a_base64

from ..adapters.matplotlib_display import FigureDisplay, is_figure
from ..process.frames import to_json
from .streams import flush_streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..observe.libraries import Unnoticed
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


class Displays:
    def __init__(self, channel: Channel, kind: str | None, unnoticed: Unnoticed) -> None:
        self._channel = channel
        self._figures = FigureDisplay(kind, self._send_figure, unnoticed)
        self.install, self.begin, self.end = self._figures.install, self._figures.begin, self._figures.end

    def display(self, *values: Any, raw: bool = False, **options: Any) -> None:
        for value in values:
            if raw:
                self._send({str(kind): _encode(content) for kind, content in value.items()})
            elif is_figure(value):
                self._figures.show(value)
            else:
                self._send({"text/plain": text_of(value), **_rich_forms(value)})

    def show_trailing(self, value: Any) -> None:
        if is_figure(value):
            self._figures.show_trailing(value)
        elif forms := _rich_forms(value):
            self._send({"text/plain": text_of(value), **forms}, result=True)

    def _send_figure(self, figure: Any, png: bytes) -> None:
        self._send({"text/plain": text_of(figure), "image/png": _encode(png)})

    def _send(self, data: dict[str, str], *, result: bool = False) -> None:
        flush_streams()
        self._channel.notify({"kind": "display", "display": {"data": data}, "result": result})
