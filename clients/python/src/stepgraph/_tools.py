"""The server's step tools as plain functions, which is how most Python agent frameworks take tools."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, Literal

from ._errors import StepgraphError
from ._session import Session

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}


def step_tools(session: Session) -> list[Callable[..., str]]:
    """`run_step`, `edit_step` and the others, each with a signature and a docstring for the model.

    They return the text for the model, also when a step fails or the arguments make no sense.
    """
    return [_function(session, **definition) for definition in session.tool_definitions()]


def _annotation(schema: dict[str, Any]) -> Any:
    literal: Any = Literal
    return literal[tuple(schema["enum"])] if "enum" in schema else _TYPES.get(str(schema.get("type")), Any)


def _function(session: Session, name: str, description: str, parameters: dict[str, Any]) -> Callable[..., str]:
    properties, required = parameters.get("properties", {}), parameters.get("required", [])
    kind = Parameter.POSITIONAL_OR_KEYWORD
    arguments = [Parameter(key, kind, annotation=_annotation(properties[key])) for key in required] + [
        Parameter(key, kind, default=None, annotation=_annotation(schema) | None)
        for key, schema in properties.items()
        if key not in required
    ]
    signature = Signature(arguments, return_annotation=str)

    def function(*args: Any, **named: Any) -> str:
        try:
            return session.call_tool(name, signature.bind(*args, **named).arguments).text
        except StepgraphError as error:
            if error.code != "BAD_ARGUMENT":
                raise
            return error.message

    described = "".join(f"\n    {key}: {schema.get('description', f'The {key}')}" for key, schema in properties.items())
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{description}\n\nArgs:{described}" if described else description
    function.__annotations__ = {**{one.name: one.annotation for one in arguments}, "return": str}
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
