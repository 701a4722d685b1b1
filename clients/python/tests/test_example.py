"""It needs Pydantic AI, so the slow tier runs it."""

import runpy
from pathlib import Path

import pytest

pytest.importorskip("pydantic_ai")

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def test_the_step_tools_work_in_pydantic_ai():
    calls = [
        ToolCallPart("run_step", {"id": "n", "source": "n = 6"}),
        ToolCallPart("run_step", {"source": "print(n * 7)"}),
        ToolCallPart("edit_step", {"id": "n", "source": "n = 10"}),
    ]

    def reply(messages, info):
        schema = next(tool for tool in info.function_tools if tool.name == "run_step").parameters_json_schema
        assert schema["required"] == ["source"]
        assert schema["properties"]["id"]["description"]
        return ModelResponse([calls.pop(0) if calls else TextPart(messages[-1].parts[0].content)])

    solve = runpy.run_path(str(Path(__file__).parents[3] / "examples/pydantic_ai_agent.py"))["solve"]
    assert "70" in solve(FunctionModel(reply), "Multiply.")
