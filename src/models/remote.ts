import { isHostedFamily } from "./catalog.js";
import { connectionOf, type ModelOptions, type Provider } from "./options.js";
import { RemoteModel } from "./remote-model.js";
import type { Model } from "./types.js";
import type { Wire } from "./wire/wire.js";

const FORMATS: Record<Provider, { readonly ownUrl: string; readonly loadWire: () => Promise<Wire> }> = {
  "openai-chat": { ownUrl: "https://api.openai.com", loadWire: () => import("./wire/openai-chat.js") },
  "openai-responses": { ownUrl: "https://api.openai.com", loadWire: () => import("./wire/openai-responses.js") },
  anthropic: { ownUrl: "https://api.anthropic.com", loadWire: () => import("./wire/anthropic.js") },
};

/** A model behind OpenAI's or Anthropic's API, or a compatible server. Its SDK loads at the first call. */
export function createModel(options: ModelOptions): Model {
  const connection = connectionOf(options);
  const { model, provider, baseUrl } = connection;
  const { ownUrl, loadWire } = FORMATS[provider];
  // The user's price is under the name that they gave, which may have lost its vendor.
  const price = options.prices?.[options.model];
  const prices = { ...options.prices, ...(price && { [model]: price }) };
  return new RemoteModel(
    { ...connection, headers: options.headers ?? {}, seller: { baseUrl: baseUrl ?? ownUrl }, loadWire },
    { ...options, prices, acceptsImages: options.acceptsImages ?? (baseUrl === undefined || isHostedFamily(model)) },
  );
}
