// An agent's run with all that goes wrong in a long one, against a provider's strict fake.
import { expect } from "vitest";
import { type AgentEvent, type Tool, ToolResult } from "../../src/agent/index.js";
import type { Model } from "../../src/models/index.js";
import { call, edit, fastKernel, open, step } from "../agent/support.js";
import { tempFolder } from "../support/environment.js";
import type { Content } from "../support/model-wire.js";
import { png, SVG } from "./fakes/images.js";
import { type Fake, startFake } from "./fakes/server.js";

const FIGURE = `import base64
class Figure:
    def _repr_png_(self):
        return base64.b64decode("${png(640).data}")
`;

const screenshot: Tool = {
  name: "screenshot",
  description: "Takes a screenshot.",
  parameters: { type: "object", properties: { width: { type: "number" }, fail: { type: "boolean" } } },
  run({ width, fail }: { width: number; fail?: boolean }) {
    const text = `A page. ${"Words on the page. ".repeat(300)}`;
    return new ToolResult([{ type: "text", text }, width ? png(width) : SVG], { isError: fail });
  },
};

const lookUp: Tool = {
  name: "look_up",
  description: "Finds a record.",
  parameters: {
    type: "object",
    anyOf: [
      { type: "object", properties: { id: { type: "number" } }, required: ["id"] },
      { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
    ],
  },
  run: () => "Found.",
};

function turn(number: number): Content {
  const id = `s${Math.floor((number - 1) / 8)}`;
  const both = (...replies: Content[]) => ({ toolCalls: replies.flatMap((reply) => reply.toolCalls ?? []) });
  return [
    { ...call("run_step", '{"source": "total = sum([1, 2' as never), stopReason: "length" } as const,
    step(id, `${FIGURE}display(Figure())\nraise ValueError("not yet")`),
    edit(id, `${FIGURE}display(Figure())`),
    both(call("screenshot", { width: 2400, fail: true }), call("screenshot", { width: 300 })),
    call("screenshot", { width: 9000 }),
    { text: "Half of a sen", stopReason: "length" } as const,
    call("screenshot", { width: 0 }),
    call("screenshot", { width: 2400 }),
  ][number % 8]!;
}

interface Run {
  readonly turns: number;
  readonly stream: boolean;
  /** In place of the fake's usual client. */
  readonly modelAt?: (baseUrl: string) => Model;
}

/** Halfway, the run is cancelled, and a new agent with one more tool resumes it. A second task follows. */
export async function longRun(fake: Fake, { turns, stream, modelAt }: Run): Promise<void> {
  let number = 0;
  const server = await startFake(fake, (body) => {
    if (!body.tools) return "A summary.";
    return ++number < turns ? turn(number) : "Done.";
  });
  const events: AgentEvent[] = [];
  const cancelling = new AbortController();
  const stateDir = tempFolder();
  const start = (tools: Tool[]) => {
    const model = modelAt?.(server.baseUrl) ?? server.model();
    // The longer runs have room for over 20 images.
    const context = { window: turns > 100 ? 90_000 : 14_000 };
    const agent = open({ model, tools, stateDir, context, maxRevisions: turns, ...fastKernel });
    for (const type of ["compaction", "request-repair", "tool-end"] as const)
      agent.on(type, (event) => events.push(event));
    if (stream) agent.on("text-delta", () => {});
    return agent;
  };

  const first = start([screenshot]);
  first.on("turn-end", (event) => event.turn === turns / 2 && cancelling.abort());
  const cancelled = await first.run("Work.", { conversation: "long", signal: cancelling.signal });
  expect(cancelled.status, cancelled.reason?.message).toBe("cancelled");
  await first.close();

  const second = start([screenshot, lookUp]);
  const report = await second.resume(cancelled.id);
  expect(report, report.reason?.message).toMatchObject({ status: "completed", answer: "Done.", turns });
  expect(await second.run("And again.", { conversation: "long" })).toMatchObject({ status: "completed" });

  const of = <Type extends AgentEvent["type"]>(type: Type) =>
    events.filter((event): event is AgentEvent & { type: Type } => event.type === type);
  const failures = of("tool-end").flatMap(({ status, text }) => (status === "ok" ? [] : text));
  expect(failures.some((text) => text.includes("not yet"))).toBe(true);
  expect(failures.filter((text) => /cut off/.test(text))).toHaveLength(Math.floor((turns - 1) / 8));
  expect(of("compaction").length).toBeGreaterThan(1);
  expect(server.accepted.filter((body) => body.tools).every((body) => Boolean(body.stream) === stream)).toBe(true);
  const figure = (body: object) =>
    ["base64,", '"data":"'].some((at) => JSON.stringify(body).includes(at + png(640).data));
  expect(server.accepted.slice(0, 4).some(figure)).toBe(second.options.model.acceptsImages);

  // Each refusal is told, and none is repeated turn after turn.
  const told = of("request-repair").filter(({ message }) => message.includes("The server said"));
  expect(told).toHaveLength(server.refusals.length);
  expect(server.refusals.length, server.refusals.join("\n")).toBeLessThanOrEqual(
    fake.name === "Anthropic" ? of("compaction").length + 1 + Math.floor(turns / 20) : 3,
  );
}
