import { onTestFinished } from "vitest";
import { Agent, type AgentOptions } from "../../src/agent/index.js";
import type { ModelOptions } from "../../src/models/index.js";
import { hasPython, python } from "../support/environment.js";
import { type Script, type ServerRequest, startModelServer } from "../support/model-server.js";

/** The heavy checks run at their full size when this is set. */
export const size = (small: number, full: number) => (process.env.STEPGRAPH_TEST_FULL ? full : small);

/** CPython starts faster than Pyodide, which stands in where there is none. */
export const fastKernel = hasPython() ? ({ python, session: { sandbox: "auto" } } as const) : {};

export const call = (name: string, args: object = {}) => ({ toolCalls: [{ name, arguments: args }] });
export const step = (id: string, source: string) => call("run_step", { id, source });
export const edit = (id: string, source: string) => call("edit_step", { id, source });

export function open<Output>(options: AgentOptions<Output>): Agent<Output> {
  const agent = new Agent(options);
  onTestFinished(() => agent.close());
  return agent;
}

/** The text of a request's last message: as a rule, the result of the last call. */
export function lastText({ body }: ServerRequest): string {
  const { content } = body.messages.at(-1);
  return typeof content === "string" ? content : content.map((part: { text?: string }) => part.text ?? "").join("");
}

/** How many replies a request's prompt already holds. */
export const turnOf = ({ body }: ServerRequest): number =>
  body.messages.filter((message: { role: string }) => message.role === "assistant").length;

export const toolNames = ({ body }: ServerRequest): string[] =>
  (body.tools ?? []).map((tool: { function: { name: string } }) => tool.function.name);

/** An agent whose model is a real client of a scripted loopback server. */
export async function setUp<Output>(
  script: Script,
  options: Partial<AgentOptions<Output>> = {},
  modelOptions: Partial<ModelOptions> = {},
) {
  const server = await startModelServer(script);
  const agent = open({ model: server.model("openai-chat", modelOptions), ...options });
  const request = (at: number) => server.requests.at(at)!;
  return { agent, server, request, told: (at: number) => lastText(request(at)) };
}
