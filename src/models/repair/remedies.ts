// What can be done about a refused request, judged by the words of the refusal.
import { isRecord, partsOf } from "../content.js";
import type { ModelRequest, Original, Repair } from "../types.js";
import type { Workaround } from "../wire/wire.js";

export type RemedyId =
  | Workaround
  | "no-stream"
  | "least-thinking"
  | "default-thinking"
  | "no-thinking-this-call"
  | "omit-reasoning"
  | "strict-images"
  | "omit-images"
  | "object-schemas"
  | `plain-schema ${string}`
  | `omit-tool ${string}`
  | `omit-field ${string}`;

export interface Remedy {
  readonly ids: readonly RemedyId[];
  readonly part: Repair["part"];
  /** What is done, as a sentence. */
  readonly action: string;
}

const UNSUPPORTED =
  /unsupported|not support|deprecated|unknown|unrecognized|not permitted|not allowed|does not match|extra_forbidden/i;
const MISSING = /missing|passed back|required/i;
const REASONING = /thinking|reasoning|signature|encrypted|\brs_\w/i;
const THINKING_SETTING = /^(?!.*(signature|block)).*(thinking|reasoning.effort|'reasoning')/is;
const IMAGE = /image|\bvision|multimodal|media.?type/i;
const SCHEMA = /schema|function.?declarations|\btools[.[]\d|function\.parameters/i;
const OUTPUT_SCHEMA = /response_format|output_config|text\.format|response_?(json_?)?schema/i;

type Row = readonly [id: RemedyId, part: Repair["part"], action: string, ...when: RegExp[]];

const SETTINGS: readonly Row[] = [
  ["no-temperature", "setting", "Left out the temperature.", UNSUPPORTED, /temperature/i],
  ["no-thinking-budget", "setting", "Asked for thinking by effort.", UNSUPPORTED, /budget_tokens|type\.enabled/],
  ["no-adaptive-thinking", "setting", "Asked for thinking by budget.", UNSUPPORTED, /adaptive/i],
  ["no-encrypted-reasoning", "setting", "Did not ask for encrypted reasoning.", UNSUPPORTED, /encrypted/i],
  ["no-reasoning-summary", "setting", "Did not ask for a summary of the reasoning.", /reasoning.summar/i],
  ["no-stream-options", "setting", "Did not ask for the usage of a stream.", UNSUPPORTED, /stream_options/],
  [
    "no-stream",
    "setting",
    "Asked for the reply in one piece.",
    /not support|unsupported|verified/i,
    /\bstream(ing)?\b/i,
  ],
  ["other-limit-field", "setting", "Gave the output limit its other name.", UNSUPPORTED, /max_(completion_)?tokens/],
  ["lower-default-limit", "setting", "Lowered the default output limit.", /max_tokens/],
  [
    "no-reasoning-with-tools",
    "reasoning",
    'Turned reasoning off. The provider "openai-responses" has both reasoning and tools.',
    /function tools/i,
    /reasoning_effort/,
  ],
  ["least-thinking", "setting", "Asked for little thinking in place of none.", /disabled|\bnone\b/, REASONING],
  ["default-thinking", "setting", "Left thinking to the model.", UNSUPPORTED, THINKING_SETTING],
  ["no-thinking-this-call", "reasoning", "Did not ask for thinking in this call.", /must start with a thinking block/],
  ["fill-reasoning-content", "reasoning", "Gave blank reasoning to turns without any.", MISSING, /reasoning_content/],
  ["fill-thought-signature", "reasoning", "Marked the calls that have no signature.", MISSING, /thought.?signature/i],
];

const CONTENT: readonly Row[] = [
  ["strict-images", "image", "Left out the images that are too large or unreadable.", IMAGE],
  ["omit-images", "image", "Left out the images so far.", IMAGE],
  ["omit-reasoning", "reasoning", "Left out the model's earlier reasoning.", REASONING],
];

/** The others are remembered by the model. These concern one conversation, or one call. */
export const isLasting = (id: RemedyId): boolean =>
  id !== "omit-reasoning" && id !== "omit-images" && id !== "no-thinking-this-call";

/** The provider's own fields of a part. A block that has a `type` is whole, and goes back whole or not at all. */
export const separateFields = ({ block }: Original): Record<string, unknown> | undefined =>
  isRecord(block) && !("type" in block) ? block : undefined;

const wordsOf = (text: string): Set<string> => new Set(text.match(/[\w-]+/g));

/** Some servers send a field that they do not take back. */
function fieldRemedies(refusal: string, { messages }: ModelRequest): Remedy[] {
  if (!UNSUPPORTED.test(refusal)) return [];
  const carried = messages
    .flatMap((message) => (message.role === "assistant" ? partsOf(message.content) : []))
    .flatMap(({ original }) => Object.keys((original && separateFields(original)) ?? {}));
  const words = wordsOf(refusal);
  return [...new Set(carried)]
    .filter((name) => words.has(name))
    .map((name) => ({ ids: [`omit-field ${name}`], part: "reasoning", action: `Did not send ${name} back.` }));
}

/** `tools` are those that were sent, since a refusal may name one by its place among them. */
function schemaRemedies(refusal: string, { tools = [] }: ModelRequest): Remedy[] {
  if (!SCHEMA.test(refusal) || OUTPUT_SCHEMA.test(refusal)) return [];
  const [, index] = /declarations\[(\d+)/i.exec(refusal) ?? /\btools[.[](\d+)/.exec(refusal) ?? [];
  const named = tools.find(({ name }, at) => (index ? at === Number(index) : refusal.includes(`'${name}'`)));
  const part = "schema";
  const loosen: Remedy[] = [
    { ids: ["object-schemas"], part, action: "Merged the alternatives at the top of the tools' schemas." },
    {
      ids: (named ? [named] : tools).map(({ name }) => `plain-schema ${name}` as const),
      part,
      action: `Simplified the schema of ${named ? `the tool ${named.name}` : "each tool"}.`,
    },
  ];
  if (!named) return loosen;
  return [...loosen, { ids: [`omit-tool ${named.name}`], part, action: `Left out the tool ${named.name}.` }];
}

/** The remedies that the refusal points to, the mildest first. */
export function remediesFor(refusal: string, sent: ModelRequest): Remedy[] {
  const matching = (rows: readonly Row[]) =>
    rows
      .filter(([, , , ...when]) => when.every((words) => words.test(refusal)))
      .map(([id, part, action]) => ({ ids: [id], part, action }));
  // A refused schema is quoted, and its properties may have any name, such as "image" or "temperature".
  const forSchemas = schemaRemedies(refusal, sent);
  return [...forSchemas, ...matching(SETTINGS), ...fieldRemedies(refusal, sent), ...matching(CONTENT)];
}
