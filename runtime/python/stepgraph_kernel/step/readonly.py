"""Proves that a step changes no value in place, given that all it can reach is plain data.

Such a step is spared the pass over its inputs. Whatever is not known to be harmless here pays that pass.
"""

from __future__ import annotations

import ast
import builtins

from ..state.patches import BUILTINS, PATCHES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..interpreter import Interpreter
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
    tolist to_dict to_string to_csv item head tail describe nunique unique value_counts isna isnull notna notnull isin
    between nlargest nsmallest groupby sort_values sort_index drop dropna drop_duplicates fillna rename assign merge
    reset_index set_index select_dtypes corr size idxmax idxmin reshape astype copy info DataFrame Series get_dummies
    to_datetime to_numeric to_numpy to_frame cut qcut shift array zeros ones arange linspace where diff dumps rolling
    rank crosstab
""")
_TAKE_OUTPUT_LATER = _names("""
    sum mean std var min max median prod any all argmax argmin argsort round quantile abs sqrt log log1p exp sin cos
    isnan floor ceil cumsum dot concat
""")
#: Methods and library functions, each with the number of positional arguments that cannot include an output array.
_METHODS = {**dict.fromkeys(_TAKE_NO_OUTPUT, _ANY), **dict.fromkeys(_TAKE_OUTPUT_LATER, 1), "clip": 2}
_ATTRIBUTES = _names("""
    shape dtype dtypes ndim nbytes columns T loc iloc at iat str dt name real imag nan inf pi e year month day hour
    dayofweek float32 float64 int32 int64
""")
#: These can make a call write to an argument, or call back into it.
_KEYWORDS = {"out", "inplace", "copy", "overwrite_input", "file", "default", "cls", None}
_FORBIDDEN = (ast.AsyncFor, ast.AsyncWith, ast.Await, ast.ClassDef, ast.With, ast.Import, ast.ImportFrom, ast.Match)
_CONSTANTS = (int, float, str, bool, type(None))


def leaves_values_alone(interpreter: Interpreter, source: Source, reach: Reach) -> list[str]:
    """The variables in the step's reach that it surely does not change."""
    names = {location: root.facts for location, root in reach.roots.items() if location.startswith("name:")}
    # Proving takes longer than looking at a few small values.
    if not any(one.buffers or len(one.members) > 20 or one.size > 10_000 for one in names.values()):
        return []
    patched = PATCHES in reach.roots or BUILTINS in reach.roots
    if reach.dynamic or patched or interpreter.unknown(reach.packages) or not all(one.plain for one in names.values()):
        return []
    if not _is_read_only(source.tree, lambda name: interpreter.space.get(name, vars(builtins).get(name))):
        return []
    return [location for location in names if location[len("name:") :] not in source.analysis.writes]


def _is_read_only(tree: ast.Module, value_of: Callable[[str], object]) -> bool:
    """`value_of` gives a variable's value before the step, or a builtin."""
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
        most = _METHODS.get(call.func.attr, -1)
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
        if isinstance(node, ast.Attribute) and node.attr not in _METHODS and node.attr not in _ATTRIBUTES:
            return False
        if isinstance(node, ast.Call) and not is_harmless_call(node):
            return False
        if isinstance(node, ast.AugAssign) and not (
            isinstance(node.target, ast.Name) and holds_constants(node.target.id)
        ):
            return False
    return True
