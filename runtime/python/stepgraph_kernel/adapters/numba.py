"""Numba. A compiled function holds its globals as they were when it was compiled, so only a replay gives it back."""

from __future__ import annotations

import os
import sys

from ..packages import BuiltinAdapter
from ..state.settings import Generator
from ..values.walk import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..values.walk import Walk


def _reduce_function(walk: Walk, function: Any) -> Any:
    signatures = [str(signature) for signature in function.overloads]
    return walk.unsavable(function, [function.py_func, repr(function.targetoptions), signatures])


def _reduce_ufunc(walk: Walk, function: Any) -> Any:
    return walk.unsavable(function, [function._dispatcher.py_func, function.types])


def _generators(helpers: Any) -> list[int]:
    return [helpers.rnd_get_np_state_ptr(), helpers.rnd_get_py_state_ptr()]


def _read_random(helpers: Any) -> dict[str, Any]:
    return {"state": [helpers.rnd_get_state(pointer) for pointer in _generators(helpers)]}


def _write_random(helpers: Any, values: dict[str, Any]) -> None:
    for pointer, state in zip(_generators(helpers), values["state"], strict=True):
        helpers.rnd_set_state(pointer, state)


def _reseed(helpers: Any) -> None:
    for pointer in _generators(helpers):
        helpers.rnd_seed(pointer, os.urandom(64))


def _prepare_fork(numba: object) -> str | None:
    """On OpenMP, a parallel function ends the process if that is a fork."""
    is_parallel = getattr(sys.modules.get("numba.np.ufunc.parallel"), "_is_initialized", False)
    return "numba has started its threads" if is_parallel else None


adapter = BuiltinAdapter(
    "numba",
    includes=["llvmlite"],
    settings={"numba.random": Generator("numba._helperlib", _read_random, _write_random, reseed=_reseed)},
    # The compiler fills its tables as it goes, and users add to them through the setters.
    caches=["numba", "llvmlite"],
    setters=["numba.set_*", *(f"numba.extending.{name}*" for name in ("overload", "register", "lower", "type_"))],
    environment=["NUMBA_"],
    immutable=["Type"],
    prepare_fork=_prepare_fork,
).knowing(plans={"Dispatcher": Plan(_reduce_function), "DUFunc": Plan(_reduce_ufunc)})
