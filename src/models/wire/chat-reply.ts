// Reads a reply in the Chat Completions format.
import { randomUUID } from "node:crypto";
import type OpenAI from "openai";
import { isRecord, toolCall } from "../content.js";
import type { ModelRequest, OutputPart } from "../types.js";
import { failure, notAReply, unknownFields, type WireReply } from "./wire.js";

const PROVIDER = "openai-chat";
const MESSAGE_FIELDS = ["role", "content", "refusal", "tool_calls", "function_call", "annotations", "index"];
const CALL_FIELDS = ["index", "id", "type", "function"];

/** A whole message or a delta of one, as loosely as compatible servers send it. */
interface Piece {
  readonly content?: string | readonly { readonly text?: string }[] | null;
  readonly refusal?: string | null;
  readonly reasoning_content?: string | null;
  readonly reasoning?: string | null;
  readonly tool_calls?:
    | readonly {
        readonly index?: number;
        readonly id?: string;
        readonly function?: { readonly name?: string; readonly arguments?: unknown };
      }[]
    | null;
}

type ServerError = Parameters<typeof failure>[0];

export interface Chunk {
  readonly error?: ServerError | null;
  readonly id?: string;
  readonly model?: string;
  readonly usage?: OpenAI.CompletionUsage | null;
  readonly choices?: readonly {
    readonly message?: Piece;
    readonly delta?: Piece;
    readonly finish_reason?: string | null;
    readonly error?: ServerError | null;
  }[];
}

type Fields = Record<string, unknown>;

/** Adds a delta's value to what a field of a message has so far. */
function merged(name: string, before: unknown, more: unknown): unknown {
  if (Array.isArray(more)) return more.reduce(withEntry, Array.isArray(before) ? before : []);
  if (isRecord(before) && isRecord(more)) return withFields(before, more);
  if (typeof before !== "string" || typeof more !== "string") return more ?? before;
  // Text comes in pieces, but some servers repeat a label, such as a channel's name, in every delta.
  return before === more && !/reasoning|text|summary/.test(name) ? before : before + more;
}

function withFields(before: Fields, more: object): Fields {
  const entries = Object.entries(more).map(([name, value]) => [name, merged(name, before[name], value)]);
  return { ...before, ...Object.fromEntries(entries) };
}

/** OpenRouter streams one entry of `reasoning_details` as many, and its signature, which ends it, covers the whole. */
function withEntry(entries: unknown[], entry: unknown): unknown[] {
  const last = entries.at(-1);
  if (!isRecord(last) || !isRecord(entry)) return [...entries, entry];
  const isOpen = ("text" in last || "summary" in last) && !last.signature;
  const continues = isOpen && last.type === entry.type && last.index === entry.index;
  return continues ? entries.with(-1, withFields(last, entry)) : [...entries, entry];
}

/** Builds a reply from the chunks of a stream. A whole reply is one chunk. */
export class Assembler {
  finish: string | undefined;
  #text = "";
  #reasoning = "";
  /** The provider's own fields of the message. Reasoning is among them, under whatever name it has there. */
  #fields: Fields = {};
  #refusal = "";
  #id: string | undefined;
  #model: string | undefined;
  #usage: OpenAI.CompletionUsage | undefined;
  readonly #calls: { index?: number; id?: string; name: string; arguments: string; fields: Fields }[] = [];

  add(chunk: Chunk, onDelta?: ModelRequest["onDelta"]): void {
    this.#id ||= chunk.id;
    this.#model ||= chunk.model;
    this.#usage = chunk.usage ?? this.#usage;
    const choice = chunk.choices?.[0];
    this.finish = choice?.finish_reason || this.finish;
    // A router that has sent HTTP 200 can report a later failure only in the body.
    const error = chunk.error ?? choice?.error;
    if (error || this.finish === "error") throw failure(error ?? { message: "The reply ended in an error." });
    const piece = choice?.delta ?? choice?.message ?? {};
    const own = unknownFields(PROVIDER, piece, MESSAGE_FIELDS).original?.block as Fields | undefined;
    if (own) this.#fields = choice?.delta ? withFields(this.#fields, own) : own;

    const reasoning = piece.reasoning_content || piece.reasoning;
    if (reasoning) {
      this.#reasoning += reasoning;
      onDelta?.({ type: "reasoning", text: reasoning });
    }
    const text = typeof piece.content === "string" ? piece.content : piece.content?.map((p) => p.text ?? "").join("");
    if (text) {
      this.#text += text;
      onDelta?.({ type: "text", text });
    }
    this.#refusal += piece.refusal ?? "";
    for (const part of piece.tool_calls ?? []) this.#addCall(part, !choice?.delta);
  }

  #addCall(piece: NonNullable<Piece["tool_calls"]>[number], whole: boolean): void {
    const { index, id, function: sent } = piece;
    // The index may be missing, or 0 for every call: a new id, or a name with neither, also starts a new call.
    let call = this.#calls.findLast((known) => index === undefined || known.index === index);
    const starts = id ? call?.id !== undefined && id !== call.id : index === undefined && sent?.name;
    if (!call || whole || starts) {
      call = { index, name: "", arguments: "", fields: {} };
      this.#calls.push(call);
    }
    call.id ||= id || undefined;
    call.name ||= sent?.name ?? "";
    const more = sent?.arguments ?? "";
    call.arguments += typeof more === "string" ? more : JSON.stringify(more);
    call.fields = withFields(call.fields, unknownFields(PROVIDER, piece, CALL_FIELDS).original?.block ?? {});
  }

  reply(requestId: string | null): WireReply {
    const content: OutputPart[] = [];
    const own = unknownFields(PROVIDER, this.#fields, []);
    if (own.original) content.push({ type: "reasoning", text: this.#reasoning, ...own });
    if (this.#text) content.push({ type: "text", text: this.#text });
    for (const { id = `call_${randomUUID()}`, name, arguments: sent, fields } of this.#calls) {
      content.push({ ...toolCall(id, name, sent), ...unknownFields(PROVIDER, fields, []) });
    }
    const usage = this.#usage;
    const refused = this.#refusal || this.finish === "content_filter";
    return {
      content,
      end: refused ? "refused" : this.finish === "length" ? "truncated" : "complete",
      refusal: this.#refusal,
      model: this.#model,
      requestId: requestId ?? this.#id,
      ...(typeof usage?.prompt_tokens === "number" && {
        tokens: {
          inputTokens: usage.prompt_tokens,
          outputTokens: usage.completion_tokens ?? 0,
          cacheReadTokens: usage.prompt_tokens_details?.cached_tokens ?? 0,
          cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens ?? 0,
          reasoningTokens: usage.completion_tokens_details?.reasoning_tokens ?? 0,
        },
      }),
    };
  }
}

export function wholeReply(body: Chunk | null, requestId: string | null): WireReply {
  const assembler = new Assembler();
  assembler.add(body ?? {});
  if (!body?.choices?.[0]?.message) throw notAReply(body);
  return assembler.reply(requestId);
}
