"""What compiled code can touch, read from its bytecode. This covers functions whose source is long gone."""

from __future__ import annotations

import sys
from opcode import opmap
from types import CodeType

from .support import digest, ident

_LOAD_GLOBAL = opmap["LOAD_GLOBAL"]
_GLOBAL_SHIFT = 1 if sys.version_info >= (3, 11) else 0
_OTHER_GLOBALS = {
    opmap.get(name) for name in ("LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS")
}
_STORES = {opmap["STORE_ATTR"], opmap["DELETE_ATTR"]}
_ASSIGNS = {*_STORES, opmap["STORE_GLOBAL"], opmap["STORE_SUBSCR"], opmap["DELETE_SUBSCR"]}
_IMPORT_NAME, _IMPORT_FROM, _EXTENDED_ARG = opmap["IMPORT_NAME"], opmap["IMPORT_FROM"], opmap["EXTENDED_ARG"]
_HANDLERS = {opmap.get(name) for name in ("PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH")}
_SHAPE = (
    *("co_name", "co_qualname", "co_code", "co_exceptiontable", "co_flags", "co_names", "co_varnames"),
    *("co_freevars", "co_cellvars", "co_argcount", "co_posonlyargcount", "co_kwonlyargcount"),
)
_LONGEST_STRING = 10_000


class Uses:
    """What some code mentions. Nested functions count, whether or not they are ever called."""

    __slots__ = ("globals", "imports", "mentions", "stored", "strings")

    def __init__(self) -> None:
        self.globals: set[str] = set()
        #: Every global, attribute and imported name.
        self.mentions: set[str] = set()
        #: Attributes that it assigns or deletes.
        self.stored: set[str] = set()
        #: Modules, and for `from a import b` also `a.b`, which may be one.
        self.imports: set[str] = set()
        self.strings: set[str] = set()

    def add(self, other: Uses, *, with_globals: bool = True) -> None:
        if with_globals:
            self.globals |= other.globals
        self.mentions |= other.mentions
        self.stored |= other.stored
        self.imports |= other.imports
        self.strings |= other.strings


class CodeFacts(Uses):
    __slots__ = ("assigned_globals", "assigns", "cleans_up", "code", "digest", "own_imports")

    def __init__(self, code: CodeType) -> None:
        super().__init__()
        # Held so that its address is not reused while this is cached.
        self.code = code
        self.mentions.update(code.co_names)
        self.assigned_globals: set[str] = set()
        self._read_instructions(code)
        #: It has a `try` or a `with`, which runs when a suspended generator is dropped.
        self.cleans_up = not _HANDLERS.isdisjoint(code.co_code[::2])
        #: It may assign to something other than its own variables.
        self.assigns = not _ASSIGNS.isdisjoint(code.co_code[::2]) or (
            bool(code.co_freevars) and opmap["STORE_DEREF"] in code.co_code[::2]
        )
        #: The imports outside its functions.
        self.own_imports = set(self.imports)
        constants = [self._constant(value) for value in code.co_consts]
        #: Leaves out the file and the line numbers, so that a comment changes nothing.
        self.digest = digest([getattr(code, field, None) for field in _SHAPE], constants)

    def _read_instructions(self, code: CodeType) -> None:
        names, data = code.co_names, code.co_code
        extended, module = 0, ""
        for op, low in zip(data[::2], data[1::2], strict=True):
            argument = extended | low
            extended = argument << 8 if op == _EXTENDED_ARG else 0
            if op == _LOAD_GLOBAL:
                self.globals.add(names[argument >> _GLOBAL_SHIFT])
            elif op in _OTHER_GLOBALS:
                self.globals.add(names[argument])
                if op == opmap["STORE_GLOBAL"]:
                    self.assigned_globals.add(names[argument])
            elif op in _STORES:
                self.stored.add(names[argument])
            elif op == _IMPORT_NAME:
                module = names[argument]
                self.imports.add(module)
            elif op == _IMPORT_FROM:
                self.imports.add(f"{module}.{names[argument]}")

    def _constant(self, value: object) -> object:
        if isinstance(value, CodeType):
            inner = facts_of(value)
            self.add(inner)
            return inner.digest
        if isinstance(value, tuple | frozenset):
            return type(value).__name__, [self._constant(item) for item in value]
        if isinstance(value, str) and len(value) < _LONGEST_STRING:
            self.strings.add(value)
        # In hexadecimal, since there is a limit on the digits of a decimal one.
        return type(value).__name__, hex(value) if isinstance(value, int) else value


_cache: dict[int, CodeFacts] = {}


def facts_of(code: CodeType) -> CodeFacts:
    facts = _cache.get(ident(code))
    if facts is None:
        if len(_cache) > 20_000:
            _cache.clear()
        facts = _cache[ident(code)] = CodeFacts(code)
    return facts
