"""SymPy, with mpmath. Its expressions are interned, and only their own pickle gives the interned object back."""

from ..packages import BuiltinAdapter
from ..state.settings import Attributes, Generator

_RANDOM = Generator(
    "sympy.core.random", lambda m: {"state": m.rng.getstate()}, lambda m, values: m.rng.setstate(values["state"])
)

adapter = BuiltinAdapter(
    "sympy",
    includes=["mpmath"],
    settings={"sympy": Attributes("sympy", "Dummy._count"), "sympy.random": _RANDOM},
    caches=["rng", "_assumptions_rng", "_prng"],
    immutable=["Basic"],
).knowing(evaluators=["var"])
