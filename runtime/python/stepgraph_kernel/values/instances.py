"""Takes instances of Python classes apart field by field.

Their own `__reduce__`, `__getstate__` or `__init__` is never used: it may leave state out, or have effects.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque
from types import BuiltinFunctionType, MemberDescriptorType, MethodDescriptorType, WrapperDescriptorType

from ..support import ABSENT
from . import sets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .walk import Reducer, Walk

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_NATIVE_METHODS = (WrapperDescriptorType, MethodDescriptorType)

#: For each built-in base: what `__new__` needs, as a tuple.
_ARGUMENTS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    tuple: lambda obj: (tuple(tuple.__iter__(obj)),),
    frozenset: lambda obj: (tuple(frozenset.__iter__(obj)),),
    str: lambda obj: str.__getnewargs__(obj),
    bytes: lambda obj: bytes.__getnewargs__(obj),
    int: lambda obj: int.__getnewargs__(obj),
    float: lambda obj: float.__getnewargs__(obj),
    complex: lambda obj: (complex.__pos__(obj),),
}
#: For each built-in base: how to take its content, and how to give it to a new object.
_CONTENTS: dict[type, tuple[Callable[[Any], Any], Callable[[Any, Any], object]]] = {
    list: (lambda obj: list(list.__iter__(obj)), list.extend),
    dict: (lambda obj: list(dict.items(obj)), dict.update),
    set: (lambda obj: (list(set.__iter__(obj)), sets.layout_of(obj)), lambda obj, saved: sets.refill(obj, *saved)),
    deque: (lambda obj: (list(deque.__iter__(obj)), obj.maxlen), lambda obj, saved: deque.__init__(obj, *saved)),
    defaultdict: (
        lambda obj: (vars(defaultdict)["default_factory"].__get__(obj), list(dict.items(obj))),
        lambda obj, saved: defaultdict.__init__(obj, *saved),
    ),
    OrderedDict: (
        lambda obj: [(key, dict.__getitem__(obj, key)) for key in OrderedDict.__iter__(obj)],
        lambda obj, saved: [OrderedDict.__setitem__(obj, *item) for item in saved],
    ),
}


def _is_native(cls: type) -> bool:
    if cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE:
        return True
    new = vars(cls).get("__new__")
    methods = [value for value in vars(cls).values() if type(value) in _NATIVE_METHODS]
    return (isinstance(new, BuiltinFunctionType) and new.__self__ is cls) or any(m.__objclass__ is cls for m in methods)


def native_base(cls: type) -> type:
    """The built-in class that decides what an instance holds beside its attributes."""
    stateless = ("typing", "_typing")
    return next(base for base in cls.__mro__ if _is_native(base) and base.__module__ not in stateless)


def reducer_for(cls: type) -> Reducer | None:
    """None if a native base hides part of an instance."""
    base: Any = native_base(cls)
    is_error = BaseException in base.__mro__ and base.__module__ == "builtins"
    if base is not object and base not in _ARGUMENTS and base not in _CONTENTS and not is_error:
        return None
    slots = _slots(cls)
    has_dict = cls.__dictoffset__ != 0

    def reduce(walk: Walk, obj: Any) -> Any:
        content = _CONTENTS[base][0](obj) if base in _CONTENTS else None
        fields = [(at, value) for at, slot in enumerate(slots) if (value := _read(slot, obj)) is not ABSENT]
        state = (object.__getattribute__(obj, "__dict__") if has_dict else None, fields or None, content)
        if not is_error:
            arguments = _ARGUMENTS[base](obj) if base in _ARGUMENTS else ()
            return new_instance, (cls, base, *arguments), state, None, None, set_state
        arguments = base.__reduce__(obj)[1]
        if obj.__traceback__ or obj.__cause__ or obj.__context__:
            return walk.unsavable(obj, [cls, arguments, state, obj.__cause__, obj.__context__])
        return new_error, (cls, base, *arguments), state, None, None, set_state

    return reduce


def _slots(cls: type) -> list[Any]:
    declared = [
        vars(base).values() for base in cls.__mro__ if "__slots__" in vars(base) or issubclass(base, BaseException)
    ]
    return [value for values in declared for value in values if isinstance(value, MemberDescriptorType)]


def _read(slot: Any, obj: Any) -> Any:
    try:
        value = slot.__get__(obj)
    except AttributeError:
        return ABSENT
    # A built-in exception gives None for a field that it does not have.
    return ABSENT if value is None and slot.__objclass__.__module__ == "builtins" else value


def new_instance(cls: Any, base: Any, *arguments: Any) -> Any:
    return base.__new__(cls, *arguments)


def new_error(cls: Any, base: Any, *arguments: Any) -> Any:
    error = base.__new__(cls, *arguments)
    base.__init__(error, *arguments)
    return error


def set_state(obj: Any, state: tuple[dict[str, Any] | None, list[tuple[int, Any]] | None, Any]) -> None:
    attributes, fields, content = state
    if attributes is not None:
        # The very dictionary, which a variable may hold too.
        object.__setattr__(obj, "__dict__", attributes)
    if fields:
        slots = _slots(type(obj))
        for at, value in fields:
            slots[at].__set__(obj, value)
    if content is not None:
        _CONTENTS[native_base(type(obj))][1](obj, content)


def update_attributes(obj: Any, attributes: dict[str, Any]) -> None:
    if attributes:
        vars(obj).update(attributes)


def attributes_of(value: Any) -> dict[str, Any]:
    """Past any `__getattribute__` or `__getattr__`, which might change the value."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def reduce_fields(walk: Walk, obj: Any) -> Any:
    reduce = reducer_for(type(obj))
    return reduce(walk, obj) if reduce else walk.opaque(obj)
