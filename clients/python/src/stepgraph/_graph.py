"""Analysis and the graph, for callers who execute steps themselves. Nothing here runs a step."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, Literal

from ._errors import StepgraphError
from ._http import Http, path_of
from ._private import PrivateServer
from ._records import GraphNode, StepStatus, given, parse
from ._session import listed

Language = Literal["python", "javascript"]

#: Graphs that were collected. A request from inside the collector could interrupt another, so they are deleted later.
_collected: list[tuple[Http, str, int]] = []


def _connect(url: str | None, token: str | None) -> Http:
    """The private server stays until this process ends. It starts no kernel, so it needs no sandbox."""
    return PrivateServer.acquire([], {}, shared=True).http if url is None else Http(url, token)


def _analyze(what: str, body: dict[str, Any], url: str | None, token: str | None) -> Any:
    http = _connect(url, token)
    try:
        return http.call("POST", path_of("analysis", what), body)
    finally:
        if url is not None:
            http.close()


def get_reads(
    source: str, *, language: Language = "python", url: str | None = None, token: str | None = None
) -> set[str]:
    """The globals whose earlier value `source`, or a function that it defines, may load. Builtins count."""
    return set(_analyze("names", given(source=source, language=language), url, token)["reads"])


def get_writes(
    source: str, *, language: Language = "python", url: str | None = None, token: str | None = None
) -> set[str]:
    """The globals that `source`, or a function that it defines, may bind or delete."""
    return set(_analyze("names", given(source=source, language=language), url, token)["writes"])


def infer_edges(
    steps: Iterable[tuple[str, str]], *, language: Language = "python", url: str | None = None, token: str | None = None
) -> list[tuple[str, str]]:
    """The data-flow edges among steps given as `(id, source)` in program order."""
    return [(start, end) for start, end in _analyze("edges", given(steps=list(steps), language=language), url, token)]


class ExecutionStateGraph:
    """Steps, their statuses and the data flow between them. Outputs stay in this process, and may be any object."""

    def __init__(
        self, *, language: Language = "python", url: str | None = None, token: str | None = None, _saved: Any = None
    ) -> None:
        with suppress(IndexError):
            while True:
                _delete(*_collected.pop())
        self._http = _connect(url, token)
        self._id: str = self._http.call("POST", "/graphs", given(language=language, saved=_saved))["id"]
        self._outputs: dict[str, Any] = {}
        self._finalizer = weakref.finalize(self, _collected.append, (self._http, self._id, os.getpid()))

    @classmethod
    def create(
        cls, *, language: Language = "python", url: str | None = None, token: str | None = None
    ) -> ExecutionStateGraph:
        return cls(language=language, url=url, token=token)

    @classmethod
    def from_json(cls, saved: Any, *, url: str | None = None, token: str | None = None) -> ExecutionStateGraph:
        """Takes what `to_json` gave, or its JSON text."""
        try:
            saved = json.loads(saved) if isinstance(saved, str) else saved
            outputs = {step["id"]: step.get("output") for step in saved["steps"]}
            bare = {**saved, "steps": [{**step, "output": None} for step in saved["steps"]]}
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise StepgraphError("BAD_ARGUMENT", f"This is no saved graph: {error!r}") from None
        graph = cls(url=url, token=token, _saved=bare)
        graph._outputs = outputs
        return graph

    def to_json(self) -> dict[str, Any]:
        """Outputs are included as they are, so they survive only as far as they are JSON."""
        saved = self._get("saved")
        return {**saved, "steps": [{**step, "output": self._outputs.get(step["id"])} for step in saved["steps"]]}

    def add_step(self, id: str, source: str, *, before: str | None = None) -> str:
        self._change(kind="addStep", id=id, source=source, before=before)
        return id

    def edit_step(self, id: str, source: str) -> None:
        """Marks the step and all that may be affected stale. The same source changes nothing."""
        self._change(kind="editStep", id=id, source=source)

    def move_step(self, id: str, *, before: str | None = None) -> None:
        self._change(kind="moveStep", id=id, before=before)

    def remove_step(self, id: str) -> None:
        self._change(kind="removeStep", id=id)
        self._outputs.pop(id, None)

    def add_edge(self, from_id: str, to_id: str) -> None:
        """Adds a dependency that analysis cannot see, such as a file."""
        self._change(kind="addEdge", from_=from_id, to=to_id)

    def record_output(self, id: str, output: Any, status: StepStatus = StepStatus.SUCCESS) -> None:
        """Call it for every execution."""
        self._change(kind="recordOutput", id=id, status=status)
        self._outputs[id] = output

    def stale_steps(self) -> list[str]:
        """What to execute, in order."""
        return parse(list[str], self._get("stale"))

    def get_node(self, id: str) -> GraphNode:
        return self._node(self._get("steps", id))

    def get_ancestors(self, id: str, names: Iterable[str] | None = None) -> list[str]:
        """In program order. With `names`, only those that may bind or mutate one of them."""
        wanted = listed(names)
        return parse(list[str], self._get("steps", id, "ancestors", names=None if wanted is None else ",".join(wanted)))

    def get_subgraph_from(self, id: str) -> list[str]:
        """Every descendant, in program order."""
        return parse(list[str], self._get("steps", id, "descendants"))

    def graph(self) -> Any:
        """A `networkx.DiGraph`. Nodes have the attributes of `get_node`, and edges `variables` and `manual`."""
        try:
            import networkx
        except ImportError as error:
            raise StepgraphError("MISSING_PACKAGE", "graph() needs networkx: pip install networkx") from error
        drawn, graph = self._get(), networkx.DiGraph()
        for node in map(self._node, drawn["nodes"]):
            graph.add_node(node.id, **{one.name: getattr(node, one.name) for one in fields(node) if one.name != "raw"})
        for edge in drawn["edges"]:
            graph.add_edge(edge["from"], edge["to"], variables=edge["variables"], manual=edge["manual"])
        return graph

    def close(self) -> None:
        """Frees the server's copy at once."""
        if self._finalizer.detach():
            _delete(self._http, self._id, os.getpid())
            self._http.close()

    def _node(self, data: Any) -> GraphNode:
        return replace(parse(GraphNode, data), output=self._outputs.get(data["id"]))

    def _get(self, *segments: str, **query: str | None) -> Any:
        return self._http.call("GET", path_of("graphs", self._id, *segments, **query))

    def _change(self, **change: Any) -> None:
        self._http.call("POST", path_of("graphs", self._id, "changes"), given(**change))


def _delete(http: Http, id: str, owner: int) -> None:
    if owner == os.getpid():
        http.discard(path_of("graphs", id))
