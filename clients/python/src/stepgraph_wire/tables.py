"""pandas' frames, series, indexes, arrays and scalars."""

from __future__ import annotations

import sys

from .codec import tagged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .codec import Decode, Decoder, Encoder

PACKAGES = ("pandas",)


def encode(value: Any, base: type, encoder: Encoder) -> Any:
    pandas = sys.modules["pandas"]
    if value is pandas.NA or value is pandas.NaT:
        return tagged("pandas.NA" if value is pandas.NA else "pandas.NaT")
    if base is pandas.DataFrame:
        columns = [_values(value.iloc[:, at]) for at in range(value.shape[1])]
        return encoder.fields("pandas.DataFrame", columns, value.index, value.columns)
    if base is pandas.Series:
        return encoder.fields("pandas.Series", _values(value), value.index, value.name)
    if base is pandas.RangeIndex:
        return encoder.fields("pandas.RangeIndex", range(value.start, value.stop, value.step), value.name)
    if base is pandas.MultiIndex:
        return encoder.fields("pandas.MultiIndex", list(value.levels), list(value.codes), list(value.names))
    if base is pandas.Index:
        step = value.freqstr if isinstance(value, (pandas.DatetimeIndex, pandas.TimedeltaIndex)) else None
        return encoder.fields("pandas.Index", _values(value), value.name, step)
    if base is pandas.Timestamp:
        return encoder.fields("pandas.Timestamp", value.to_datetime64(), value.tz)
    if base is pandas.Timedelta:
        return encoder.fields("pandas.Timedelta", value.to_timedelta64())
    if base is pandas.Period:
        return encoder.fields("pandas.Period", value.ordinal, value.freqstr)
    if base is pandas.Interval:
        return encoder.fields("pandas.Interval", value.left, value.right, value.closed)
    return _extension_array(value, encoder) if base is pandas.api.extensions.ExtensionArray else None


def _values(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, sys.modules["numpy"].dtype) else column.array


def _extension_array(array: Any, encoder: Encoder) -> Any:
    pandas, dtype = sys.modules["pandas"], array.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        return encoder.fields("pandas.Categorical", array.codes, array.categories, bool(array.ordered))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return encoder.fields("pandas.zoned", array.tz_convert(None).to_numpy(), array.tz)
    if isinstance(dtype, pandas.SparseDtype):
        return encoder.fields("pandas.sparse", array.to_dense(), array.fill_value)
    return encoder.fields("pandas.array", array.astype(object).tolist(), str(dtype))


def _series(values: Any, decoder: Decoder, index: Any = None, name: Any = None) -> Any:
    """Naming the type keeps pandas from inferring another for an array of objects."""
    return decoder.module("pandas").Series(values, index=index, name=name, dtype=values.dtype)


def _frame(parts: list[Any], decoder: Decoder) -> Any:
    values, index, columns = parts
    by_position = {at: _series(column, decoder) for at, column in enumerate(values)}
    frame = decoder.module("pandas").DataFrame(by_position, index=range(len(index)))
    frame.index, frame.columns = index, columns
    return frame


def _index(parts: list[Any], decoder: Decoder) -> Any:
    values, name, step = parts
    index = decoder.module("pandas").Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
    return type(index)(index, freq=step) if step else index


def _in_zone(utc: Any, zone: Any) -> Any:
    return utc if zone is None else utc.tz_localize("UTC").tz_convert(zone)


def _with_pandas(build: Any) -> Decode:
    return lambda parts, decoder: build(decoder.module("pandas"), *(parts or ()))


DECODERS: dict[str, Decode] = {
    "pandas.DataFrame": _frame,
    "pandas.Series": lambda parts, decoder: _series(parts[0], decoder, parts[1], parts[2]),
    "pandas.Index": _index,
    "pandas.RangeIndex": _with_pandas(lambda pandas, numbers, name: pandas.RangeIndex.from_range(numbers, name=name)),
    "pandas.MultiIndex": _with_pandas(
        lambda pandas, levels, codes, names: pandas.MultiIndex(levels, codes, names=names)
    ),
    "pandas.Categorical": _with_pandas(lambda pandas, *parts: pandas.Categorical.from_codes(*parts[:3])),
    "pandas.zoned": _with_pandas(lambda pandas, utc, zone: _in_zone(pandas.DatetimeIndex(utc), zone).array),
    "pandas.sparse": _with_pandas(lambda pandas, dense, fill: pandas.arrays.SparseArray(dense, fill_value=fill)),
    "pandas.array": _with_pandas(lambda pandas, items, dtype: pandas.array(items, dtype=dtype)),
    "pandas.Timestamp": _with_pandas(lambda pandas, utc, zone: _in_zone(pandas.Timestamp(utc), zone)),
    "pandas.Timedelta": _with_pandas(lambda pandas, span: pandas.Timedelta(span)),
    "pandas.Period": _with_pandas(lambda pandas, ordinal, step: pandas.Period(ordinal=ordinal, freq=step)),
    "pandas.Interval": _with_pandas(lambda pandas, left, right, closed: pandas.Interval(left, right, closed)),
    "pandas.NA": _with_pandas(lambda pandas: pandas.NA),
    "pandas.NaT": _with_pandas(lambda pandas: pandas.NaT),
}
