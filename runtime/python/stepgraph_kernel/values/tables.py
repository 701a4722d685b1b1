"""pandas frames, series and indexes.

Under copy-on-write, frames that use the same memory cannot affect each other. Their storage is therefore sealed: it
does not make them one group, unless a bare array is a view on it too.
"""

from __future__ import annotations

import sys

from ..support import ident
from .arrays import owner_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .walk import Walk

_NOT_STATE = {"_mgr", "_flags", "_item_cache", "_is_copy", "_cacher", "plot"}
#: The frames of the load that is under way.
loaded: list[Any] = []


def _copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    major = int(pandas.__version__.partition(".")[0])
    return major >= 3 or (major == 2 and pandas.options.mode.copy_on_write is True)


def _sealed(walk: Walk, inner: Any) -> Any:
    return walk.seal(inner) if _copies_on_write() else (None, inner, None)


def reduce_frame(walk: Walk, frame: Any) -> Any:
    """`__getstate__` would drop the attributes that a user has set."""
    skipped = _NOT_STATE | frame._accessors
    attributes = sorted((item for item in vars(frame).items() if item[0] not in skipped), key=lambda item: item[0])
    state = (frame._mgr, frame.flags.allows_duplicate_labels, attributes)
    return new_frame, (type(frame),), state, None, None, fill_frame


def reduce_manager(walk: Walk, manager: Any) -> Any:
    """Outside the seal: two frames with one manager, as a resampler makes them, see each other's writes."""
    blocks = _sealed(walk, [block.__reduce__()[:2] for block in manager.blocks])
    return new_manager, (type(manager), list(manager.axes), blocks)


def new_manager(cls: type, axes: list[Any], sealed: tuple[Any, ...]) -> Any:
    blocks = tuple(make(*arguments) for make, arguments in sealed[1])
    return cls(blocks[0], axes[0]) if len(axes) == 1 else cls(blocks, axes)


def new_frame(cls: type) -> Any:
    return object.__new__(cls)


def fill_frame(frame: Any, state: tuple[Any, ...]) -> None:
    manager, allows_duplicates, attributes = state
    sys.modules["pandas"].core.generic.NDFrame.__init__(frame, manager)
    vars(frame).update(attributes)
    if not allows_duplicates:
        frame.flags.allows_duplicate_labels = False
    loaded.append(frame)


def reduce_index(walk: Walk, index: Any) -> Any:
    make, (cls, fields), *_ = index.__reduce__()
    if cls is sys.modules["pandas"].Index:
        # Without the type, the constructor would infer another.
        fields = {**fields, "dtype": index.dtype}
    # An index never changes its values, so it shares nothing through them in any version of pandas.
    return new_index, (walk.seal((make, cls, fields)),)


def new_index(sealed: tuple[Any, ...]) -> Any:
    make, cls, fields = sealed[1]
    # Copied, or a write to a frame that was loaded with the same array would reach the index.
    if hasattr(fields.get("data"), "copy"):
        fields = {**fields, "data": fields["data"].copy()}
    return make(cls, fields)


def reduce_part(walk: Walk, part: Any) -> Any:
    """An extension array or a type, less what it has cached."""
    make, arguments, *rest = part.__reduce_ex__(5)
    return make, arguments, *map(_without_caches, rest[:1]), *rest[1:]


def _without_caches(state: Any) -> Any:
    """A copy, since the state may be the live object's own dictionary."""
    if type(state) is tuple:
        return tuple(map(_without_caches, state))
    if type(state) is not dict:
        return state
    return {name: value for name, value in state.items() if name != "_cache"}


def reduce_dtype(walk: Walk, dtype: Any) -> Any:
    if type(dtype).__name__ == "CategoricalDtype":
        return new_categories, (walk.seal(dtype.categories), dtype.ordered)
    return reduce_part(walk, dtype)


def new_categories(sealed: tuple[Any, ...], ordered: bool) -> Any:
    return sys.modules["pandas"].CategoricalDtype(sealed[1], ordered)


def link_loaded() -> None:
    """Frames that came back on the same memory must know of each other, to copy before they write."""
    first: dict[int, Any] = {}
    for block in [block for frame in loaded for block in frame._mgr.blocks if getattr(block, "refs", None)]:
        values = getattr(block.values, "_ndarray", getattr(block.values, "_data", block.values))
        other = first.setdefault(ident(owner_of(values) if hasattr(values, "base") else values), block)
        if other is not block:
            block.refs = other.refs
            other.refs.add_reference(block)
