"""The step tools in Pydantic AI.

pip install ./clients/python pydantic-ai
python examples/pydantic_ai_agent.py PROVIDER:MODEL "What is the sum of the primes below a million?"
"""

import sys

from pydantic_ai import Agent
from pydantic_ai.models import Model

from stepgraph import Session, step_tools

INSTRUCTIONS = "Work in small steps of Python. To correct or vary something, edit the step that did it."


def solve(model: Model | str, task: str) -> str:
    with Session.open(timeout_ms=60_000) as session:
        agent = Agent(model, instructions=INSTRUCTIONS, tools=step_tools(session))
        return agent.run_sync(task).output


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(solve(sys.argv[1], sys.argv[2]))
