import type { Price } from "./usage.js";

interface Entry {
  readonly price: Price;
  readonly contextWindow: number;
}

const claude = (input: number, output: number, cacheRead: number, contextWindow: number): Entry => ({
  price: { input, output, cacheRead, cacheWrite: input * 1.25 },
  contextWindow,
});
const gpt = (input: number, output: number, cacheRead: number, contextWindow: number): Entry => ({
  price: { input, output, cacheRead },
  contextWindow,
});

// List prices. A model whose price depends on the prompt's length is left out: unknown is better than wrong.
const CATALOG: Readonly<Record<string, Entry>> = {
  "claude-fable-5-1": claude(10, 50, 0.25, 1_000_000),
  "claude-opus-5-5": claude(4, 20, 0.2, 1_000_000),
  "claude-opus-5": claude(5, 25, 0.5, 1_000_000),
  "claude-opus-4-5": claude(5, 25, 0.5, 200_000),
  "claude-sonnet-4-6": claude(3, 15, 0.3, 200_000),
  "claude-haiku-4-5": claude(1, 5, 0.1, 200_000),
  // The window of these is what the prompt alone may take.
  "gpt-5": gpt(1.25, 10, 0.125, 272_000),
  "gpt-5-mini": gpt(0.25, 2, 0.025, 272_000),
  "gpt-5-nano": gpt(0.05, 0.4, 0.005, 272_000),
  "gpt-4.1": gpt(2, 8, 0.5, 1_000_000),
  "gpt-4.1-mini": gpt(0.4, 1.6, 0.1, 1_000_000),
  "gpt-4o-mini": gpt(0.15, 0.6, 0.075, 128_000),
};

/** A dated snapshot counts as its model. No other prefix does: `gpt-5-pro` does not cost what `gpt-5` does. */
function lookUp<Value>(table: Readonly<Record<string, Value>>, model: string): Value | undefined {
  const name = [model, model.replace(/-\d{4}-?\d\d-?\d\d$/, "")].find((key) => Object.hasOwn(table, key));
  return name === undefined ? undefined : table[name];
}

/** The user's price for the model that answered or the one asked for, else the list price of the one that answered. */
export const priceOf = (answered: string, asked: string, prices: Readonly<Record<string, Price>> = {}) =>
  lookUp(prices, answered) ?? lookUp(prices, asked) ?? lookUp(CATALOG, answered)?.price;

export const contextWindowOf = (model: string): number =>
  lookUp(CATALOG, model)?.contextWindow ?? (/^(claude|gpt-[4-9]|o\d)/.test(model) ? 128_000 : 32_000);
