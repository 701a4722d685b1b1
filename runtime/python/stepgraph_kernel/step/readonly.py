"""Proves that a step changes no value in place, given that all it can reach is plain data.

Such a step is spared the pass over its inputs. Whatever is not known to be harmless here pays that pass.
"""

from __future__ import annotations

import ast
import builtins
import sys

from ..packages import packages
from ..state.patches import BUILTINS, PATCHES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..interpreter import Interpreter
    from ..packages import BuiltinAdapter
    from .reach import Reach
    from .source import Source


def _names(text: str) -> set[str]:
    return set(text.split())


_BUILTINS = _names("""
    abs all any ascii bin bool bytes chr complex dict display divmod enumerate float format frozenset hash hex int
    isinstance len list max min oct ord pow print range repr reversed round set slice sorted str sum tuple type zip
""")
_ANY = 99
_TAKE_NO_OUTPUT = _names("""
    format get items keys values index count startswith endswith split strip join replace lower upper title most_common
    copy dumps
""")
#: Methods and library functions, each with the number of positional arguments that cannot include an output array.
_METHODS = {**dict.fromkeys(_TAKE_NO_OUTPUT, _ANY), **dict.fromkeys(_names("sqrt log exp sin cos isnan floor ceil"), 1)}
_ATTRIBUTES = _names("name real imag nan inf pi e year month day hour")
#: These can make a call write to an argument, or call back into it.
_KEYWORDS = {"out", "inplace", "copy", "overwrite_input", "file", "default", "cls", None}
_FORBIDDEN = (ast.AsyncFor, ast.AsyncWith, ast.Await, ast.ClassDef, ast.With, ast.Import, ast.ImportFrom, ast.Match)
_CONSTANTS = (int, float, str, bool, type(None))


def leaves_values_alone(interpreter: Interpreter, source: Source, reach: Reach) -> list[str]:
    """The variables in the step's reach that it surely does not change."""
    names = {location: root.facts for location, root in reach.roots.items() if location.startswith("name:")}
    if reach.dynamic or PATCHES in reach.roots or BUILTINS in reach.roots or packages.cautious(reach.packages):
        return []
    others = [location for location in names if location[len("name:") :] not in source.analysis.writes]
    if only_reads(source, reach):
        return others
    # Proving takes longer than looking at a few small values.
    large = any(one.buffers or len(one.members) > 20 or one.size > 10_000 for one in names.values())
    if not large or not all(one.plain for one in names.values()):
        return []
    value_of = lambda name: interpreter.space.get(name, vars(builtins).get(name))  # noqa: E731
    return others if _is_read_only(source.tree, value_of, packages.of(reach.used)) else []


def only_reads(source: Source, reach: Reach) -> bool:
    """Whether the step reaches nothing but data and one package, whose adapter proves that it only reads."""
    adapters = [adapter for adapter in packages.of(reach.packages) if adapter.only_reads]
    if len(adapters) != 1 or "name:print" in reach.roots or not adapters[0].only_reads:
        return False
    own = {adapters[0].package, *adapters[0].includes}
    values = [root.facts for location, root in reach.roots.items() if location.startswith("name:")]
    simple = all(not (one.links or one.globals or one.needs) and (one.plain or one.packages <= own) for one in values)
    return simple and own & sys.modules.keys() == own and adapters[0].only_reads(source.tree)


def _is_read_only(tree: ast.Module, value_of: Callable[[str], object], adapters: list[BuiltinAdapter]) -> bool:
    """`value_of` gives a variable's value before the step, or a builtin."""
    methods = _METHODS | {name: most for adapter in adapters for name, most in adapter.read_only_calls.items()}
    attributes = _ATTRIBUTES.union(methods, *(adapter.read_only_attributes for adapter in adapters))
    nodes = list(ast.walk(tree))
    bindings = [node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)]
    bindings += [node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    bindings += [node.arg for node in nodes if isinstance(node, ast.arg)]

    def is_harmless_builtin(node: ast.expr) -> bool:
        name = node.id if isinstance(node, ast.Name) else ""
        return name in _BUILTINS and name not in bindings and value_of(name) is vars(builtins).get(name)

    def is_harmless_call(call: ast.Call) -> bool:
        if any(keyword.arg in _KEYWORDS for keyword in call.keywords):
            return False
        keys = [keyword.value for keyword in call.keywords if keyword.arg == "key"]
        if not all(isinstance(key, ast.Lambda) or is_harmless_builtin(key) for key in keys):
            return False
        if not isinstance(call.func, ast.Attribute):
            return is_harmless_builtin(call.func)
        most = methods.get(call.func.attr, -1)
        return len(call.args) <= most and (most == _ANY or not any(isinstance(a, ast.Starred) for a in call.args))

    def holds_constants(name: str) -> bool:
        """`n += 1` rebinds, where `items += more` mutates."""
        set_to = [node for node in nodes if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)]
        targets = [target for node in set_to for target in node.targets]
        targets += [
            node.target for node in nodes if isinstance(node, ast.AugAssign) and isinstance(node.value, ast.Constant)
        ]
        simple = sum(isinstance(target, ast.Name) and target.id == name for target in targets)
        return simple == bindings.count(name) and type(value_of(name)) in _CONSTANTS

    for node in nodes:
        if isinstance(node, _FORBIDDEN) or getattr(node, "decorator_list", None):
            return False
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            return False
        if isinstance(node, ast.Attribute) and node.attr not in attributes:
            return False
        if isinstance(node, ast.Call) and not is_harmless_call(node):
            return False
        if isinstance(node, ast.AugAssign) and not (
            isinstance(node.target, ast.Name) and holds_constants(node.target.id)
        ):
            return False
    return True
