"""The state of a walk: the current scope, what is surely bound, and where uses are noted."""

from __future__ import annotations

import ast

import stepgraph_uses as known
from stepgraph_scopes import CLASS, MODULE, Scope
from stepgraph_uses import Flow, Uses

# `bound` is a bit mask of the names whose earlier value can no longer be seen. It only grows along a path, so one
# pass over a loop is enough. Its lowest bit marks a path that has jumped away.
JUMPED = 1
# Masks take room in proportion to the square of this. Further names are never taken as surely bound.
MAX_BITS = 20_000
LOCAL = ""


def join(one: int, other: int) -> int:
    """What holds after either of two paths."""
    if (one ^ other) & JUMPED:
        return other if one & JUMPED else one
    return one & other


class Tracker:
    def __init__(self, trust_builtins: bool) -> None:
        self.trust_builtins = trust_builtins
        self.trusted: set[str] = set()
        self.reads: set[str] = set()
        self.deletes: set[str] = set()
        # A flow may feed itself or an earlier one.
        self.has_loop = False
        self.scope = self.module = Scope(MODULE)
        self.bound = 0
        self.last_bit = JUMPED
        self.unbound: set[str] = set()
        self.flow = Flow(0)
        # Where uses go: the flow itself, or its `code` inside a function.
        self.uses: Uses = self.flow
        # The names that the value being computed may hold parts of.
        self.held: list[str] = []

    def load(self, name: str) -> None:
        name = self.scope.mangle(name)
        owner = self.scope.owner(name)
        if owner is not None:
            self.held.append(LOCAL)
            if owner.kind != CLASS:
                return
            # A class body falls back on the global of a name that it has not bound yet.
            owner.used_own = True
            if self.bound & owner.bits.get(name, 0) and name not in owner.deleted:
                return
        self.held.append(name)
        self.uses.reads.add(name)
        if name in known.DYNAMIC_NAMES:
            self.uses.dynamic = True
        if self.uses is self.flow and (not self.bound & self.module.bits.get(name, 0) or name in self.unbound):
            self.reads.add(name)

    def bind(self, name: str, *, delete: bool = False) -> None:
        name = self.scope.mangle(name)
        owner = self.scope.owner(name)
        if owner is None:
            self.uses.writes.add(name)
            if self.uses is not self.flow:
                return
            owner = self.module
            if delete:
                self.deletes.add(name)
                self.unbound.add(name)
            else:
                self.unbound.discard(name)
        if owner.kind in (MODULE, CLASS):
            if name not in owner.bits and self.last_bit.bit_length() < MAX_BITS:
                self.last_bit = owner.bits[name] = self.last_bit << 1
            bit = owner.bits.get(name, 0)
            if bit and not self.bound & bit:
                self.bound |= bit

    def is_builtin(self, node: ast.AST, names: frozenset[str] | tuple[str, ...]) -> bool:
        if not (self.trust_builtins and isinstance(node, ast.Name) and node.id in names):
            return False
        if self.scope.owner(node.id) is not None:
            return False
        self.trusted.add(node.id)
        return True

    def makes(self, kind: int) -> None:
        if self.uses is self.flow and kind > self.flow.kind:
            self.flow.kind = kind

    def mutate(self, start: int) -> None:
        for name in self.held[start:]:
            if name:
                self.uses.mutates.add(name)
            else:
                self.uses.mutates_local = True

    def touch(self, start: int) -> None:
        for name in self.held[start:]:
            if name:
                self.uses.touches.add(name)
            else:
                self.uses.touches_local = True

    def defer(self) -> tuple[Uses, Scope, int, list[str]]:
        """Starts on code that runs later. `resume` ends it."""
        state = (self.uses, self.scope, self.bound, self.held)
        self.uses = self.flow.code = self.flow.code or Uses()
        self.held = []
        return state

    def resume(self, state: tuple[Uses, Scope, int, list[str]]) -> None:
        self.uses, self.scope, self.bound, self.held = state
