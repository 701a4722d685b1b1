"""Source in, names out: the globals that one step may read, bind and change. Runs no step.

Every set errs on the large side, except `sure_writes`. Only the standard library's cheapest modules are imported,
because each kernel loads this file as it starts.
"""

from __future__ import annotations

import ast

from stepgraph_scopes import name_bound_by
from stepgraph_statements import Walker
from stepgraph_tracker import JUMPED
from stepgraph_uses import DYNAMIC_AT_TOP_LEVEL, DYNAMIC_NAMES, RESTLESS, Flow, Uses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class Analysis:
    """What one step does to the globals."""

    def __init__(self, walker: Walker) -> None:
        self.flows = walker.flows
        self.has_loop = walker.has_loop
        self._bits = walker.module.bits
        #: Whose earlier value directly executed code may load. Builtins count.
        self.reads = walker.reads
        #: Bound or deleted by directly executed code.
        self.writes: set[str] = set()
        #: Surely bound or deleted when the step ends normally.
        self.sure_writes = {name for name, bit in self._bits.items() if walker.bound & bit}
        self.deletes = walker.deletes
        #: Changed in place by the code's own words. A property, an operator or a `defaultdict` may change more.
        self.mutates: set[str] = set()
        #: The roots of `x.a = `, `x[i] = ` and `del x[i]`.
        self.assigns_into: set[str] = set()
        #: Loaded and bound by the step's functions, generator expressions and lazy annotations, whenever those run.
        self.deferred_reads: set[str] = set()
        self.deferred_writes: set[str] = set()
        #: The deferred names whose earlier value may matter while this step runs.
        self.call_reads: set[str] = set()
        #: The deferred writes that may happen while this step runs.
        self.call_writes: set[str] = set()
        self.star_imports = walker.star_imports
        #: Code that may run can reach globals without naming them.
        self.dynamic = False
        #: Builtins taken to be the real ones. If the namespace has one of these, analyze without that trust.
        self.trusted = walker.trusted

        self._definitions: dict[str, list[Uses]] = {}
        for flow in self.flows:
            self.writes |= flow.writes
            self.assigns_into |= flow.assigns
            self.dynamic |= flow.dynamic
            if flow.code:
                self.deferred_reads |= flow.code.reads
                self.deferred_writes |= flow.code.writes
                for name in flow.writes if flow.plain else ():
                    self._definitions.setdefault(name, []).append(flow.code)
        self._follow_mutations(self._follow_calls())

    def uses_through(self, names: Iterable[str]) -> set[str]:
        """The globals that this step's definitions use, if code from elsewhere loads `names` while the step runs.

        `call_reads` cannot know that an earlier step's `main()` calls the `helper` that this step defines.
        """
        return {name for code in self._reachable(names, set()) for name in code.reads | code.writes}

    def settled_before_flows(self) -> list[list[str]]:
        """For each flow, the names that are surely bound from its start on, and were not from an earlier flow's."""
        masks, mask = [], -1
        for flow in reversed(self.flows):
            if mask & flow.bound != mask:
                mask &= flow.bound
            masks.append(mask)
        names = {bit.bit_length(): name for name, bit in self._bits.items()}
        settled, before = [], JUMPED
        for mask in reversed(masks):
            gained, found = mask & ~before, []
            before |= mask
            while gained:
                if top := names.get(gained.bit_length()):
                    found.append(top)
                gained ^= 1 << gained.bit_length() - 1
            settled.append(found)
        return settled

    def _reachable(self, names: Iterable[str], seen: set[str]) -> list[Uses]:
        found, stack = [], list(names)
        while stack:
            name = stack.pop()
            if name in self._definitions and name not in seen:
                seen.add(name)
                for code in self._definitions[name]:
                    found.append(code)
                    stack += code.reads
        return found

    def _follow_calls(self) -> set[str]:
        """Fills in what the step's own functions may do while it runs, and returns what they may mutate."""
        mutated: set[str] = set()
        if not any(flow.code for flow in self.flows):
            return mutated
        seen: set[str] = set()
        last = 0
        for flow in self.flows:
            # Code already followed with fewer names bound has nothing to add.
            if last & ~flow.bound:
                seen = set()
            last = flow.bound
            running = [flow.code] if flow.code and not flow.plain else []
            loaded = flow.reads.union(*(code.reads for code in running))
            running += self._reachable(loaded, seen)
            if flow.dynamic or any(code.dynamic for code in running):
                self.dynamic = True
                running += self._reachable(self._definitions, seen)
            for code in running:
                used = code.reads | code.writes
                self.call_reads.update(name for name in used if not flow.bound & self._bits.get(name, 0))
                self.call_writes |= code.writes
                mutated |= code.mutates | code.touches
        return mutated

    def _follow_mutations(self, mutated: set[str]) -> None:
        """After `y = x`, a change to `y` is one to `x`."""
        if self.has_loop:
            for flow in self.flows:
                mutated |= flow.mutates | flow.touches
        while True:
            count = len(mutated)
            for flow in reversed(self.flows):
                if not (mutated.isdisjoint(flow.writes) and mutated.isdisjoint(flow.mutates)):
                    mutated |= flow.sources
                    if flow.code:
                        mutated |= flow.code.reads
                mutated |= flow.mutates
                mutated |= flow.touches
            if not self.has_loop or len(mutated) == count:
                break
        self.mutates = mutated - self.trusted


def analyze(tree: ast.Module, *, trust_builtins: bool = True) -> Analysis:
    """`trust_builtins` takes `len`, `print` and the like to be Python's own, unless this step rebinds them."""
    walker = Walker(trust_builtins)
    try:
        walker.block(tree.body)
    except RecursionError:
        walker = _walk_without_scopes(tree)
    analysis = Analysis(walker)
    trusted = analysis.trusted
    if trusted and (analysis.star_imports or trusted & analysis.writes or trusted & analysis.deferred_writes):
        return analyze(tree, trust_builtins=False)
    return analysis


def _walk_without_scopes(tree: ast.Module) -> Walker:
    """For a tree too deep to recurse over: every name is a global, and anything may happen to it."""
    walker = Walker(False)
    flow = Flow(0)
    for node in ast.walk(tree):
        name = node.id if isinstance(node, ast.Name) else name_bound_by(node)
        if name:
            flow.reads.add(name)
            if not isinstance(getattr(node, "ctx", None), ast.Load):
                flow.writes.add(name)
        elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            walker.star_imports.append("." * node.level + (node.module or ""))
    flow.mutates = flow.sources = flow.assigns = flow.reads
    flow.kind = RESTLESS
    # Private names are mangled in classes, so the names seen here may not be all.
    flow.dynamic = any(name in DYNAMIC_NAMES or name in DYNAMIC_AT_TOP_LEVEL or name[:2] == "__" for name in flow.reads)
    flow.code = Uses()
    flow.code.reads = flow.code.mutates = flow.reads
    flow.code.writes = flow.writes
    walker.flows.append(flow)
    walker.reads, walker.deletes = set(flow.reads), set(flow.writes)
    return walker
