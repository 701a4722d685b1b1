// Two code agents study the same orders side by side, and a third writes up what they found.
// The models are scripted, so it needs no key; the Python that they write really runs, in a sandbox.
// For a real model, give each agent createModel({ model: "..." }) from "stepgraph/models".
import { Agent } from "stepgraph/agent";
import { ScriptedModel } from "stepgraph/models";
import { Workflow } from "stepgraph/workflow";

const LOAD = 'import csv\nwith open("orders.csv") as f:\n    orders = list(csv.DictReader(f))\n';

/** Writes this code as a step, then answers with what the step printed after "FOUND". */
function analyst(code) {
  const answer = ({ messages }) => /FOUND ([^"\\]+)/.exec(JSON.stringify(messages.at(-1)))[1];
  return new Agent({ model: new ScriptedModel([`\`\`\`python\n${LOAD}${code}\n\`\`\``, answer]) });
}

const revenue = analyst('print("FOUND", sum(int(o["price"]) for o in orders))');
const favourite = analyst('import statistics\nprint("FOUND", statistics.mode(o["item"] for o in orders))');
const writer = new Agent({
  preset: "chat",
  model: new ScriptedModel(({ messages }) => {
    const [, total, item] = /Revenue: (\d+)\. Favourite: (\w+)/.exec(JSON.stringify(messages));
    return `We took ${total}, and ${item} sold most often.`;
  }),
});

const about = (text) => (content) => ({ text, files: [{ name: "orders.csv", content }] });

const flow = new Workflow("weekly-report")
  .parallel("study", {
    revenue: { run: revenue, mapInput: about("What is the total revenue?") },
    favourite: { run: favourite, mapInput: about("Which item is ordered most often?") },
  })
  .node("write", writer, {
    mapInput: (found) => `Write one sentence. Revenue: ${found.revenue}. Favourite: ${found.favourite}.`,
  });

try {
  for await (const event of flow.stream("item,price\ntea,3\ncake,5\ntea,4\n")) {
    console.log(`${event.path}: ${JSON.stringify(event.data)} (${event.report.usage.modelCalls} model calls)`);
    if (event.final) console.log(`\n${event.result}`);
  }
} finally {
  await Promise.all([revenue, favourite, writer, flow].map((each) => each.close()));
}
