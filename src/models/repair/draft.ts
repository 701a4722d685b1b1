import type { ModelError } from "../errors.js";
import type { AssistantMessage, Message, ModelRequest, Repair, ToolDefinition } from "../types.js";
import { isFrom, keepingOriginals, type Omission, type Source, withoutRefused } from "./history.js";
import { fitImages } from "./images.js";
import { isLasting, type RemedyId, remediesFor, separateFields } from "./remedies.js";
import { withObjectAtTop, withPlainSchema } from "./schemas.js";

type Applied = ReadonlySet<RemedyId>;

/** A request as it is sent, and the remedies that its wire format has to apply. */
export interface Prepared {
  readonly request: ModelRequest;
  readonly workarounds: Applied;
}

const OMISSIONS: readonly Omission[] = ["reasoning", "images"];
const QUOTED_CHARS = 300;
/** Local servers answer with 500 when they cannot take an image. */
const REFUSED_WITH_500 = /image input|multimodal|\bvision/i;

/** One call's request, which is repaired each time that the server refuses a part of it. */
export class Draft {
  readonly #given: ModelRequest;
  readonly #source: Source;
  readonly #refusals: Repair[] = [];
  readonly #tried = new Set<RemedyId>();
  #current: Prepared & { readonly leftOut: readonly string[] };
  #previous: { readonly refusal: string; readonly applied: Applied } | undefined;

  /** `known` are the remedies that this model has needed before. */
  constructor(request: ModelRequest, source: Source, known: Applied) {
    this.#given = request;
    this.#source = source;
    this.#current = this.#prepare(new Set(known));
  }

  get prepared(): Prepared {
    return this.#current;
  }

  get repairs(): Repair[] {
    const leftOut = this.#current.leftOut.map(
      (why) => ({ part: "image", message: `Left out an image: ${why}.` }) as const,
    );
    return [...this.#refusals, ...leftOut];
  }

  /** What the model should apply from now on, if this request is accepted. */
  get lasting(): RemedyId[] {
    return [...this.#current.workarounds].filter(isLasting);
  }

  /** What the reply to this request has to note. */
  get omissions(): Pick<AssistantMessage, "omitsEarlier"> {
    const omitsEarlier = OMISSIONS.filter((what) => this.#current.workarounds.has(`omit-${what}`));
    return omitsEarlier.length ? { omitsEarlier } : {};
  }

  /**
   * Applies the mildest remedy that the refusal points to and that changes what `encode` gives. False if there is
   * none. Each is applied at most once, so the attempts come to an end.
   */
  repair({ category, status }: ModelError, refusal: string, encode: (prepared: Prepared) => unknown): boolean {
    const mayHelp =
      category === "bad-request" ||
      (category === "context-too-long" && /max_tokens/.test(refusal)) ||
      (status === 500 && REFUSED_WITH_500.test(refusal));
    if (!mayHelp) return false;
    const bodyOf = (prepared: Prepared) => JSON.stringify([encode(prepared), Boolean(prepared.request.onDelta)]);
    // A remedy after which the server says the same did not help, and must not stay to degrade later requests.
    const didNotHelp = this.#previous?.refusal === refusal ? this.#previous : undefined;
    const base = didNotHelp ? this.#prepare(didNotHelp.applied) : this.#current;
    const refused = [bodyOf(base), bodyOf(this.#current)];
    for (const { ids, part, action } of remediesFor(refusal, base.request)) {
      if (ids.every((id) => this.#tried.has(id))) continue;
      const next = this.#prepare(new Set([...base.workarounds, ...ids]));
      if (refused.includes(bodyOf(next))) continue;
      for (const id of ids) this.#tried.add(id);
      this.#previous = { refusal, applied: base.workarounds };
      this.#current = next;
      if (didNotHelp) this.#refusals.pop();
      this.#refusals.push({ part, message: `${action} The server said: ${refusal.slice(0, QUOTED_CHARS)}` });
      return true;
    }
    return false;
  }

  #prepare(applied: Applied) {
    const { provider, model } = this.#source;
    // What Claude refuses is known beforehand, through whichever service it is reached.
    const isClaude = provider === "anthropic" || /claude/i.test(model);

    let history = keepingOriginals(this.#given.messages, (original) => isFrom(original, this.#source));
    for (const what of OMISSIONS) history = withoutRefused(history, what, applied.has(`omit-${what}`));
    const limits = applied.has("strict-images") ? "strict" : isClaude ? "usual" : "none";
    const { messages, leftOut } = fitImages(withoutRefusedFields(history, applied), limits);

    const fitTool = (tool: ToolDefinition): ToolDefinition[] => {
      if (applied.has(`omit-tool ${tool.name}`)) return [];
      if (applied.has(`plain-schema ${tool.name}`)) return [withPlainSchema(tool)];
      return [isClaude || applied.has("object-schemas") ? withObjectAtTop(tool) : tool];
    };
    let { thinking } = this.#given;
    if (thinking === "off" && applied.has("least-thinking")) thinking = "low";
    if (applied.has("default-thinking") || applied.has("no-thinking-this-call")) thinking = undefined;
    const onDelta = applied.has("no-stream") ? undefined : this.#given.onDelta;
    const request = { ...this.#given, onDelta, messages, tools: this.#given.tools?.flatMap(fitTool), thinking };
    return { request, workarounds: applied, leftOut };
  }
}

function withoutRefusedFields(messages: readonly Message[], applied: Applied): Message[] {
  return messages.map((message) => {
    if (message.role !== "assistant" || typeof message.content === "string") return message;
    const content = message.content.map((part) => {
      const fields = part.original && separateFields(part.original);
      if (!part.original || !fields) return part;
      const block = Object.fromEntries(Object.entries(fields).filter(([name]) => !applied.has(`omit-field ${name}`)));
      return { ...part, original: { ...part.original, block } };
    });
    return { ...message, content };
  });
}
