import type { Command } from "commander";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { ModelError } from "../../models/errors.js";
import type { Message, Model, ModelReply, ModelRequest, ToolDefinition, Usage } from "../../models/types.js";
import { addUsage, NO_USAGE } from "../../models/usage.js";
import { harmless, usageText } from "../agent-output.js";
import { addModelOptions, type ModelFlags, modelFromOptions } from "../model-options.js";
import { interruption } from "../signals.js";

const tool = (name: string, description: string): ToolDefinition => ({
  name,
  description,
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
});
const WEATHER = tool("get_weather", "Gives a city's weather.");
const TIME = tool("get_time", "Gives a city's local time.");
const QUESTION = "Call get_weather for Oslo. If it fails, do not call it again: tell me the error's code.";
const ERROR_CODE = "E4711";
/** 32 by 32 pixels of red. */
const IMAGE = {
  type: "image",
  mediaType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAACAAAAAgCAIAAAD8GO2jAAAAKElEQVR42u3NQQ0AAAgEoNP+nTWFDzcoQE1udQQCgUAgEAgEAsGTYAGjxAE/G/Q2tQAAAABJRU5ErkJggg==",
} as const;

type Ask = (request: ModelRequest) => Promise<ModelReply>;
/** Gives what is wrong, or nothing. */
type Check = readonly [title: string, run: () => Promise<string | undefined>];

/** The turns of one conversation, each of which needs those before it. */
function checksOf(model: Model, ask: Ask): Check[] {
  const messages: Message[] = [{ role: "user", content: QUESTION }];
  const unexpected = (reply: ModelReply) => `unexpected reply: ${JSON.stringify(reply.text.slice(0, 200))}`;
  const namesCode = (reply: ModelReply) => (reply.text.includes(ERROR_CODE) ? undefined : unexpected(reply));

  async function callsTool() {
    const reply = await ask({ messages, tools: [WEATHER], onDelta() {} });
    const content = [
      { type: "text", text: `Failed with code ${ERROR_CODE}.` } as const,
      ...(model.acceptsImages ? [IMAGE] : []),
    ];
    messages.push(reply.message);
    for (const { id } of reply.toolCalls) messages.push({ role: "tool", callId: id, content, isError: true });
    return typeof reply.toolCalls[0]?.arguments.city === "string" ? undefined : unexpected(reply);
  }
  async function readsResult() {
    const reply = await ask({ messages, tools: [WEATHER] });
    messages.push(reply.message, { role: "user", content: "Say the code once more, and call no tool." });
    return namesCode(reply);
  }
  async function goesOnAfterChanges() {
    let streamed = "";
    const reply = await ask({
      messages: messages.with(0, { role: "user", content: "Summary of earlier turns: the user asked about Oslo." }),
      tools: [WEATHER, TIME],
      onDelta(delta) {
        if (delta.type === "text") streamed += delta.text;
      },
    });
    return streamed ? namesCode(reply) : "no text was streamed";
  }
  async function keepsToLimit() {
    const reply = await ask({ messages: [{ role: "user", content: "Count from 1 to 300." }], maxOutputTokens: 32 });
    return reply.stopReason === "length" ? undefined : `a limit of 32 tokens gave ${reply.usage.outputTokens}`;
  }
  return [
    ["a streamed tool call", callsTool],
    [`a failed call's result${model.acceptsImages ? ", with an image" : ""}`, readsResult],
    ["a changed history and changed tools", goesOnAfterChanges],
    ["the output limit", keepsToLimit],
  ];
}

export function define(command: Command): void {
  addModelOptions(command).action(async (flags: ModelFlags) => {
    const model = modelFromOptions(flags);
    if (!model) throw new StepgraphError("BAD_ARGUMENT", "Name a model with --model, or a server with --base-url.");
    const signal = interruption();
    const say = (text: string) => console.log(harmless(text));
    let usage: Usage = NO_USAGE;
    const ask: Ask = async (request) => {
      const reply = await model.generate({ ...request, signal });
      usage = addUsage(usage, reply.usage);
      for (const { message } of reply.repairs ?? []) say(`note    ${message}`);
      return reply;
    };

    say(`${model.name} through ${model.provider}, with a window of ${model.contextWindow} tokens`);
    for (const [title, run] of checksOf(model, ask)) {
      const fault = await run().catch((error: unknown) => {
        if (error instanceof ModelError || signal.aborted) return messageOf(error);
        throw error;
      });
      say(fault === undefined ? `ok      ${title}` : `FAILED  ${title}: ${fault}`);
      if (fault === undefined) continue;
      process.exitCode = signal.aborted ? 130 : 1;
      break;
    }
    say(usageText(usage));
  });
}
