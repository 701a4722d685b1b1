// List prices and context windows, from the data that ships with @pydantic/genai-prices. Nothing is downloaded.
import { createRequire } from "node:module";
import type * as Prices from "@pydantic/genai-prices";
import type { Usage } from "./types.js";
import { type Price, priced, type Tokens } from "./usage.js";

/** Who serves a model: a base URL, or a provider's name in the AI SDK. With neither, it is the model's own vendor. */
export interface Seller {
  readonly baseUrl?: string;
  readonly providerId?: string;
}

const require = createRequire(import.meta.url);
/** Loaded on first use, since it is a megabyte that most commands do not need. */
const library = (): typeof Prices => require("@pydantic/genai-prices");

const undated = (model: string): string => model.replace(/-\d{4}-?\d\d-?\d\d$/, "");
const withoutVendor = (model: string): string => model.slice(model.lastIndexOf("/") + 1);
const canonical = (model: string): string => undated(model).toLowerCase().replaceAll(".", "-");

const sellerOf = ({ baseUrl, providerId }: Seller): Prices.Provider | undefined =>
  library().findProvider({ providerApiUrl: baseUrl, providerId });

const exactNames = (match: Prices.MatchLogic): string[] =>
  "or" in match ? match.or.flatMap(exactNames) : "equals" in match ? [match.equals] : [];

/** The entries for a model, the most fitting first: the seller's own, the vendor's, and OpenRouter's. */
function entriesFor(model: string, seller: Seller, usage: Prices.Usage = {}): Prices.PriceCalculation[] {
  const lookUp = (name: string, providerId?: string) => library().calcPrice(usage, name, { providerId }) ?? [];
  // The package matches by prefix, which would give a local `deepseek-r1:8b` the price and window of the hosted model.
  const exactly = (name: string, providerId?: string) =>
    [lookUp(name, providerId)]
      .flat()
      .filter((entry) => [entry.model.id, ...exactNames(entry.model.match)].map(canonical).includes(canonical(name)));
  const known = sellerOf(seller);
  const fromVendor = exactly(withoutVendor(model));
  const routed = fromVendor[0] ? `${fromVendor[0].provider.id}/${withoutVendor(model)}` : model;
  return [known ? lookUp(model, known.id) : [], fromVendor, exactly(routed, "openrouter")].flat();
}

function listCost(tokens: Tokens, model: string, seller: Seller): number | null {
  const usage = {
    input_tokens: tokens.inputTokens,
    output_tokens: tokens.outputTokens,
    cache_read_tokens: tokens.cacheReadTokens,
    cache_write_tokens: tokens.cacheWriteTokens,
  };
  try {
    return entriesFor(model, seller, usage)[0]?.total_price ?? null;
  } catch {
    // The package throws for counts that do not add up. That must not lose a reply that has been paid for.
    return null;
  }
}

/** At the user's price for the model that answered or the one asked for, else at the list price of the first. */
export function usageOf(
  tokens: Tokens,
  { answered, asked }: { readonly answered: string; readonly asked: string },
  seller: Seller,
  prices: Readonly<Record<string, Price>> = {},
): Usage {
  const name = [answered, asked]
    .flatMap((model) => [model, undated(model), undated(withoutVendor(model))])
    .find((model) => Object.hasOwn(prices, model));
  return name === undefined ? { ...tokens, cost: listCost(tokens, answered, seller) } : priced(tokens, prices[name]);
}

/** Whether the name is that of one of the large hosted families, all of which see images and have large windows. */
export const isHostedFamily = (model: string): boolean => /^(claude|gpt-[4-9]|gemini)/.test(withoutVendor(model));

export function contextWindowOf(model: string, seller: Seller): number {
  const listed = entriesFor(model, seller).find((entry) => entry.model.context_window)?.model.context_window;
  if (listed) return listed;
  if (withoutVendor(model).startsWith("gemini")) return 1_000_000;
  return isHostedFamily(model) || /^o\d/.test(withoutVendor(model)) ? 128_000 : 32_000;
}

/** The seller's name in the catalog, such as `azure` or `deepseek`. */
export const vendorOf = (seller: Seller): string | undefined => sellerOf(seller)?.id;
