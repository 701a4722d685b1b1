"""SymPy, with mpmath. The pickle of an expression evaluates it again as it loads."""

from __future__ import annotations

from ..packages import BuiltinAdapter
from ..state.settings import Attributes, Generator
from ..values.instances import attributes_of
from ..values.plans import by_protocol
from ..values.walk import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..values.walk import Walk

_MADE_ON_DEMAND = {"_args", "_mhash", "_assumptions", "__weakref__", "__dict__"}


def _reduce_expression(walk: Walk, expression: Any) -> Any:
    """The own pickle of a symbol, a number or a singleton gives the interned object back."""
    is_singleton = type(type(expression)).__name__ == "Singleton"
    if not expression._args and (expression.is_Symbol or expression.is_Number or is_singleton):
        return by_protocol(walk, expression)
    slots = [name for base in type(expression).__mro__ for name in vars(base).get("__slots__", ())]
    fields = {name: getattr(expression, name) for name in slots if hasattr(expression, name)} | attributes_of(
        expression
    )
    kept = sorted(item for item in fields.items() if item[0] not in _MADE_ON_DEMAND)
    return new_expression, (type(expression), expression._args, kept)


def new_expression(cls: type, arguments: tuple[Any, ...], fields: list[tuple[str, Any]]) -> Any:
    expression = __import__("sympy").Basic.__new__(cls)
    for name, value in (("_args", arguments), *fields):
        setattr(expression, name, value)
    return expression


def _remembered_results(sympy: Any) -> object:
    """SymPy's cache is state once it may hold what a class of the session's has computed."""
    classes, level = set(), {sympy.Basic}
    while level:
        classes |= level
        level = {one for cls in level for one in type.__subclasses__(cls)} - classes
    if all(cls.__module__ != "__main__" for cls in classes):
        return None
    return [function.cache_info().misses for function in sympy.core.cache.CACHE]


_RANDOM = Generator(
    "sympy.core.random", lambda m: {"state": m.rng.getstate()}, lambda m, values: m.rng.setstate(values["state"])
)

adapter = BuiltinAdapter(
    "sympy",
    includes=["mpmath"],
    settings={"sympy": Attributes("sympy", "Dummy._count"), "sympy.random": _RANDOM},
    native_state=_remembered_results,
    caches=["rng", "_assumptions_rng", "_prng", "Dispatcher", "FactRules", "hyp_summators", "sieve", "mpmath.libmp"],
    immutable=["Domain"],
).knowing(plans={"Basic": Plan(_reduce_expression, inert=True)}, evaluators=["var"])
