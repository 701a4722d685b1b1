import { Agent } from "stepgraph/agent";
import { ScriptedModel } from "stepgraph/models"; // for a real one: createModel({ model: "…" })

const model = new ScriptedModel([
  "```python\n# step: prices\nprices = [10, 30]\n```\n```python\n# step: total\nprint(sum(prices))\n```",
  "```python\n# step: prices\nprices = [10, 30, 2]\n```", // edits its first step, and `total` runs again
  "The total is 42.",
]);
const agent = new Agent({ model });
const { answer, script } = await agent.run("Add up the prices.");
console.log(`${answer}\n\n${script}`);
await agent.close();
