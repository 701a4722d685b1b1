import { RENDERERS } from "../../support/model-wire.js";
import { openAiError, openAiFaults } from "./chat.js";
import type { Fake, Json } from "./server.js";

export const COMMENTARY = "I will look into it.";

export const responses: Fake = {
  name: "OpenAI Responses",
  route: "/v1/responses",
  options: { model: "gpt-5.6", provider: "openai-responses", baseUrl: "/v1" },
  errorBody: openAiError,

  *faults({ body }) {
    yield* openAiFaults(body, body.tools ?? []);
    const outputs = new Set(body.input.filter((item: Json) => "output" in item).map((item: Json) => item.call_id));
    for (const [at, item] of body.input.entries()) {
      if (item.type === "function_call" && !outputs.has(item.call_id)) {
        yield `No tool output found for function call ${item.call_id}.`;
      }
      // The service takes a message without its phase, and the model does worse. Here that is an error, to be seen.
      if (item.role === "assistant" && item.phase !== (item.content === COMMENTARY ? "commentary" : "final_answer")) {
        yield `input[${at}] has lost its phase.`;
      }
      if (item.type !== "reasoning") continue;
      if (item.encrypted_content !== item.id.replace("rs_", "sealed-")) {
        yield `The encrypted content for item ${item.id} could not be verified.`;
      }
      const next = body.input[at + 1];
      if (next?.role !== "assistant" && next?.type !== "function_call") {
        yield `Item '${item.id}' of type 'reasoning' was provided without its required following item.`;
      }
    }
  },

  render(reply, serial) {
    const whole: Json = RENDERERS["openai-responses"]({ ...reply, reasoning: "Let me see." }, serial).whole;
    for (const item of whole.output) if (item.type === "message") item.phase = "final_answer";
    const content = [{ type: "output_text", text: COMMENTARY }];
    whole.output.splice(1, 0, {
      type: "message",
      id: `msg_c${serial}`,
      role: "assistant",
      phase: "commentary",
      content,
    });
    const events = whole.output.flatMap((item: Json) => [
      { type: "response.output_item.added", item: { ...item, content: [] } },
      ...(item.content ?? []).map(({ text }: Json) => ({ type: "response.output_text.delta", delta: text })),
      { type: "response.output_item.done", item },
    ]);
    return { whole, events: [...events, { type: `response.${whole.status}`, response: whole }] };
  },
};
