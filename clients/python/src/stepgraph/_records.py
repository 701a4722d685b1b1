"""What the server answers, with the library's names in snake case."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")


class StepStatus(str, Enum):
    PENDING = "pending"
    EXECUTING = "executing"
    SUCCESS = "success"
    FAILED = "failed"
    STALE = "stale"

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True)
class Record:
    #: The server's JSON, with any fields that are newer than this client.
    raw: dict[str, Any] = field(default_factory=dict, repr=False, compare=False, kw_only=True)


@dataclass(frozen=True)
class StepDefinition(Record):
    id: str
    source: str
    volatile: bool = False
    once: bool = False
    may_raise: bool = False


@dataclass(frozen=True)
class Reason(Record):
    kind: str
    message: str
    name: str | None = None
    step: str | None = None
    by: list[str] | None = None


@dataclass(frozen=True)
class Frame(Record):
    step: str
    line: int
    function: str | None = None


@dataclass(frozen=True)
class StepError(Record):
    type: str
    message: str
    traceback: str
    frames: list[Frame]


@dataclass(frozen=True)
class Display(Record):
    #: By MIME type. Binary types such as `image/png` are base64.
    data: dict[str, str]
    metadata: dict[str, Any] | None = None
    id: str | None = None


@dataclass(frozen=True)
class Output(Record):
    #: `stream`, `display`, `result` or `error`.
    type: str
    stream: str | None = None
    text: str | None = None
    data: dict[str, str] | None = None
    error: StepError | None = None


@dataclass(frozen=True)
class StepFiles(Record):
    reads: list[str]
    writes: list[str]


@dataclass(frozen=True, kw_only=True)
class Step(StepDefinition):
    status: StepStatus
    outputs: list[Output]
    stdout: str
    stderr: str
    displays: list[Display]
    reads: list[str]
    writes: list[str]
    mutates: list[str]
    files: StepFiles
    effects: list[str]
    duration_ms: float
    #: The trailing expression as text, and as itself when it is small plain JSON.
    repr: str | None = None
    value: Any = None
    error: StepError | None = None
    blocked_by: list[str] | None = None
    reason: Reason | None = None


@dataclass(frozen=True)
class StepVersion(Record):
    source: str
    at: str


@dataclass(frozen=True)
class Edge(Record):
    from_: str
    to: str
    names: list[str]


@dataclass(frozen=True)
class Plan(Record):
    will_run: list[str]
    might_run: list[str]
    reused: list[str]
    blocked: list[str]
    reasons: dict[str, Reason]


@dataclass(frozen=True)
class DisplacedFile(Record):
    path: str
    message: str
    trash: str | None = None


@dataclass(frozen=True)
class RunReport(Record):
    ok: bool
    cancelled: bool
    executed: list[str]
    replayed: list[str]
    reused: list[str]
    failed: list[str]
    blocked: list[str]
    reasons: dict[str, Reason]
    displaced_files: list[DisplacedFile]
    warnings: list[str]
    duration_ms: float
    saved_ms: float
    removed_files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PeekResult(Record):
    stdout: str
    stderr: str
    displays: list[Display]
    repr: str | None = None
    error: StepError | None = None


@dataclass(frozen=True)
class ValueSummary(Record):
    type: str
    preview: str
    length: int | None = None
    shape: list[int] | None = None
    columns: list[str] | None = None
    keys: list[str] | None = None


@dataclass(frozen=True)
class Event(Record):
    #: Such as `step-start`, `output`, `display`, `step-end` or `warning`.
    type: str
    id: str | None = None
    reason: Reason | None = None
    stream: str | None = None
    text: str | None = None
    display: Display | None = None
    status: StepStatus | None = None
    duration_ms: float | None = None
    message: str | None = None


@dataclass(frozen=True)
class SessionInfo(Record):
    runtime: str
    language: str
    sandbox: str
    file_tracking: str
    #: Paths on the server.
    workspace: str
    state_dir: str


@dataclass(frozen=True)
class Package(Record):
    name: str
    version: str


@dataclass(frozen=True)
class Failure(Record):
    kind: str
    message: str
    subject: str | None = None
    step: str | None = None
    error: StepError | None = None


@dataclass(frozen=True)
class Suspect(Record):
    step: str
    score: float
    reasons: list[str]


@dataclass(frozen=True)
class Diagnosis(Record):
    failure: Failure
    suspects: list[Suspect]
    text: str


@dataclass(frozen=True)
class ToolImage(Record):
    media_type: str
    #: Base64.
    data: str


@dataclass(frozen=True)
class ToolResult(Record):
    is_error: bool
    text: str
    images: list[ToolImage]
    value: Any = None


@dataclass(frozen=True)
class AnalysisError(Record):
    code: str
    message: str
    line: int | None = None


@dataclass(frozen=True)
class GraphNode(Record):
    id: str
    source: str
    status: StepStatus
    reads: set[str]
    writes: set[str]
    mutates: set[str]
    output: Any = None
    analysis_error: AnalysisError | None = None


@cache
def _camel_case(name: str) -> str:
    return re.sub(r"_(.?)", lambda match: match[1].upper(), name)


def given(**arguments: Any) -> dict[str, Any]:
    """The arguments that are not `None`, under the server's names."""
    return {_camel_case(name): value for name, value in arguments.items() if value is not None}


def parse(kind: type[T], data: Any) -> T:
    return cast(T, _parser(cast(Any, kind))(data))


@cache
def _parser(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return _parser(arguments[0])
    if origin in (list, set):
        item = _parser(arguments[0])
        return lambda data: origin(map(item, data))
    if origin is dict:
        item = _parser(arguments[1])
        return lambda data: {key: item(value) for key, value in data.items()}
    if is_dataclass(kind):
        record: Any = kind
        fields = [(name, _camel_case(name), _parser(hint)) for name, hint in get_type_hints(kind).items()]
        return lambda data: record(raw=data, **{name: item(data[key]) for name, key, item in fields if key in data})
    return StepStatus if kind is StepStatus else lambda data: data
