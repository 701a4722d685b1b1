"""Polars. Its objects wrap native ones, and it keeps most settings in environment variables."""

from __future__ import annotations

import sys

from ..packages import BuiltinAdapter
from ..state.settings import Setting
from ..values.instances import new_instance
from ..values.walk import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..values.walk import Walk

_FORMATS = ("decimal_separator", "float_fmt", "float_precision", "thousands_separator", "trim_decimal_zeros")
#: A query or an expression that calls a Python function holds a pickle of it, with the globals that it had then.
_FUNCTIONS = (b"cloudpickle", b"__main__", b"PythonUdf", b"AnonymousFunction")


def _native(polars: Any) -> Any:
    return getattr(polars, "_plr", None) or polars.polars


def _read_formats(polars: Any) -> dict[str, Any]:
    return {name: getattr(_native(polars), f"get_{name}")() for name in _FORMATS}


def _write_formats(polars: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        getattr(_native(polars), f"set_{name}")(value)


def _reload_variables(polars: Any) -> None:
    """Newer versions read the variables only when they are told to."""
    getattr(_native(polars), "config_reload_env_vars", tuple)()


def _reduce(walk: Walk, obj: Any) -> Any:
    """Its own state, and the attributes that a user has set."""
    attributes = {name: value for name, value in vars(obj).items() if name not in ("_df", "_s", "_ldf", "_pyexpr")}
    try:
        state = obj.__getstate__()
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException:  # A panic in native code is no `Exception`.
        return walk.opaque(obj)
    polars = sys.modules["polars"]
    if isinstance(obj, polars.LazyFrame | polars.Expr) and any(sign in state for sign in _FUNCTIONS):
        return walk.opaque(obj)
    return new_instance, (type(obj), object), (walk.made_buffer(state), attributes), None, None, fill


def fill(obj: Any, saved: tuple[list[Any], dict[str, Any]]) -> None:
    obj.__setstate__(b"".join(saved[0]))
    vars(obj).update(saved[1])


_DATA = Plan(_reduce, borrows=lambda frame: True)

adapter = BuiltinAdapter(
    "polars",
    settings={"polars": Setting("polars", _read_formats, _write_formats)},
    setters=["polars.set_random_seed", "polars.enable_string_cache", "polars.disable_string_cache"],
    draws=[f"polars.{owner}.{name}" for owner in ("Expr", "Series", "DataFrame") for name in ("sample*", "shuffle*")],
    caches=["_resolved_sequence_handlers"],
    environment=["POLARS_"],
    immutable=["DataType"],
).knowing(
    plans={"DataFrame": _DATA, "Series": _DATA, "LazyFrame": _DATA, "Expr": Plan(_reduce)},
    evaluators=["sql", "SQLContext"],
    before_step=_reload_variables,
)
