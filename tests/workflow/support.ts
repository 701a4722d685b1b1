import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import {
  kafkaTransport,
  redisTransport,
  type Transport,
  Workflow,
  WorkflowError,
  type WorkflowOptions,
} from "../../src/workflow/index.js";

export function transportTo(url: string, options: Partial<Parameters<typeof kafkaTransport>[0]> = {}): Transport {
  const settings = { connectTimeoutMs: 300_000, partitions: 1, ...options };
  const brokers = [new URL(url).host];
  return url.startsWith("redis") ? redisTransport({ url, ...settings }) : kafkaTransport({ brokers, ...settings });
}

/** Closed when the test ends. */
export function closing(flow: Workflow): Workflow {
  onTestFinished(() => flow.close());
  return flow;
}

export type Make = (build: (flow: Workflow) => unknown, options?: WorkflowOptions) => Promise<Workflow>;

/** With a broker, each workflow gets a twin in this process as its worker, so that tests can watch their nodes. */
export function maker(url: () => string | undefined): Make {
  return async (build, options = {}) => {
    const at = url();
    const name = `a flow: ${randomUUID()}`;
    const transport = at === undefined ? undefined : transportTo(at);
    const flow = closing(new Workflow(name, { ...options, transport }));
    build(flow);
    if (transport) {
      const worker = closing(new Workflow(name, { ...options, transport, stateDir: undefined }));
      build(worker);
      await worker.serve({ concurrency: 16 });
    }
    return flow;
  };
}

export async function failureOf(run: Promise<unknown>): Promise<WorkflowError> {
  const error = await run.then(
    (result) => expect.unreachable(`The run gave ${JSON.stringify(result)}`),
    (error) => error,
  );
  if (!(error instanceof WorkflowError)) throw error;
  return error;
}

export async function collect<T>(events: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const event of events) all.push(event);
  return all;
}

export const until = (check: () => unknown) => vi.waitUntil(check, { timeout: 150_000, interval: 20 });

export const linesOf = (file: string) => (existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : []);

export const fixture = (name: string) => path.resolve("tests/workflow/fixtures", name);

/** Starts Node, and kills it when the test ends. */
export function start(args: string[], env: Record<string, string | undefined> = {}) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const output = { stdout: "", stderr: "" };
  child.stdout.on("data", (text) => (output.stdout += text));
  child.stderr.on("data", (text) => (output.stderr += text));
  const exited = once(child, "close").then(([status]) => ({ status, ...output }));
  const kill = (signal: NodeJS.Signals = "SIGKILL") => {
    child.kill(signal);
    return exited;
  };
  onTestFinished(async () => void (await kill()));
  return { child, output, exited, kill };
}

export const CLI = path.resolve("dist/src/cli/main.js");

/** Resolves once the worker takes jobs. */
export async function startWorker(args: string[], env: Record<string, string | undefined> = {}) {
  const worker = start([CLI, ...args], env);
  await until(() => worker.output.stderr.includes("Serving") || worker.child.exitCode !== null);
  expect(worker.output.stderr).toContain("Serving");
  return worker;
}
