import { once } from "node:events";
import { MessageChannel, receiveMessageOnPort, Worker } from "node:worker_threads";
import { messageOf, StepgraphError } from "../src/base/errors.js";
import { packagePath } from "../src/base/package-root.js";
import type { Analyzer } from "./analysis.js";
import { type Described, decode } from "./python-decode.js";
import type { Reply, Request, WorkerData } from "./python-worker.js";

const BATCH_STEPS = 2000;
const BATCH_CHARACTERS = 500_000;
/** A thread that dies cannot wake the caller. This is far beyond what the largest source takes. */
const PATIENCE_MS = 300_000;

/** Modules whose functions keep no state, so that calling one changes nothing for the next caller. */
const STATELESS = new Set(
  `__future__ abc base64 bisect cmath collections copy dataclasses datetime enum fractions functools hashlib heapq
  itertools json math operator pathlib pprint re statistics string struct textwrap time typing`.split(/\s+/),
);

const unavailable = (why: string, cause?: unknown) =>
  new StepgraphError("ANALYZER_UNAVAILABLE", `Pyodide, which analyzes Python, did not start: ${why}`, { cause });

class Thread {
  readonly #signal = new Int32Array(new SharedArrayBuffer(4));
  readonly #channel = new MessageChannel();
  readonly worker = new Worker(packagePath("dist", "analyzers", "python-worker.js"), {
    workerData: { port: this.#channel.port2, signal: this.#signal } satisfies WorkerData,
    transferList: [this.#channel.port2],
    resourceLimits: { stackSizeMb: 256 },
    // The host's flags, such as --input-type, and its preloaded modules are not meant for this thread.
    execArgv: [],
    // Held back, as Pyodide reports a fatal error on the console.
    stdout: true,
    stderr: true,
  }).on("error", () => {});

  ask(request: Request): Reply {
    Atomics.store(this.#signal, 0, 0);
    this.#channel.port1.postMessage(request);
    // The previous reply's notification may come late and wake this wait, so only the signal's value ends it.
    while (Atomics.wait(this.#signal, 0, 0, PATIENCE_MS) === "ok");
    return receiveMessageOnPort(this.#channel.port1)?.message ?? { failure: "it does not answer", started: false };
  }
}

/** Starts Pyodide in a thread that does not keep the process alive. */
export async function startPythonAnalyzer(): Promise<Analyzer> {
  let thread: Thread | undefined;
  let builtins: Set<string>;
  try {
    thread = new Thread();
    const [reply] = (await once(thread.worker, "message")) as [Reply];
    if ("failure" in reply) throw new Error(reply.failure);
    builtins = new Set((JSON.parse(reply.json) as string).split(" "));
  } catch (error) {
    await thread?.worker.terminate();
    throw unavailable(messageOf(error), error);
  }
  thread.worker.unref();

  function ask(sources: readonly string[], trustBuiltins: boolean): Described[] {
    thread ??= new Thread();
    thread.worker.unref();
    const reply = thread.ask({ sources, trustBuiltins });
    if ("json" in reply) return JSON.parse(reply.json);
    void thread.worker.terminate();
    thread = undefined;
    if (!reply.started) throw unavailable(reply.failure);
    // One of the sources killed the interpreter. Halving finds it, and spares the others.
    if (sources.length === 1) return [{ limit: reply.failure }];
    const half = sources.length >> 1;
    return [...ask(sources.slice(0, half), trustBuiltins), ...ask(sources.slice(half), trustBuiltins)];
  }

  return {
    analyze: (sources, trustBuiltins) =>
      [...batches(sources)].flatMap((batch) => ask(batch, trustBuiltins).map(decode)),
    isBuiltin: (name) => builtins.has(name),
    isStateless: (module) => STATELESS.has(module),
  };
}

function* batches(sources: readonly string[]): Generator<string[]> {
  let batch: string[] = [];
  let characters = 0;
  for (const source of sources) {
    characters += source.length;
    if (batch.push(source) < BATCH_STEPS && characters < BATCH_CHARACTERS) continue;
    yield batch;
    [batch, characters] = [[], 0];
  }
  if (batch.length) yield batch;
}
