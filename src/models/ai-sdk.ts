import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import { type CommonOptions, checkOptions, commonSchema } from "./options.js";
import { RemoteModel } from "./remote-model.js";
import type { Model } from "./types.js";
import { aiSdkWire, type LanguageModel, type ProviderOptions } from "./wire/ai-sdk.js";

export interface AiSdkOptions extends CommonOptions {
  /** Passed with every call, as to the AI SDK's `generateText`. */
  readonly providerOptions?: ProviderOptions;
}

const schema = commonSchema.extend({
  providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
});

/** Those of AI SDK 5, 6 and 7. */
const VERSIONS = ["v2", "v3", "v4"];

/** A language model of Vercel's AI SDK, such as `google("gemini-3-flash-preview")`, as a `Model`. */
export function fromAiSdk(languageModel: LanguageModel, options: AiSdkOptions = {}): Model {
  const { specificationVersion, provider, modelId, doGenerate, doStream } = languageModel ?? {};
  if (typeof doGenerate !== "function" || typeof doStream !== "function") {
    const wanted = 'a language model of the AI SDK, such as google("gemini-3-flash-preview") or gateway(name)';
    throw new StepgraphError("BAD_ARGUMENT", `fromAiSdk takes ${wanted}, not a name or a provider.`);
  }
  if (!VERSIONS.includes(specificationVersion)) {
    const has = `The model "${modelId}" follows specification ${specificationVersion} of the AI SDK`;
    throw new StepgraphError("BAD_ARGUMENT", `${has}, and fromAiSdk knows ${VERSIONS.join(", ")}.`);
  }
  checkOptions(schema, options);
  const wire = aiSdkWire(languageModel, options.providerOptions);
  const endpoint = { model: modelId, provider, baseUrl: undefined, keys: [], headers: {} };
  return new RemoteModel({ ...endpoint, seller: { providerId: provider }, loadWire: async () => wire }, options);
}
