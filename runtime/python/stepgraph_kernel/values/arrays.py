"""numpy arrays. A view is saved as a place in the array that owns the memory, so it comes back as a view."""

from __future__ import annotations

import sys

from .walk import unseen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .walk import Walk

#: A smaller buffer is saved with its value, and hashed anew each time.
LARGE = 64 * 1024


def owner_of(array: Any) -> Any:
    """The last array in the chain of bases. `as_strided` puts a plain object between two."""
    ndarray = sys.modules["numpy"].ndarray
    while True:
        base = array.base
        if type(base).__name__ in ("DummyArray", "memoryview"):
            base = getattr(base, "base", None) if type(base) is not memoryview else base.obj
        if not isinstance(base, ndarray):
            return array
        array = base


def _address(array: Any) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


def _axes_in_memory(array: Any) -> list[int]:
    if array.flags.c_contiguous:
        return list(range(array.ndim))
    if array.flags.f_contiguous:
        return list(range(array.ndim))[::-1]
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def _dense(array: Any) -> Any:
    ndarray = sys.modules["numpy"].ndarray
    return ndarray.view(array, ndarray).transpose(_axes_in_memory(array))


def reduce_array(walk: Walk, array: Any) -> Any:
    numpy = sys.modules["numpy"]
    owner = owner_of(array)
    if walk.sealed:
        walk.borrow(owner)
    if owner is not array and walk.shares(owner) and _dense(owner).flags.c_contiguous:
        place = (_address(array) - _address(owner), array.shape, array.strides, array.dtype, array.flags.writeable)
        return new_view, (owner, *place)
    foreign = owner.base.obj if type(owner.base) is memoryview else owner.base
    if type(foreign).__name__ in ("mmap", "bytearray", "array") and type(foreign).__module__ != "_cyutility":
        return walk.opaque(array, [foreign, _content(walk, owner, array)])
    # pandas sets the flag as it hands arrays out, and copies where it must.
    header = (array.shape, array.dtype, _axes_in_memory(array), bool(walk.sealed) or array.flags.writeable)
    if not walk.saving and walk.sealed:
        return unseen, (header, _content(walk, owner, array))
    if array.dtype.hasobject and array.dtype != numpy.dtype(object):
        return array.__reduce__()
    return new_array, header[:3], (_content(walk, owner, array), header[3]), None, None, fill_array


def _content(walk: Walk, owner: Any, array: Any) -> Any:
    dense = _dense(array)
    if array.dtype.hasobject:
        return dense.ravel().tolist()
    if array.nbytes < LARGE:
        return dense.tobytes()
    key = (_address(array), dense.shape, dense.strides, array.itemsize)
    return walk.content(key, owner, lambda: dense.ravel().view("u1").data)


def new_array(shape: tuple[int, ...], dtype: Any, axes: list[int], cls: Any = None) -> Any:
    ndarray = __import__("numpy").ndarray
    strides, stride = [0] * len(shape), dtype.itemsize
    for axis in reversed(axes):
        strides[axis], stride = stride, stride * shape[axis]
    return ndarray.__new__(
        cls or ndarray, shape, dtype, strides=None if axes == sorted(axes) or not stride else strides
    )


def fill_array(array: Any, state: tuple[Any, ...]) -> None:
    content, writeable, *attributes = state
    update_attributes(array, *attributes or [{}])
    flat = _dense(array).reshape(-1)
    if array.dtype.hasobject:
        flat[:] = sys.modules["numpy"].fromiter(content, object, len(content))
    elif array.nbytes:
        target, at = flat.view("u1").data, 0
        for chunk in [content] if isinstance(content, bytes) else content:
            target[at : at + len(chunk)] = chunk
            at += len(chunk)
    array.flags.writeable = writeable


def new_view(owner: Any, offset: int, shape: Any, strides: Any, dtype: Any, writeable: bool) -> Any:
    numpy = sys.modules["numpy"]
    flat = _dense(owner).reshape(-1)
    if dtype.hasobject or 0 in shape:
        view = numpy.lib.stride_tricks.as_strided(flat[offset // owner.itemsize :].view(dtype), shape, strides)
    else:
        view = numpy.ndarray(shape, dtype, flat.view("u1"), offset, strides)
    if not writeable:
        view.flags.writeable = False
    return view


def reduce_subclass(walk: Walk, array: Any) -> Any:
    """A matrix, a masked array or a record array: an array with attributes."""
    if type(array).__name__ == "memmap":
        walk.facts.unseen_files = True
        return walk.opaque(array, [])
    attributes = dict(getattr(array, "__dict__", {}))
    if owner_of(array) is array:
        header = (array.shape, array.dtype, _axes_in_memory(array), type(array))
        state = (_content(walk, array, array), array.flags.writeable, attributes)
        return new_array, header, state, None, None, fill_array
    ndarray = sys.modules["numpy"].ndarray
    return new_subclass, (type(array), ndarray.view(array, ndarray)), attributes, None, None, update_attributes


def new_subclass(cls: type, plain: Any) -> Any:
    return plain.view(cls)


def update_attributes(obj: Any, attributes: dict[str, Any]) -> None:
    if attributes:
        vars(obj).update(attributes)
