"""numpy's arrays and scalars."""

from __future__ import annotations

import sys

from .codec import UnconvertibleError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .codec import Decode, Decoder, Encoder

PACKAGES = ("numpy",)


def encode(value: Any, base: type, encoder: Encoder) -> Any:
    numpy = sys.modules["numpy"]
    if base.__name__ == "MaskedArray":
        return encoder.fields("numpy.masked", value.data, numpy.ma.getmaskarray(value))
    if isinstance(value, numpy.generic):
        return encoder.fields("numpy.scalar", numpy.asarray(value))
    if base is not numpy.ndarray:
        return None
    array, dtype = numpy.asarray(value), value.dtype
    if dtype.kind in "OT":
        return encoder.fields("numpy.objects", dtype.kind, list(array.shape), array.ravel().tolist())
    description = numpy.lib.format.dtype_to_descr(dtype)
    if dtype.hasobject or numpy.lib.format.descr_to_dtype(description) != dtype:
        raise UnconvertibleError(f"an array of the dtype {dtype} cannot be sent")
    return encoder.fields("numpy.array", description, list(array.shape), array.tobytes())


def _array(parts: list[Any], decoder: Decoder) -> Any:
    description, shape, data = parts
    numpy = decoder.module("numpy")
    dtype = numpy.lib.format.descr_to_dtype(description)
    if dtype.hasobject:
        raise ValueError("bytes cannot stand for objects")
    return numpy.frombuffer(data, dtype).reshape(shape).copy()


def _objects(parts: list[Any], decoder: Decoder) -> Any:
    kind, shape, items = parts
    array = decoder.module("numpy").fromiter(items, object, len(items)).reshape(shape)
    return array.astype("T") if kind == "T" else array


DECODERS: dict[str, Decode] = {
    "numpy.array": _array,
    "numpy.objects": _objects,
    "numpy.scalar": lambda parts, _: parts[0][()],
    "numpy.masked": lambda parts, decoder: decoder.module("numpy.ma").MaskedArray(parts[0], parts[1]),
}
