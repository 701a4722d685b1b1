// The agent and the workflow whose state the fixtures hold. The release that made a fixture and today's code both
// build them from here, so each function takes the library as its first argument.
import * as z from "zod";

export const calling = (name, args) => ({ toolCalls: [{ name, arguments: args }] });

/** `called(tool, args)` hears of each call of a tool, and is awaited. */
export function shopAgent({ Agent, tool }, { called, ...options }) {
  const define = (name, parameters, result, more) =>
    tool({
      name,
      description: `The shop's ${name}.`,
      parameters: z.object(parameters),
      run: async (args) => {
        await called(name, args);
        return result;
      },
      ...more,
    });
  const tools = [
    define("price", { item: z.string() }, 21),
    define("refund", { cents: z.number() }, "refunded", { needsApproval: true }),
    define("notify", { text: z.string() }, "sent"),
  ];
  return new Agent({ tools, memory: true, session: { sandbox: "auto" }, ...options });
}

/** `ran(name, data, context)` hears of each function that starts, and is awaited. */
export function orderFlow({ Workflow }, { stateDir, writer, ran }) {
  const node = (name, work) => async (data, context) => {
    await ran(name, data, context);
    return work(data);
  };
  const quote = node("quote", (order) => ({ order, cents: 2n ** 60n, at: new Date(0), tags: new Set(["new"]) }));
  return new Workflow("orders", { stateDir })
    .node("quote", quote)
    .node("write", writer, { mapInput: ({ order }) => `Describe ${order}.` })
    .loop(
      "polish",
      node("polish", (text) => `${text}!`),
      { maxIterations: 2 },
    )
    .parallel("act", {
      pay: { run: node("pay", (text) => `paid for ${text}`), needsApproval: true },
      log: node("log", (text) => text.length),
    });
}
