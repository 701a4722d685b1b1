"""Keeps the search for installed distributions from making a folder's listing an input.

`importlib.metadata` lists every folder on `sys.path`, the current one too, for a version or for a library's plug-ins.
Any new file there would make the step stale. The metadata files that the search finds and opens are still inputs.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MODULES = ("importlib.metadata", "importlib_metadata")


def hide_search(metadata: Any, quietly: Callable[..., Any]) -> None:
    folder = getattr(metadata, "FastPath", None)
    if folder is not None:
        children = folder.children
        folder.children = lambda self: quietly(children, self)
