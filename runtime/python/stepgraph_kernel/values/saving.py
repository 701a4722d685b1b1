"""Saves the values of a group of locations as blobs, and loads them back.

The first blob is a pickle. The others are the chunks of its large buffers.
"""

from __future__ import annotations

import ast
import sys
import warnings
from _pickle import Pickler, Unpickler
from io import BytesIO

from ..support import ident
from . import sentinels, sets
from .buffers import LARGE, chunks_of, hash_chunks
from .library import known, moved_modules, nan_reference
from .plans import plan_for
from .postponed import postponed
from .walk import HookedPickler, Walk, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from .facts import Facts

#: Code objects are good only in the interpreter that compiled them.
_FORMAT = f"2 {sys.implementation.cache_tag}\n".encode()
#: The first format loads alike, but its digests were taken in another way.
_FIRST_FORMAT = b"1" + _FORMAT[1:]
_CONTAINERS = frozenset((dict, list, set, frozenset, bytearray))
#: For each load that is under way. One may start another, for a class that it needs.
_chunks_being_loaded: list[list[Any]] = []
_finishers: list[dict[Callable[[list[Any]], None], list[Any]]] = []


class Saved:
    def __init__(self) -> None:
        self.hashes: list[str] = []
        #: Each gives its blob. A chunk is asked for only if the host lacks it, since that may take a copy.
        self.contents: list[Callable[[], Any]] = []
        self.size = 0


class _Chunks:
    def __init__(self, start: int, count: int) -> None:
        self.place = (start, count)


def load_chunks(start: int, count: int) -> list[Any]:
    return _chunks_being_loaded[-1][start : start + count]


def after_load(finish: Callable[[list[Any]], None], obj: Any) -> None:
    """Has `finish` called when the load that is under way ends, with all the objects that were given for it."""
    _finishers[-1].setdefault(finish, []).append(obj)


class _Unhooked(Pickler):
    """Without a `persistent_id`, which would be called for every number and string."""

    __slots__ = ("reducer_override",)


class _Saver(Walk):
    saving = True

    def __init__(self, facts: dict[str, Facts]) -> None:
        super().__init__(facts, plan_for)
        self.saved = Saved()
        self.sets: dict[int, set[Any]] = {}
        self.buffers: list[tuple[int, int]] = []
        self._all = list(facts.values())
        self._frozen: dict[int, tuple[Any, ...]] = {}

    def reduce(self, obj: Any) -> Any:
        if type(obj) is _Chunks:
            return load_chunks, obj.place
        if type(obj) is sentinels.Sentinel:
            return obj.recipe
        if obj is resolve:
            return NotImplemented
        plan = self.plan(type(obj))
        reference = self.reference(obj) if not plan.inert or callable(obj) else None
        return plan.reduce(self, obj) if reference is None else (resolve, (reference,))

    def visit(self, obj: Any) -> Any:
        kind = type(obj)
        if kind not in _CONTAINERS:
            return nan_reference(obj) if kind is float and obj != obj else None
        if kind is frozenset and obj:
            if ident(obj) not in self._frozen:
                self._frozen[ident(obj)] = (obj, (len(self._frozen), list(obj), sets.layout_of(obj)))
            return self._frozen[ident(obj)][1]
        if ident(obj) in known:
            return self.reference(obj)
        if kind is set:
            self.sets[ident(obj)] = obj
        return None

    def out_of_band(self, buffer: Any) -> bool:
        if buffer.raw().nbytes < LARGE:
            return True
        self.buffers.append(self.content(None, None, buffer.raw).place)
        return False

    def content(self, key: Any, owner: Any, view: Callable[[], Any]) -> Any:
        hashes = next((facts.buffers[key] for facts in self._all if key in facts.buffers), None)
        views: list[memoryview] = []

        def chunk(at: int) -> memoryview:
            if not views:
                views.extend(chunks_of(view()))
            return views[at]

        hashes = hashes or hash_chunks(view())
        saved = self.saved
        place = _Chunks(len(saved.hashes), len(hashes))
        saved.hashes += hashes
        saved.contents += [lambda at=at: chunk(at) for at in range(len(hashes))]
        saved.size += _size(key, view)
        return place

    def shares(self, owner: Any) -> bool:
        return any(ident(owner) in facts.members for facts in self._all)


def _size(key: Any, view: Callable[[], Any]) -> int:
    if key is None:
        return int(view().nbytes)
    _, shape, _, size = key
    for length in shape:
        size *= length
    return int(size)


def save(
    values: dict[str, Any], facts: dict[str, Facts], neighbours: Iterable[Any] = (), note: Any = None
) -> Saved | None:
    """None if some part cannot be saved. `neighbours` are the other values that the step could reach.

    `note` is plain data, which `load` gives back.
    """
    saver, file = _Saver(facts), BytesIO()
    file.write(_FORMAT)
    pickler: Any
    if any(one.special for one in facts.values()):
        pickler = HookedPickler(file, saver.reduce, saver.visit, buffer_callback=saver.out_of_band)
    else:
        pickler = _Unhooked(file, 5, buffer_callback=saver.out_of_band)
        pickler.reducer_override = saver.reduce
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sentinels.announce(pickler, facts.values(), [*values.values(), *neighbours])
            # Anchors first, so that an instance is rebuilt after its class.
            pickler.dump(sorted(values.items(), key=lambda item: not item[0].startswith("def:")))
            layouts = [(items, list(items), sets.layout_of(items)) for items in saver.sets.values()]
            pickler.dump(([(location, one.digest) for location, one in facts.items()], list(values), layouts, note))
    except Exception:
        return None
    main = repr(saver.buffers).encode() + b"\n" + file.getvalue()
    saved = saver.saved
    saved.hashes.insert(0, postponed.hash_of(main))
    saved.contents.insert(0, lambda: main)
    saved.size += len(main)
    return saved


class _Loader(Unpickler):
    def __init__(self, file: Any, buffers: list[bytearray]) -> None:
        super().__init__(file, buffers=buffers)
        self._frozen: dict[int, frozenset[Any]] = {}

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(moved_modules.get(module, module), name)

    def persistent_load(self, saved: Any) -> Any:
        if isinstance(saved[0], str):
            return resolve(saved)
        if saved[0] not in self._frozen:
            self._frozen[saved[0]] = sets.frozen(*saved[1:])
        return self._frozen[saved[0]]


def load(blobs: list[Any]) -> tuple[dict[str, Any], dict[str, str], Any]:
    """The values by location, the digest that each had, and the note."""
    file, chunks = BytesIO(blobs[0]), blobs[1:]
    places = ast.literal_eval(file.readline().decode())
    version = file.readline()
    if version not in (_FORMAT, _FIRST_FORMAT):
        raise ValueError("another version of Python saved it")
    loader = _Loader(file, [bytearray().join(chunks[start : start + count]) for start, count in places])
    _chunks_being_loaded.append(chunks)
    _finishers.append({})
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            loader.load()
            values = dict(loader.load())
            digests, order, layouts, note = loader.load()
        for layout in layouts:
            sets.refill(*layout)
        for finish, objects in _finishers[-1].items():
            finish(objects)
    finally:
        _chunks_being_loaded.pop()
        _finishers.pop()
    return {location: values[location] for location in order}, dict(digests if version == _FORMAT else ()), note
