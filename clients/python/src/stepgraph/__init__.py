"""Edit a step of a program, re-run only what is stale, and get what a fresh run gives.

This is a client of `stepgraph serve`. `stepgraph.aio` has the same for asyncio, and `stepgraph.smolagents` an executor.
"""

from ._errors import StepgraphError
from ._graph import ExecutionStateGraph, get_reads, get_writes, infer_edges
from ._records import (
    Diagnosis,
    Event,
    GraphNode,
    PeekResult,
    Plan,
    RunReport,
    Step,
    StepDefinition,
    StepStatus,
    ToolResult,
    ValueSummary,
)
from ._session import Session
from ._tools import step_tools
from .aio import AsyncSession

__all__ = [
    "AsyncSession",
    "Diagnosis",
    "Event",
    "ExecutionStateGraph",
    "GraphNode",
    "PeekResult",
    "Plan",
    "RunReport",
    "Session",
    "Step",
    "StepDefinition",
    "StepStatus",
    "StepgraphError",
    "ToolResult",
    "ValueSummary",
    "get_reads",
    "get_writes",
    "infer_edges",
    "step_tools",
]
