"""An executor for smolagents: `CodeAgent(tools=..., model=..., executor=StepgraphExecutor())`."""

from __future__ import annotations

import json
import secrets
from functools import partial
from hashlib import sha256
from typing import Any

from smolagents.agent_types import AgentType
from smolagents.local_python_executor import DEFAULT_MAX_LEN_OUTPUT, CodeOutput, InterpreterError, PythonExecutor
from smolagents.utils import truncate_content

from stepgraph_wire import UnconvertibleError, encode

from ._errors import StepgraphError
from ._records import RunReport, Step, StepStatus
from ._session import Session

__all__ = ["StepgraphExecutor"]

_TIME_LIMIT_MS = 600_000
_FINISHED = "_FinalAnswer"
_PRELUDE = f"""class {_FINISHED}(BaseException):
    pass


def final_answer(*args, **kwargs):
    _send_final_answer(*args, **kwargs)
    raise {_FINISHED}
"""
_ROLLED_BACK = "This code was rolled back: it left no variables and no files. Earlier variables are as they were."


class StepgraphExecutor(PythonExecutor):  # type: ignore[misc, unused-ignore]
    """Runs each of the agent's code actions as a step, on a real and contained interpreter.

    An action that fails leaves no trace. Tools and managed agents run in this process, and are never called again when
    a step is replayed. `options` are those of `Session.open`: with `state_dir`, or `url` and `id`, an executor in a
    later process finds the variables and files as they were.
    """

    def __init__(self, *, max_print_outputs_length: int = DEFAULT_MAX_LEN_OUTPUT, **options: Any) -> None:
        self.session = Session.open(**{"timeout_ms": _TIME_LIMIT_MS, **options})
        #: `CodeAgent` looks here for what a failed action printed.
        self.state: dict[str, Any] = {"_print_outputs": ""}
        self._max_length = max_print_outputs_length
        self._own_functions = dict(options.get("functions") or {})
        self._is_temporary = options.get("url") is not None and options.get("id") is None
        self._answers: list[Any] = []
        self._ids = [step.id for step in self.session.definitions()]
        self._unbound: dict[str, str] = {}
        self._is_settled = False

    def send_tools(self, tools: dict[str, Any]) -> None:
        finish = tools.get("final_answer", lambda answer: answer)
        functions = {
            **self._own_functions,
            **{name: partial(_call_tool, tool) for name, tool in tools.items() if name != "final_answer"},
            "_send_final_answer": lambda *args, **named: self._answers.append(finish(*args, **named)),
        }
        self.session.set_functions(functions, recorded=list(functions))

    def send_variables(self, variables: dict[str, Any]) -> None:
        """Each is an input under a name of its own, so that a new value does not change what earlier steps saw."""
        for name, value in zip(variables, map(_unwrapped, variables.values()), strict=True):
            try:
                digest = sha256(json.dumps([name, encode(value)]).encode()).hexdigest()
            except UnconvertibleError as error:
                raise StepgraphError("UNCONVERTIBLE", f"Cannot give the agent `{name}`: {error}.") from None
            if not name.isidentifier():
                raise StepgraphError("BAD_ARGUMENT", f"{name!r} is not the name of a variable.")
            self._unbound[name] = f"_input_{digest[:16]}"
            self.session.set(self._unbound[name], value)

    def __call__(self, code_action: str) -> CodeOutput:
        self.state["_print_outputs"] = ""
        self._prepare()
        self._answers.clear()
        self._is_settled = False
        # `final_answer` ends an action by raising, and what the action did until then must stay.
        id = self._add("action", code_action, may_raise=True)
        report = self.session.run(retry_failed=False)
        step = self.session.get_step(id)
        logs = self.state["_print_outputs"] = truncate_content(step.stdout + step.stderr, self._max_length)
        if not _is_good(step):
            self._settle()
            raise InterpreterError(_failure_text(step, report, self._max_length))
        self._is_settled = True
        output = self._answers[-1] if self._answers else step.repr if step.value is None else step.value
        return CodeOutput(output=output, logs=logs, is_final_answer=bool(self._answers))

    def cleanup(self) -> None:
        """`CodeAgent` calls it at the end of its `with` block."""
        if self._is_temporary:
            self._is_temporary = False
            self.session.delete()
        self.session.close()

    def _prepare(self) -> None:
        if not self._is_settled:
            self._settle()
        if "final_answer" not in self._ids:
            self._ids.append(self.session.add_step("final_answer", _PRELUDE))
        if self._unbound:
            self._add("variables", "\n".join(f"{name} = {input}" for name, input in self._unbound.items()))
            self._unbound.clear()

    def _add(self, kind: str, source: str, *, may_raise: bool = False) -> str:
        # Recorded calls go by a step's id, so an action never gets that of one that was removed.
        id = f"{kind}-{len(self._ids)}-{secrets.token_hex(3)}"
        self._ids.append(self.session.add_step(id, source, may_raise=may_raise))
        return id

    def _settle(self) -> None:
        """Takes back the last action if it failed, or if an interrupt or a crash cut it short."""
        self._ids = [step.id for step in self.session.definitions()]
        if self._ids and self._ids[-1].startswith("action-"):
            last = self.session.get_step(self._ids[-1])
            if not _is_good(last) and not (last.status == StepStatus.STALE and _ended_well(last)):
                self.session.remove_step(self._ids.pop())
                self.session.run(retry_failed=False)
        self._is_settled = True


def _unwrapped(value: Any) -> Any:
    """An agent's own results, such as an image, come in a wrapper."""
    return value.to_raw() if isinstance(value, AgentType) else value


def _call_tool(tool: Any, /, *args: Any, **named: Any) -> Any:
    return _unwrapped(tool(*args, **named))


def _ended_well(step: Step) -> bool:
    return step.error is None or step.error.type.endswith(_FINISHED)


def _is_good(step: Step) -> bool:
    return step.status == StepStatus.SUCCESS and _ended_well(step)


def _failure_text(step: Step, report: RunReport, max_length: int) -> str:
    if step.error is None:
        reason = report.reasons.get(step.id)
        return f"This code did not run: {reason.message if reason else step.status}"
    error = step.error.traceback.strip() or f"{step.error.type}: {step.error.message}"
    return f"{truncate_content(error, max_length)}\n{_ROLLED_BACK}"
