import { partsOf } from "./content.js";
import type { InputPart, ModelRequest, OutputPart, Usage } from "./types.js";

/** US dollars for a million tokens. Cached tokens cost as `input` unless they have a price of their own. */
export interface Price {
  readonly input: number;
  readonly output: number;
  readonly cacheRead?: number;
  readonly cacheWrite?: number;
}

export type Tokens = Omit<Usage, "cost">;

export const NO_USAGE: Usage = Object.freeze({
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  reasoningTokens: 0,
  cost: 0,
});

/** A sum that includes an unknown cost is unknown. */
export function addUsage(a: Usage, b: Usage): Usage {
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cacheReadTokens: a.cacheReadTokens + b.cacheReadTokens,
    cacheWriteTokens: a.cacheWriteTokens + b.cacheWriteTokens,
    reasoningTokens: a.reasoningTokens + b.reasoningTokens,
    cost: a.cost === null || b.cost === null ? null : a.cost + b.cost,
    ...((a.estimated || b.estimated) && { estimated: true }),
  };
}

export function priced(tokens: Tokens, price: Price | undefined): Usage {
  if (!price) return { ...tokens, cost: null };
  const uncached = tokens.inputTokens - tokens.cacheReadTokens - tokens.cacheWriteTokens;
  const perMillion =
    uncached * price.input +
    tokens.cacheReadTokens * (price.cacheRead ?? price.input) +
    tokens.cacheWriteTokens * (price.cacheWrite ?? price.input) +
    tokens.outputTokens * price.output;
  return { ...tokens, cost: perMillion / 1e6 };
}

const TOKENS_PER_IMAGE = 1600;
const TOKENS_PER_MESSAGE = 4;

// Bytes, not characters: text outside ASCII takes more tokens. Code and numbers run nearer three bytes a token than four.
const tokensIn = (text: string): number => Math.ceil(Buffer.byteLength(text) / 3.5);

function tokensInPart(part: InputPart | OutputPart): number {
  if (part.type === "image") return TOKENS_PER_IMAGE;
  return tokensIn(
    part.type === "tool-call" ? part.name + (part.malformed ?? JSON.stringify(part.arguments)) : part.text,
  );
}

/** A rough size of a prompt, from its length alone. */
export function estimateTokens(prompt: Pick<ModelRequest, "system" | "messages" | "tools">): number {
  let total = tokensIn(prompt.system ?? "") + (prompt.tools?.length ? tokensIn(JSON.stringify(prompt.tools)) : 0);
  for (const { content } of prompt.messages) {
    total += TOKENS_PER_MESSAGE;
    for (const part of partsOf<InputPart | OutputPart>(content)) total += tokensInPart(part);
  }
  return total;
}

/** For a call whose server reported no counts. */
export function estimateCall(request: ModelRequest, content: readonly OutputPart[]): Tokens {
  return {
    inputTokens: estimateTokens(request),
    outputTokens: content.reduce((sum, part) => sum + tokensInPart(part), 0),
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
    reasoningTokens: 0,
    estimated: true,
  };
}
