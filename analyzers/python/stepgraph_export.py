"""Analyses as JSON, for the host. analyzers/python-decode.ts reads this form."""

from __future__ import annotations

import ast
import builtins
import json

from stepgraph_analyzer import analyze
from stepgraph_uses import Flow, Uses


def _names(names: set[str]) -> str:
    return " ".join(sorted(names)) if names else ""


def _uses(uses: Uses) -> list[object]:
    return [*map(_names, (uses.reads, uses.writes, uses.mutates, uses.assigns, uses.touches)), uses.dynamic]


def _flow(flow: Flow, settled: list[str]) -> list[object]:
    names = (_names(flow.sources), " ".join(settled), " ".join(flow.modules))
    return [_uses(flow), *names, flow.kind, flow.plain, flow.code and _uses(flow.code)]


def _describe(source: str, trust_builtins: bool) -> object:
    try:
        found = analyze(ast.parse(source), trust_builtins=trust_builtins)
    except SyntaxError as error:
        if error.msg.startswith(("too many nested", "too many levels")):
            return {"limit": error.msg}
        line = error.lineno or source.count("\n", 0, max(source.find("\0"), 0)) + 1
        return {"syntax": error.msg, "line": line}
    except UnicodeEncodeError as error:
        return {"syntax": error.reason, "line": source.count("\n", 0, error.start) + 1}
    except (RecursionError, MemoryError) as error:
        return {"limit": str(error)}
    sets = (found.reads, found.writes, found.sure_writes, found.deferred_reads, found.deferred_writes, found.call_reads)
    flows = list(map(_flow, found.flows, found.settled_before_flows()))
    return [*map(_names, sets), _names(found.trusted), bool(found.star_imports), found.has_loop, flows]


def describe(sources: str, trust_builtins: bool) -> str:
    return json.dumps([_describe(source, trust_builtins) for source in json.loads(sources)], check_circular=False)


def builtin_names() -> str:
    return _names(set(dir(builtins)))
