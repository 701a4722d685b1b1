"""Pillow's images, as raw pixels, so that no image decoder sees what a kernel sends."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .codec import Decode, Decoder, Encoder

PACKAGES = ("PIL",)


def encode(value: Any, base: type, encoder: Encoder) -> Any:
    if base.__name__ != "Image":
        return None
    palette = value.getpalette("RGBA") if value.mode in ("P", "PA") else None
    return encoder.fields("PIL.Image", value.mode, value.size, value.tobytes(), palette)


def _image(parts: list[Any], decoder: Decoder) -> Any:
    mode, (width, height), pixels, palette = parts
    if max(width, 1) * max(height, 1) > 8 * len(pixels) + 2**16:
        raise ValueError("the image is larger than its data")
    image = decoder.module("PIL.Image").frombytes(mode, (width, height), pixels)
    if palette:
        image.putpalette(palette, "RGBA")
    return image


DECODERS: dict[str, Decode] = {"PIL.Image": _image}
