"""Decides, for each type, how its objects are taken apart."""

from __future__ import annotations

import _thread
import gc
import itertools
import sys
import types
from _weakref import getweakrefcount, getweakrefs, ref
from collections import OrderedDict, defaultdict, deque
from enum import Enum

from ..code_facts import facts_of
from ..packages import in_stdlib, packages
from ..support import top_level
from . import definitions, handles, instances, library, logs
from .walk import Place, Plan, resolve, unseen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..packages import Adapter
    from .walk import Reducer, Walk

_MUTATORS = {"append", "appendleft", "add", "update", "extend", "insert", "setdefault", "setattr", "next", "write"}


def by_protocol(walk: Walk, obj: Any) -> Any:
    """Trusts the class's own way of being pickled."""
    try:
        special = sys.modules["copyreg"].dispatch_table.get(type(obj))
        reduced = special(obj) if special else obj.__reduce_ex__(5)
    except (RecursionError, MemoryError):
        raise
    except Exception:
        return walk.opaque(obj)
    if not isinstance(reduced, str):
        return reduced
    # The object says that it is a global of that name.
    modules = (getattr(obj, "__module__", None), top_level(type(obj).__module__))
    reference = next(filter(None, (library.global_reference(obj, module, reduced) for module in modules)), None)
    if reference:
        return resolve, (walk.reference(obj),)
    return instances.reduce_fields(walk, obj)


def _opaque(walk: Walk, obj: Any) -> Any:
    return walk.opaque(obj)


def _sealed_off(walk: Walk, obj: Any) -> Any:
    """A frame leads to all of the interpreter."""
    return walk.opaque(obj, [])


def _generator(walk: Walk, generator: Any) -> Any:
    frame = next(filter(None, (getattr(generator, f"{kind}_frame", None) for kind in ("gi", "cr", "ag"))), None)
    if frame is None:
        return walk.opaque(generator, [])
    walk.note_code(frame.f_code, frame.f_globals)
    walk.facts.finalizes |= facts_of(frame.f_code).cleans_up
    # Before 3.11 the frame holds the variables, and from then on the generator does.
    held = [part for holder in (generator, frame) for part in gc.get_referents(holder)]
    skipped = (frame, frame.f_builtins, vars(Place.main))
    return walk.opaque(generator, [part for part in held if not any(part is other for other in skipped)])


def _cached_function(walk: Walk, wrapper: Any) -> Any:
    named = library.global_reference(wrapper, wrapper.__module__, getattr(wrapper, "__qualname__", None))
    if named:
        return resolve, (walk.reference(wrapper),)
    info = wrapper.cache_info()
    if info.hits or info.misses:
        # Every call moves a counter, so the counters and the entries tell of any change.
        return walk.unsavable(wrapper, [tuple(info), *gc.get_referents(wrapper)])
    state = {name: value for name, value in vars(wrapper).items() if name != "cache_parameters"}
    arguments = (wrapper.__wrapped__, info.maxsize, wrapper.cache_parameters()["typed"])
    return new_cached_function, arguments, state, None, None, instances.update_attributes


def new_cached_function(function: Any, size: int | None, typed: bool) -> Any:
    return __import__("functools").lru_cache(size, typed)(function)


def _builtin_function(walk: Walk, function: Any) -> Any:
    owner = function.__self__
    if owner is None or isinstance(owner, types.ModuleType):
        return by_protocol(walk, function)
    walk.facts.mentions.add(function.__name__)
    return getattr, (owner, function.__name__)


def _wrapped_method(walk: Walk, method: Any) -> Any:
    return type(method), (method.__func__,), dict(vars(method)), None, None, replace_attributes


def replace_attributes(obj: Any, attributes: dict[str, Any]) -> None:
    vars(obj).clear()
    vars(obj).update(attributes)


def _dict_view(walk: Walk, view: Any) -> Any:
    return new_dict_view, (gc.get_referents(view)[-1], type(view).__name__.rpartition("_")[2])


def new_dict_view(mapping: dict[Any, Any], kind: str) -> Any:
    return getattr(instances.native_base(type(mapping)), kind)(mapping)


def _lock(walk: Walk, lock: Any) -> Any:
    if not repr(lock).startswith("<unlocked"):
        return walk.opaque(lock)
    return new_lock, (isinstance(lock, _thread.LockType),)


def new_lock(simple: bool) -> Any:
    return _thread.allocate_lock() if simple else _thread.RLock()


def _weak_reference(walk: Walk, reference: Any) -> Any:
    target = reference()
    walk.facts.finalizes = True
    simple = (
        target is not None and reference.__callback__ is None and type(reference).__module__ in ("builtins", "weakref")
    )
    return (new_weak_reference, (target,)) if simple else walk.opaque(reference, [target])


def new_weak_reference(target: Any) -> Any:
    return __import__("weakref").ref(target)


def _counter(walk: Walk, counter: Any) -> Any:
    """`itertools.count` cannot be pickled from 3.14 on, but shows all of its state."""
    numbers = repr(counter)[len("count(") : -1].split(", ")
    return (
        (itertools.count, tuple(map(int, numbers)))
        if all(n.lstrip("-").isdigit() for n in numbers)
        else _opaque(walk, counter)
    )


def _enum_member(walk: Walk, member: Any) -> Any:
    cls = type(member)
    raw = instances.reducer_for(cls) if walk.owns(cls) else None
    if raw:
        return raw(walk, member)
    return (
        (enum_member, (cls, member._name_))
        if cls._member_map_.get(member._name_) is member
        else (cls, (member._value_,))
    )


def enum_member(cls: Any, name: str) -> Any:
    return cls._member_map_[name]


def _type_variable(walk: Walk, variable: Any) -> Any:
    variance = (variable.__covariant__, variable.__contravariant__)
    return new_type_variable, (variable.__name__, variable.__constraints__, variable.__bound__, *variance)


_type_variables: dict[tuple[Any, ...], Any] = {}


def new_type_variable(*key: Any) -> Any:
    name, constraints, bound, covariant, contravariant = key
    make = __import__("typing").TypeVar
    made = make(name, *constraints, bound=bound, covariant=covariant, contravariant=contravariant)
    return _type_variables.setdefault(key, made)


def _decimal_context(walk: Walk, context: Any) -> Any:
    """The fields of the current context are `state:decimal`, and only a replay tells which one was current then."""
    is_current = context is sys.modules[type(context).__module__].getcontext()
    return walk.unsavable(context, []) if is_current else by_protocol(walk, context)


def _patcher(walk: Walk, patcher: Any) -> Any:
    """A `mock.patch` names its target in a string, and can be stopped only as the very object that was started."""
    getter = patcher.getter
    held = getattr(getter, "args", None) or [cell.cell_contents for cell in getter.__closure__ or ()]
    walk.facts.mentions.add("patch")
    walk.facts.strings.update(one for one in held if type(one) is str)
    raw = None if "is_local" in vars(patcher) else instances.reducer_for(type(patcher))
    return raw(walk, patcher) if raw else walk.opaque(patcher)


def _promise(is_done: Callable[[Any], bool]) -> Plan:
    def reduce(walk: Walk, obj: Any) -> Any:
        raw = instances.reducer_for(type(obj))
        walk.facts.under_way |= not is_done(obj)
        return raw(walk, obj) if raw and not walk.facts.under_way else walk.opaque(obj)

    return Plan(reduce)


def _inert(reducer: Reducer = by_protocol) -> Plan:
    return Plan(reducer, inert=True)


_STREAMS = "FileIO BufferedReader BufferedWriter BufferedRandom TextIOWrapper"
_ITERATORS = "list_iterator list_reverseiterator tuple_iterator range_iterator longrange_iterator bytes_iterator"
_ITERATORS += " str_iterator str_ascii_iterator map filter zip enumerate reversed bytearray"

#: By the name of a class or of any of its bases.
_PLANS: dict[str, Plan] = {
    "builtins.function": Plan(definitions.reduce_function),
    "builtins.type": Plan(definitions.reduce_class),
    "builtins.module": Plan(definitions.reduce_module),
    "builtins.cell": Plan(definitions.reduce_cell),
    "builtins.code": _inert(definitions.reduce_code),
    "builtins.method": Plan(lambda walk, it: (types.MethodType, (it.__func__, it.__self__)), inert=True, plain=False),
    "builtins.builtin_function_or_method": Plan(_builtin_function, inert=True, plain=False),
    "builtins.mappingproxy": _inert(lambda walk, proxy: (types.MappingProxyType, (gc.get_referents(proxy)[0],))),
    **dict.fromkeys(("builtins.generator", "builtins.coroutine", "builtins.async_generator"), Plan(_generator)),
    **dict.fromkeys(("builtins.frame", "builtins.traceback"), Plan(_sealed_off)),
    **dict.fromkeys(
        ("builtins.dict_keys", "builtins.dict_values", "builtins.dict_items"), Plan(_dict_view, plain=True)
    ),
    **dict.fromkeys(("builtins.complex", "builtins.range", "builtins.slice", "builtins.method-wrapper"), _inert()),
    **dict.fromkeys((f"builtins.{kind}_descriptor" for kind in ("method", "wrapper", "member", "getset")), _inert()),
    **dict.fromkeys(("_thread.lock", "_thread.RLock"), Plan(_lock)),
    **dict.fromkeys(("builtins.weakref", "weakref.ReferenceType"), Plan(_weak_reference)),
    **dict.fromkeys((f"_io.{name}" for name in _STREAMS.split()), Plan(handles.reduce_stream)),
    "_contextvars.ContextVar": Plan(lambda walk, it: walk.opaque(it, [it.get(None), *gc.get_referents(it)])),
    "threading.Thread": Plan(lambda walk, it: walk.opaque(it, [type(it), vars(it)])),
    "re.Match": _inert(lambda walk, it: walk.unsavable(it, [it.re, it.string, it.regs, it.pos, it.endpos])),
    "sqlite3.Connection": Plan(handles.reduce_database),
    "_socket.socket": Plan(handles.reduce_socket),
    "mmap.mmap": Plan(handles.reduce_memory_map),
    "functools._lru_cache_wrapper": Plan(_cached_function),
    "itertools.count": Plan(_counter),
    "decimal.Context": Plan(_decimal_context),
    "typing.TypeVar": _inert(_type_variable),
    "logging.Logger": _inert(),
    "logging.Handler": Plan(logs.reduce_handler),
    "concurrent.Future": _promise(lambda future: future.done()),
    "multiprocessing.ApplyResult": _promise(lambda result: result.ready()),
    "unittest._patch": Plan(_patcher),
}
#: The same, but not for the session's subclasses, which may add state.
_LIBRARY_PLANS: dict[str, Plan] = {
    "builtins.property": Plan(lambda walk, it: (type(it), (it.fget, it.fset, it.fdel, it.__doc__))),
    **dict.fromkeys(("builtins.staticmethod", "builtins.classmethod"), Plan(_wrapped_method)),
    **dict.fromkeys((f"builtins.{name}" for name in _ITERATORS.split()), Plan(by_protocol)),
    **dict.fromkeys((f"datetime.{name}" for name in ("date", "time", "timedelta", "tzinfo")), _inert()),
    **dict.fromkeys(("decimal.Decimal", "fractions.Fraction", "uuid.UUID", "re.Pattern", "enum.Enum"), _inert()),
    **dict.fromkeys(("typing._Final", "types.GenericAlias", "types.UnionType", "typing.Union"), _inert()),
    **dict.fromkeys(("_collections._tuplegetter", "collections._tuplegetter"), _inert()),
    "pathlib.PurePath": _inert(lambda walk, path: (type(path), (str(path),))),
}
_PLAIN = {"collections.Counter", "collections.OrderedDict", "collections.deque"}
_CONTAINERS = (dict, list, OrderedDict, defaultdict, deque)
_library_plans: dict[type, Plan] = {}


def _names(cls: type) -> list[str]:
    return [
        f"{top_level(base.__module__)}.{base.__name__}"
        for base in cls.__mro__
        if library.library_module(base.__module__)
    ]


def _declared_plan(names: list[str], *, for_subclass: bool) -> Plan | None:
    """What the kernel or an adapter says of the nearest of these classes. The session's subclasses may add state."""
    for name in names:
        package, _, cls = name.partition(".")
        plan = _PLANS.get(name) or (None if for_subclass else _LIBRARY_PLANS.get(name))
        if package == "builtins":
            # Some native classes do not say which package they are of.
            own = next((one.plans[name] for one in packages.adapters.values() if name in one.plans), None)
        else:
            adapter = packages.adapters.get(package)
            own = adapter and (adapter.plans.get(cls) or _plan_from_lists(adapter, cls))
        if own and (own.inherited or not for_subclass):
            plan = own
        if plan and not (for_subclass and plan.inert):
            return plan
    return None


def _plan_from_lists(adapter: Adapter, cls: str) -> Plan | None:
    if cls in adapter.opaque:
        return Plan(_opaque, inherited=True)
    return Plan(by_protocol, inert=cls in adapter.immutable) if cls in (*adapter.pickled, *adapter.immutable) else None


def plan_for(cls: type) -> Plan:
    if library.library_module(cls.__module__) is None:
        # Not cached, which would keep a redefined class alive.
        return _session_plan(cls)
    if cls not in _library_plans:
        plan = _library_plans[cls] = (_declared_plan(_names(cls), for_subclass=False) or _library_plan(cls)).copy()
        adapter = packages.adapters.get(top_level(cls.__module__))
        plan.storage &= bool(adapter and adapter.stores_columns)
    return _library_plans[cls]


def _session_plan(cls: type) -> Plan:
    if issubclass(cls, Enum):
        return Plan(_enum_member, storage=False)
    declared = _declared_plan(_names(cls), for_subclass=True)
    reduce = declared.reduce if declared else _session_reducer(cls)
    return Plan(_finalizing(reduce) if _has_finalizer(cls) else reduce, storage=False)


def _has_finalizer(cls: type) -> bool:
    return isinstance(getattr(cls, "__del__", None), types.FunctionType)


def _finalizing(reduce: Reducer) -> Reducer:
    """Dropping such an object runs code, and a load may make objects that it does not keep."""

    def finalizing(walk: Walk, obj: Any) -> Any:
        walk.facts.finalizes = True
        walk.refuse(obj)
        return reduce(walk, obj)

    return finalizing


def _session_reducer(cls: type) -> Reducer:
    raw = instances.reducer_for(cls)
    # A native base may hide state, and its own way of being pickled may leave the subclass's out.
    if raw is None:
        return _opaque
    savable = not _hashing_has_effects(cls)

    def reduce(walk: Walk, obj: Any) -> Any:
        if not savable:
            walk.refuse(obj)
        finalizers = _finalizers(obj) if getweakrefcount(obj) else []
        walk.facts.finalizes |= bool(finalizers)
        return walk.opaque(obj, [raw(walk, obj)[:3], finalizers]) if finalizers else raw(walk, obj)

    return reduce


def _finalizers(obj: Any) -> list[Any]:
    """What `weakref.finalize` will call. It keeps that in a table of its own."""
    callbacks: list[Any] = [one.__callback__ for one in getweakrefs(obj) if type(one) is ref]
    return [one.peek()[1:] for one in callbacks if type(one).__name__ == "finalize" and one.alive]


def _hashing_has_effects(cls: Any) -> bool:
    """Loading a dictionary or a set hashes and compares its keys, which a fresh run does not do again."""
    todo = [cls.__hash__, cls.__eq__] if cls.__hash__ else []
    for function in todo:
        if type(function) is types.FunctionType and not library.library_module(function.__globals__.get("__name__")):
            facts = facts_of(function.__code__)
            if facts.assigns or not facts.mentions.isdisjoint(_MUTATORS):
                return True
            spaces = [function.__globals__, *map(vars, cls.__mro__)]
            called = [space[name] for space in spaces for name in facts.mentions & space.keys()]
            called = [one.fget if type(one) is property else one for one in called]
            todo += [one for one in called if type(one) is types.FunctionType and not any(one is f for f in todo)]
    return False


def _library_plan(cls: type) -> Plan:
    """Field by field where all fields can be seen, since a class's own pickle may leave some out or have effects."""
    package = top_level(cls.__module__)
    reduce = instances.reducer_for(cls)
    if reduce and packages.is_trusted(package) and _makes_its_own_objects(cls):
        reduce = _with_attributes
    if reduce is None:
        # A dictionary's iterator pickles to a list's, and nothing shows what another native pickle leaves out.
        trusted = packages.is_trusted(package) and cls.__module__ not in ("builtins", "itertools")
        reduce = _opaque if not trusted else by_protocol if in_stdlib(package) else _with_attributes
    return Plan(_finalizing(reduce) if _has_finalizer(cls) else reduce, plain=_names(cls)[0] in _PLAIN)


def _makes_its_own_objects(cls: type) -> bool:
    """It may intern them, or stand for a global, and its own pickle then says how to get the very object."""
    own = [vars(base) for base in cls.__mro__ if base.__module__ != "builtins"]
    hooked = any(hook in space for space in own for hook in ("__reduce__", "__reduce_ex__", "__getnewargs__"))
    interns = any("__new__" in space for space in own) or in_stdlib(top_level(cls.__module__))
    return hooked and interns and instances.native_base(cls) not in _CONTAINERS


def _with_attributes(walk: Walk, obj: Any) -> Any:
    """By the class's own pickle, and the attributes beside it, which that may leave out."""
    reduced = by_protocol(walk, obj)
    attributes = {name: value for name, value in instances.attributes_of(obj).items() if "cache" not in str(name)}
    if not attributes or reduced[0] is resolve or reduced[0] is unseen:
        return reduced
    make, arguments, state, items, pairs, setter = (*reduced, None, None, None, None)[:6]
    return make, arguments, (state, setter, attributes), items, pairs, set_state_and_attributes


def set_state_and_attributes(obj: Any, saved: tuple[Any, Any, dict[str, Any]]) -> None:
    state, setter, attributes = saved
    if setter or (state is not None and hasattr(obj, "__setstate__")):
        (setter or type(obj).__setstate__)(obj, state)
    elif state is not None:
        in_dictionary, in_slots = state if type(state) is tuple else (state, {})
        instances.update_attributes(obj, in_dictionary)
        definitions.set_attributes(obj, in_slots)
    instances.update_attributes(obj, attributes)
