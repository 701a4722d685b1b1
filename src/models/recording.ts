import { createHash } from "node:crypto";
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import * as z from "zod";
import { messageOf, StepgraphError } from "../base/errors.js";
import { emitDeltas, isRecord, parseJson, textOf } from "./content.js";
import type { Model, ModelReply, ModelRequest } from "./types.js";

// A recording is JSON Lines: this header, then a line for each call.
const FORMAT = "stepgraph-recording";
const VERSION = 1;

const header = z.object({
  format: z.literal(FORMAT),
  version: z.number(),
  model: z.object({ name: z.string(), provider: z.string(), contextWindow: z.number(), acceptsImages: z.boolean() }),
});
const entry = z.object({
  request: z.string(),
  reply: z.custom<ModelReply>((reply) => isRecord(reply) && isRecord(reply.message) && isRecord(reply.usage)),
});

/** Only a hash of the request is kept, since prompts may hold anything. The order of keys does not count. */
function fingerprint({ signal: _signal, onDelta: _onDelta, ...request }: ModelRequest): string {
  const sorted = (_key: string, value: unknown) =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return createHash("sha256").update(JSON.stringify(request, sorted)).digest("hex");
}

/** Passes calls on to `model` and writes each reply to `file`, which it starts anew. */
export function recordModel(model: Model, file: string): Model {
  const { name, provider, contextWindow, acceptsImages } = model;
  const facts = { name, provider, contextWindow, acceptsImages };
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, `${JSON.stringify({ format: FORMAT, version: VERSION, model: facts })}\n`);
  return {
    ...facts,
    service: model.service,
    async generate(request) {
      const key = fingerprint(request);
      const reply = await model.generate(request);
      appendFileSync(file, `${JSON.stringify({ request: key, reply })}\n`);
      return reply;
    },
  };
}

function readRecording(file: string) {
  try {
    const [first, ...rest] = readFileSync(file, "utf8").trimEnd().split("\n").map(parseJson);
    const head = header.safeParse(first).data;
    if (!head) throw new Error("it is not a recording");
    if (head.version !== VERSION) throw new Error(`it has format version ${head.version}, not ${VERSION}`);
    const entries = rest.map((line, index) => {
      const parsed = entry.safeParse(line).data;
      if (!parsed) throw new Error(`line ${index + 2} is damaged`);
      return parsed;
    });
    return { facts: head.model, entries };
  } catch (cause) {
    throw new StepgraphError("BAD_RECORDING", `Cannot replay ${file}: ${messageOf(cause)}.`, { cause });
  }
}

/** Answers each request with what was recorded for it, in any order, and each recorded reply once. */
export function replayModel(file: string): Model {
  const { facts, entries } = readRecording(file);
  return {
    ...facts,
    async generate(request) {
      request.signal?.throwIfAborted();
      const key = fingerprint(request);
      const index = entries.findIndex((recorded) => recorded.request === key);
      const [found] = index < 0 ? [] : entries.splice(index, 1);
      if (!found) {
        const last = JSON.stringify(textOf(request.messages.at(-1)?.content ?? "").slice(0, 200));
        throw new StepgraphError("NOT_RECORDED", `${file} has no reply left for the request ending in ${last}.`);
      }
      emitDeltas(request, found.reply.message.content);
      return found.reply;
    },
  };
}
