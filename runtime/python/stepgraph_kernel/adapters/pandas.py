"""pandas.

Under copy-on-write, frames that use the same memory cannot affect each other. Their storage is therefore sealed: it
does not make them one group, unless a bare array is a view on it too.
"""

from __future__ import annotations

import sys
import warnings

from ..packages import BuiltinAdapter
from ..state.settings import Setting
from ..support import ABSENT, ident
from ..values.convert import UnconvertibleError, type_name
from ..values.saving import after_load
from ..values.walk import Plan
from .numpy import owner_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..state.settings import Values
    from ..values.walk import Walk

_NOT_STATE = {"_mgr", "_flags", "_item_cache", "_is_copy", "_cacher", "plot"}
_PREVIEW_ROWS, _LISTED = 5, 50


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
    after_load(_link_frames, frame)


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
        # An array that is backed by numpy's has a third item only if it has attributes.
        items = tuple(map(_without_caches, state))
        return items[:2] if len(items) == 3 and type(items[2]) is dict and not items[2] else items
    if type(state) is not dict:
        return state
    return {name: value for name, value in state.items() if name != "_cache" and (name != "_readonly" or value)}


def reduce_dtype(walk: Walk, dtype: Any) -> Any:
    if type(dtype).__name__ == "CategoricalDtype":
        return new_categories, (walk.seal(dtype.categories), dtype.ordered)
    return reduce_part(walk, dtype)


def new_categories(sealed: tuple[Any, ...], ordered: bool) -> Any:
    return sys.modules["pandas"].CategoricalDtype(sealed[1], ordered)


def _link_frames(loaded: list[Any]) -> None:
    """Frames that came back on the same memory must know of each other, to copy before they write."""
    first: dict[int, Any] = {}
    for block in [block for frame in loaded for block in frame._mgr.blocks if getattr(block, "refs", None)]:
        values = getattr(block.values, "_ndarray", getattr(block.values, "_data", block.values))
        other = first.setdefault(ident(owner_of(values) if hasattr(values, "base") else values), block)
        if other is not block:
            block.refs = other.refs
            other.refs.add_reference(block)


def _flatten(tree: Values, prefix: str = "") -> Values:
    flat = {}
    for key, value in tree.items():
        flat.update(_flatten(value, f"{prefix}{key}.") if type(value) is dict else {prefix + key: value})
    return flat


def _write_options(pandas: Any, values: Values) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for key, value in values.items():
            if value is not ABSENT:
                pandas.set_option(key, value)


def _simplify(value: Any) -> Any:
    pandas = sys.modules["pandas"]
    if value is pandas.NA or value is pandas.NaT:
        return None
    if isinstance(value, pandas.Index):
        return value.tolist()
    return _records(value) if isinstance(value, pandas.Series | pandas.DataFrame) else NotImplemented


def _records(table: Any) -> Any:
    """An index other than 0, 1, 2… carries data, and is kept."""
    numbered = table.index.names == [None] and table.index.equals(sys.modules["pandas"].RangeIndex(len(table)))
    if table.ndim == 1 and (numbered or table.index.is_unique):
        return table.tolist() if numbered else dict(zip(table.index, table.tolist(), strict=True))
    try:
        frame = table if numbered else table.reset_index()
    except ValueError as error:
        raise UnconvertibleError(f"the index of a {type_name(table)} clashes with a column") from error
    if not frame.columns.is_unique:
        raise UnconvertibleError(f"a {type_name(table)} with duplicate columns has no JavaScript form")
    return [dict(zip(frame.columns, row, strict=True)) for row in frame.itertuples(index=False, name=None)]


def _summarize(value: Any) -> dict[str, Any]:
    pandas = sys.modules["pandas"]
    if not isinstance(value, pandas.Series | pandas.DataFrame):
        return {}
    head, shape = value.head(_PREVIEW_ROWS), list(value.shape)
    if value.ndim == 1:
        items = [f"{_item_text(label)}: {_item_text(item)}" for label, item in head.items()]
        return {"preview": "{" + ", ".join(items + ["…"] * (len(value) > len(head))) + "}", "shape": shape}
    columns = [f"{name}: {kind}" for name, kind in value.dtypes.iloc[:_LISTED].items()]
    return {"preview": head.to_string(), "shape": shape, "columns": columns}


def _item_text(item: Any) -> str:
    return repr(item[:50]) + "…" * (len(item) > 50) if isinstance(item, str) else str(item)


_READ_ONLY = """
    to_dict to_string to_csv head tail describe nunique value_counts isna isnull notna notnull between nlargest
    nsmallest groupby sort_values sort_index drop dropna drop_duplicates fillna rename assign merge reset_index
    set_index select_dtypes corr idxmax idxmin info DataFrame Series get_dummies to_datetime to_numeric to_numpy
    to_frame cut qcut shift rolling rank crosstab
"""

adapter = BuiltinAdapter(
    "pandas",
    settings={"pandas": Setting("pandas", lambda m: _flatten(m._config.config._global_config), _write_options)},
    caches=["_mpl_units", "_global_config", "options", "_backends"],
    immutable=["BaseOffset", "Period", "Interval", "NAType"],
).knowing(
    stores_columns=True,
    plans={
        "NDFrame": Plan(reduce_frame, plain=True, inherited=True, storage=False),
        "BaseBlockManager": Plan(reduce_manager, plain=True),
        "Index": Plan(reduce_index, plain=True),
        "ExtensionArray": Plan(reduce_part, plain=True),
        "ExtensionDtype": Plan(reduce_dtype, inert=True),
    },
    evaluators=["query", "eval"],
    clocks=["now", "today", "utcnow"],
    read_only_calls=dict.fromkeys(_READ_ONLY.split(), 99),
    read_only_attributes=["dtypes", "columns", "loc", "iloc", "at", "iat", "str", "dt", "dayofweek"],
    simplify=_simplify,
    summarize=_summarize,
)
