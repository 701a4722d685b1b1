// What a caller and a worker say to each other. They share no disk, so files travel inside the messages.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { messageOf, StepgraphError } from "../base/errors.js";
import type { Call, LeafResult } from "./call.js";
import { decode, encode } from "./codec.js";
import { quote } from "./errors.js";
import { type PackedFile, packFolder, unpackFolder } from "./files.js";
import { attemptLeaf, type LeafOptions } from "./leaf.js";
import { type Definition, findLeaf } from "./nodes.js";
import { stopwatch, sumWork } from "./reports.js";
import type { Reply } from "./transports/types.js";

const FORMAT = 1;

interface Request extends Call {
  readonly format: number;
  readonly address: readonly string[];
  /** The state folder of an agent that is being resumed. */
  readonly state?: readonly PackedFile[];
}

interface Response extends LeafResult {
  readonly format: number;
  /** The contents of `work.artifacts`, in order. */
  readonly contents: readonly Uint8Array[];
  /** The state folder of an agent that has not completed. */
  readonly state?: readonly PackedFile[];
}

function encodeMessage(message: Omit<Request, "format"> | Omit<Response, "format">, what: string, maxBytes: number) {
  const text = encode({ format: FORMAT, ...message }, what);
  const bytes = Buffer.byteLength(text);
  if (bytes <= maxBytes) return text;
  throw new StepgraphError("LIMIT", `${what} takes ${bytes} bytes as a message, and maxMessageBytes is ${maxBytes}.`);
}

function decodeMessage<T extends { format: number }>(text: string): T {
  const message = decode<T>(text);
  if (message?.format === FORMAT) return message;
  const formats = `A message has format ${message?.format}, and this stepgraph reads ${FORMAT}`;
  throw new StepgraphError("WORKER_MISMATCH", `${formats}. Run the same release on callers and workers.`);
}

/** `stateFolder` holds the state of an agent that is to go on. */
export function encodeRequest(call: Call, address: readonly string[], maxBytes: number, stateFolder?: string): string {
  const state = stateFolder === undefined ? undefined : packFolder(stateFolder, maxBytes);
  return encodeMessage({ ...call, address, state }, "The input", maxBytes);
}

/** Puts the files that came with the reply on the caller's disk. */
export function decodeReply(text: string, folders: { artifacts(): string; readonly state?: string }): LeafResult {
  const { ending, work, contents, state } = decodeMessage<Response>(text);
  if (state && folders.state !== undefined) unpackFolder(state, folders.state);
  let { artifacts } = work;
  if (artifacts.length > 0) {
    const root = folders.artifacts();
    // Numbered, as two may have one name.
    const files = artifacts.map(({ name }, at) => ({ name: `${at}/${path.basename(name)}`, content: contents[at] }));
    unpackFolder(files, root);
    artifacts = artifacts.map((artifact, at) => ({ ...artifact, path: path.resolve(root, files[at]?.name ?? "") }));
  }
  const revived = ending.kind === "failed" ? { ...ending, error: reviveError(ending.error as PlainError) } : ending;
  return { ending: revived, work: { ...work, artifacts } };
}

/** A worker's side. Never rejects: whatever goes wrong is the reply. */
export async function answer(
  workflow: Definition,
  text: string,
  { maxBytes, ...setting }: LeafOptions & { readonly maxBytes: number },
): Promise<Reply> {
  let folder: string | undefined;
  let spent: LeafResult["work"] = { ...stopwatch()(), ...sumWork([]) };
  try {
    const { address, state, ...call } = decodeMessage<Request>(text);
    const node = findLeaf(workflow, address);
    if (!node) {
      const lacks = `The worker's workflow ${quote(workflow.name)} has no node ${quote(address.join("/"))}`;
      throw new StepgraphError("WORKER_MISMATCH", `${lacks}. Start the workers from the caller's module.`);
    }
    if (node.kind === "agent") {
      folder = mkdtempSync(path.join(tmpdir(), "stepgraph-node-"));
      if (state) unpackFolder(state, folder);
    }
    const { ending, work } = await attemptLeaf(node, call, { ...setting, folder });
    spent = work;
    const failed = ending.kind === "failed";
    const response = {
      ending: failed ? { ...ending, error: plainError(ending.error) } : ending,
      work,
      contents: work.artifacts.map((artifact) => readFileSync(artifact.path)),
      state: folder !== undefined && (failed || ending.kind === "waiting") ? packFolder(folder, maxBytes) : undefined,
    };
    return { body: encodeMessage(response, "The output", maxBytes), failed };
  } catch (error) {
    return { body: encodeFailure(error, spent), failed: true };
  } finally {
    if (folder !== undefined) rmSync(folder, { recursive: true, force: true });
  }
}

/** A small reply that fails the node, in place of one that could not be delivered. */
export const failedReply = (undelivered: string, error: unknown): string =>
  encodeFailure(error, decodeMessage<Response>(undelivered).work);

/** Of the work, keeps only the usage and the times, which are small. */
function encodeFailure(error: unknown, spent: LeafResult["work"]): string {
  const ending = { kind: "failed" as const, error: plainError(error) };
  const work = { ...spent, toolCalls: [], approvals: [], artifacts: [] };
  return encodeMessage({ ending, work, contents: [] }, "The error", Infinity);
}

type PlainError = Readonly<{ name: string; message: string; stack?: string; code?: string }>;

/** Cut short, so that it always fits in a message. */
function plainError(error: unknown): PlainError {
  const { name, stack, code } = error instanceof Error ? (error as Error & { code?: unknown }) : ({} as never);
  return {
    name: String(name ?? "Error"),
    message: messageOf(error).slice(0, 8000),
    stack: stack?.slice(0, 16_000),
    code: typeof code === "string" ? code : undefined,
  };
}

function reviveError({ name, message, stack, code }: PlainError): Error {
  const error = name === "StepgraphError" && code ? new StepgraphError(code, message) : new Error(message);
  return Object.assign(error, { name, stack }, code && { code });
}
