import pandas as pd
from smolagents import ChatMessage, CodeAgent, Model, tool

from stepgraph.smolagents import StepgraphExecutor


class ScriptedModel(Model):
    def __init__(self, *actions):
        super().__init__()
        self.actions = list(actions)

    def generate(self, messages, **_):
        return ChatMessage(role="assistant", content=f"Thought: Next.\n<code>\n{self.actions.pop(0)}\n</code>")


def agent_of(executor, *actions, **options):
    options = {"tools": [], "verbosity_level": -1, **options}
    return CodeAgent(model=ScriptedModel(*actions), executor=executor, **options)


def make_order_tool(orders):
    @tool
    def order(item: str, count: int) -> int:
        """Places an order, and gives its number.

        Args:
            item: What to order.
            count: How many.
        """
        orders.append((item, count))
        return len(orders)

    return order


def test_tools_variables_and_the_final_answer(server):
    orders, executor = [], StepgraphExecutor(**server)
    actions = [
        "low = stock[stock.n < 5]\nnumbers = [order(item, count=9) for item in low.item]\nprint('ordered')\nnumbers",
        "open('log.txt', 'w').write('done')\ntry:\n    final_answer((numbers, low))\nexcept Exception: pass\n1 / 0",
    ]
    stock = pd.DataFrame({"item": ["tea", "jam"], "n": [2, 8]})
    with agent_of(executor, *actions, tools=[make_order_tool(orders)]) as agent:
        numbers, low = agent.run("Restock.", additional_args={"stock": stock})
        assert (numbers, orders) == ([1], [("tea", 9)])
        pd.testing.assert_frame_equal(low, stock.iloc[:1])
        assert agent.memory.steps[1].observations == "Execution logs:\nordered\nLast output from code snippet:\n[1]"
        assert executor.session.download("log.txt") == b"done"

        # A new value for a variable does not run the earlier actions again.
        agent.model.actions = ["final_answer((len(stock), len(low)))"]
        assert agent.run("Again.", additional_args={"stock": pd.concat([stock] * 3)}, reset=False) == (6, 1)
        assert len(orders) == 1


def test_an_action_that_fails_leaves_no_trace(server):
    actions = [
        "items = [1]",
        "items.append(2)\nextra = 1\nopen('part.txt', 'w').close()\nprint('so far')\n1 / 0",
        "import os\nfinal_answer([items, 'extra' in globals(), os.listdir()])",
    ]
    with agent_of(StepgraphExecutor(**server), *actions) as agent:
        assert agent.run("Go.") == [[1], False, []]
        failed = agent.memory.steps[2]
        assert "ZeroDivisionError" in failed.error.message
        assert "so far" in failed.observations


def test_a_later_agent_resumes_and_no_tool_acts_twice(server):
    orders = []
    tools = [make_order_tool(orders)]
    # A generator cannot be saved, so its step is replayed.
    first = ["number = order('tea', 1)\nfeed = (number + n for n in range(3))", "final_answer(next(feed))"]
    executor = StepgraphExecutor(**server, id="resumed")
    with agent_of(executor, *first, tools=tools) as agent:
        assert agent.run("Go.") == 1
        executor.session.add_step("action-cut-short", "order('jam', 1)")
    with agent_of(StepgraphExecutor(**server, id="resumed"), "final_answer(next(feed))", tools=tools) as agent:
        assert agent.run("Go on.") == 2
    assert orders == [("tea", 1)]


def test_an_image_that_one_run_gives_can_be_given_to_the_next(server):
    actions = ["from PIL import Image\nfinal_answer(Image.new('RGB', (3, 2)))", "final_answer(picture.size)"]
    with agent_of(StepgraphExecutor(**server), *actions) as agent:
        assert agent.run("Measure.", additional_args={"picture": agent.run("Draw.")}) == (3, 2)


def test_a_managed_agent_is_called_from_a_step(server):
    with agent_of(StepgraphExecutor(**server), "final_answer(6 * 7)", name="helper", description="Helps.") as helper:
        manager = agent_of(
            StepgraphExecutor(**server), "final_answer(helper(task='Multiply.'))", managed_agents=[helper]
        )
        with manager:
            assert "42" in manager.run("Ask.")
