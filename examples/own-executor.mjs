// You execute the steps; the graph only says which. Here the executor is a `node:vm` context.
import vm from "node:vm";
import { ExecutionStateGraph, StepStatus } from "stepgraph";

const graph = await ExecutionStateGraph.create({ language: "javascript" });
const namespace = vm.createContext({});

function executeStale() {
  const stale = graph.staleSteps();
  for (const id of stale) {
    try {
      graph.recordOutput(id, vm.runInContext(graph.getNode(id).source, namespace), StepStatus.SUCCESS);
    } catch (error) {
      graph.recordOutput(id, { error: error.message }, StepStatus.FAILED);
      throw error;
    }
  }
  console.log(`executed ${stale.join(", ")}; the total is ${graph.getNode("total").output}`);
}

graph.addStep("prices", "var prices = [10, 30]");
graph.addStep("rate", "var rate = 2");
graph.addStep("extra", "prices.push(5)");
graph.addStep("total", "(prices[0] + prices[1] + prices[2]) * rate");
executeStale();

graph.editStep("rate", "var rate = 3");
executeStale();

// The list already holds the old extra, so the step that makes it is stale too.
graph.editStep("extra", "prices.push(10)");
executeStale();
