import networkx
import pytest

from stepgraph import ExecutionStateGraph, StepgraphError, StepStatus, get_reads, get_writes, infer_edges


def test_names_and_edges():
    assert get_reads("result = x + y\nprint(result)") == {"print", "x", "y"}
    assert get_writes("const a = b", language="javascript") == {"a"}
    assert infer_edges([("a", "x = 10"), ("b", "y = x + 5"), ("c", "z = y * 2")]) == [("a", "b"), ("b", "c")]
    with pytest.raises(StepgraphError) as raised:
        get_reads("x = 1\ny = (")
    assert (raised.value.code, raised.value.line) == ("SYNTAX_ERROR", 2)


def test_a_graph_says_what_the_caller_must_execute():
    graph, output = ExecutionStateGraph(), object()
    for id, source in [("make", "xs = []"), ("grow", "xs.append(1)"), ("other", "n = 2")]:
        graph.record_output(graph.add_step(id, source), output, StepStatus.SUCCESS)
    graph.edit_step("grow", "xs.append(2)")
    assert graph.stale_steps() == ["make", "grow"]
    node = graph.get_node("grow")
    assert (node.status, node.output, node.mutates) == (StepStatus.STALE, output, {"xs"})
    assert (graph.get_ancestors("grow", {"xs"}), graph.get_ancestors("grow", set())) == (["make"], [])

    graph.add_edge("grow", "other")
    assert graph.get_subgraph_from("make") == ["grow", "other"]
    with pytest.raises(StepgraphError, match="CYCLE"):
        graph.add_edge("other", "make")
    drawn = ExecutionStateGraph.from_json(graph.to_json()).graph()
    assert list(networkx.topological_sort(drawn)) == ["make", "grow", "other"]
    assert (drawn.edges["make", "grow"]["variables"], drawn.nodes["make"]["output"]) == (["xs"], output)
