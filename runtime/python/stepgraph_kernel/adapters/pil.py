"""Pillow. The pickle of an image leaves out the transparency of its palette, its format and its frames."""

from __future__ import annotations

import gc
import sys

from ..packages import BuiltinAdapter
from ..state.settings import Attributes
from ..values.instances import reduce_fields
from ..values.walk import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..values.walk import Walk


def _reduce_pixels(walk: Walk, core: Any) -> Any:
    """Through an image of its own, since `tobytes` first loads the image that it is called on."""
    image = __import__("PIL.Image").Image.Image()._new(core)
    image.palette = None
    mode = core.getpalettemode() if core.mode in ("P", "PA") else None
    palette = (mode, mode, core.getpalette(mode, mode)) if mode else None
    return new_pixels, (core.mode, core.size, walk.made_buffer(image.tobytes()), palette)


def new_pixels(mode: str, size: tuple[int, int], content: list[Any], palette: tuple[Any, ...] | None) -> Any:
    core = __import__("PIL.Image").Image.frombytes(mode, size, b"".join(content)).im
    if palette:
        core.putpalette(*palette)
    return core


def _reduce_access(walk: Walk, access: Any) -> Any:
    """What `load()` returns writes to an image, and does not tell which. So it is taken to share with all."""
    image = sys.modules["PIL.Image"].Image
    found = [vars(one) for one in gc.get_objects() if issubclass(type(one), image)]
    return walk.opaque(access, [one.get("_im", one.get("im")) for one in found])


adapter = BuiltinAdapter(
    "PIL",
    settings={"PIL": Attributes("PIL.ImageColor", "colormap")},
    caches=["_initialized"],
    pickled=["FreeTypeFont"],
).knowing(
    plans={
        "Image": Plan(reduce_fields, borrows=lambda image: bool(image.readonly)),
        "builtins.PixelAccess": Plan(_reduce_access),
        "builtins.ImagingCore": Plan(_reduce_pixels, lasting=True),
    }
)
