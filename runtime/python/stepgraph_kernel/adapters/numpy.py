"""numpy. A view is saved as a place in the array that owns the memory, so it comes back as a view."""

from __future__ import annotations

import gc
import sys
from types import FunctionType, ModuleType

from ..packages import BuiltinAdapter
from ..state.settings import Generator, Setting
from ..support import ident
from ..values.buffers import LARGE
from ..values.instances import update_attributes
from ..values.plans import by_protocol
from ..values.stored import fill
from ..values.walk import Place, Plan, unseen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..state.settings import Values
    from ..values.walk import Walk

#: How far `near_variables` looks: deep enough for a column of a frame in a list.
_DEEPEST, _WIDEST = 8, 100_000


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


def address_of(array: Any) -> int:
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


def bytes_of(owner: Any) -> Any:
    return _dense(owner).reshape(-1).view("u1")


def find_owner(walk: Walk, address: int, size: int) -> Any:
    """The array, in or near a variable, whose own memory another library's object uses."""
    if "numpy" not in sys.modules:
        return None
    if "arrays" not in walk.notes:
        owners = map(owner_of, near_variables(sys.modules["numpy"].ndarray))
        walk.notes["arrays"] = [(address_of(one), one) for one in owners if one.flags.owndata]
    fits = (one for start, one in walk.notes["arrays"] if start <= address <= start + one.nbytes - size)
    return next(fits, None)


def near_variables(cls: type) -> list[Any]:
    """The objects of a class that variables hold, themselves or a few levels down."""
    found: dict[int, Any] = {}
    level = [value for name, value in vars(Place.main).items() if not name.startswith("__")]
    for _ in range(_DEEPEST):
        level = list({ident(one): one for one in level[:_WIDEST]}.values())
        found.update((ident(one), one) for one in level if issubclass(type(one), cls))
        level = gc.get_referents(*(one for one in level if not issubclass(type(one), type | FunctionType | ModuleType)))
    return list(found.values())


def reduce_array(walk: Walk, array: Any) -> Any:
    numpy = sys.modules["numpy"]
    if type(array) is not numpy.ndarray:
        return reduce_subclass(walk, array)
    owner = owner_of(array)
    if walk.sealed:
        walk.borrow(owner)
    foreign = owner.base.obj if type(owner.base) is memoryview else owner.base
    exports = None if foreign is None or walk.sealed else walk.plan(type(foreign)).exports
    if not exports and owner is not array and walk.shares(owner) and _dense(owner).flags.c_contiguous:
        place = (address_of(array) - address_of(owner), array.shape, array.strides, array.dtype, array.flags.writeable)
        return new_view, (owner, *place)
    if type(foreign).__name__ in ("mmap", "bytearray", "array") and type(foreign).__module__ != "_cyutility":
        return walk.opaque(array, [foreign, _content(walk, owner, array)])
    if exports:
        holder, start, as_array = exports(foreign)
        place = (address_of(array) - start, array.shape, array.strides, array.dtype, array.flags.writeable)
        return new_foreign_view, (as_array, holder, *place)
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
    key = (address_of(array), dense.shape, dense.strides, array.itemsize)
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
        fill(flat.view("u1").data, [content] if isinstance(content, bytes) else content)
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


def new_foreign_view(as_array: Any, holder: Any, *place: Any) -> Any:
    return new_view(as_array(holder), *place)


def reduce_subclass(walk: Walk, array: Any) -> Any:
    """A matrix, a masked array or a record array: an array with attributes."""
    if type(array).__name__ == "memmap":
        walk.facts.unseen_files = True
        return walk.opaque(array, [])
    walk.facts.plain = False
    attributes = dict(getattr(array, "__dict__", {}))
    if owner_of(array) is array:
        header = (array.shape, array.dtype, _axes_in_memory(array), type(array))
        state = (_content(walk, array, array), array.flags.writeable, attributes)
        return new_array, header, state, None, None, fill_array
    ndarray = sys.modules["numpy"].ndarray
    return new_subclass, (type(array), ndarray.view(array, ndarray)), attributes, None, None, update_attributes


def new_subclass(cls: type, plain: Any) -> Any:
    return plain.view(cls)


def _reduce_iterator(walk: Walk, iterator: Any) -> Any:
    try:
        return walk.opaque(iterator, list(iterator.operands), hides=False)
    except ValueError:
        return walk.opaque(iterator, [], hides=False)


def _reduce_row(walk: Walk, row: Any) -> Any:
    """A row of a structured array is a view on it."""
    return by_protocol(walk, row) if row.base is None else walk.opaque(row, [row.base], hides=False)


def _read_random(random: Any) -> Values:
    state = random.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        return {"state": ("other", state["bit_generator"], repr(state))}
    return {"state": (state["state"]["key"].tobytes(), state["state"]["pos"], state["has_gauss"], state["gauss"])}


def _write_random(random: Any, values: Values) -> None:
    key, *rest = values["state"]
    random.set_state(("MT19937", sys.modules["numpy"].frombuffer(key, "uint32"), *rest))


def _read_options(numpy: Any) -> Values:
    return {**numpy.get_printoptions(), "<errors>": tuple(numpy.geterr().items())}


def _write_options(numpy: Any, values: Values) -> None:
    # Whatever is not given to `set_printoptions` may be reset by it.
    options = {**_read_options(numpy), **values}
    numpy.seterr(**dict(options.pop("<errors>")))
    numpy.set_printoptions(**options)


def _simplify(value: Any) -> Any:
    numpy = sys.modules["numpy"]
    if not isinstance(value, numpy.ndarray | numpy.generic) or value.dtype.kind in "mc" or value.dtype.char == "g":
        return NotImplemented
    return value.astype(str).tolist() if value.dtype.kind == "M" else value.tolist()


def _summarize(value: Any) -> dict[str, Any]:
    return {"shape": list(value.shape)} if isinstance(value, sys.modules["numpy"].ndarray) else {}


_TAKE_NO_OUTPUT = "tolist item unique isin size reshape astype array zeros ones arange linspace where diff"
#: The second positional argument of these may be an array to write to.
_TAKE_OUTPUT = """
    sum mean std var min max median prod any all argmax argmin argsort round quantile abs sqrt log log1p exp sin cos
    isnan floor ceil cumsum dot concat
"""

adapter = BuiltinAdapter(
    "numpy",
    settings={
        "numpy": Setting("numpy", _read_options, _write_options),
        "numpy.random": Generator("numpy.random", _read_random, _write_random),
    },
    native_state=lambda numpy: (numpy.geterrcall(), numpy.getbufsize()),
    caches=["_rand", "format_options", "_format_options", "_extobj_contextvar", "_min_vals", "_max_vals"],
    environment=["OMP_", "OPENBLAS_", "MKL_"],
    immutable=["generic", "dtype", "ufunc", "_ArrayFunctionDispatcher"],
).knowing(
    stores_columns=True,
    survives_fork=["libopenblas", "libscipy_openblas"],
    plans={
        "ndarray": Plan(reduce_array, plain=True, inherited=True, memory_owner=owner_of),
        "void": Plan(_reduce_row),
        # The garbage collector does not know what these hold.
        "flatiter": Plan(lambda walk, it: walk.opaque(it, [it.base], hides=False)),
        "nditer": Plan(_reduce_iterator),
        "broadcast": Plan(lambda walk, it: walk.opaque(it, list(it.iters), hides=False)),
    },
    probes={"RandomState": _read_random, "Generator": lambda generator: repr(generator.bit_generator.state)},
    seeders=["set_state", "get_state", "set_bit_generator", "get_bit_generator"],
    read_only_calls={**dict.fromkeys(_TAKE_NO_OUTPUT.split(), 99), **dict.fromkeys(_TAKE_OUTPUT.split(), 1), "clip": 2},
    read_only_attributes=["shape", "dtype", "ndim", "nbytes", "T", "float32", "float64", "int32", "int64"],
    simplify=_simplify,
    summarize=_summarize,
)
