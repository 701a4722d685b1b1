// The thread that holds Pyodide for analysis. A thread can have a stack large enough for deeply nested source.
import { readdirSync, readFileSync } from "node:fs";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { loadPyodide } from "pyodide";
import { messageOf } from "../src/base/errors.js";
import { packagePath } from "../src/base/package-root.js";

export interface WorkerData {
  readonly port: MessagePort;
  /** Set to 1 once a reply is on the port. */
  readonly signal: Int32Array;
}
export interface Request {
  readonly sources: readonly string[];
  readonly trustBuiltins: boolean;
}
export type Reply = { readonly json: string } | { readonly failure: string; readonly started: boolean };

interface Exported {
  describe(sources: string, trustBuiltins: boolean): string;
  builtin_names(): string;
}

async function start(): Promise<Exported> {
  const ignore = () => {};
  const pyodide = await loadPyodide({ stdout: ignore, stderr: ignore });
  const folder = packagePath("analyzers", "python");
  for (const name of readdirSync(folder).filter((file) => file.endsWith(".py"))) {
    pyodide.FS.writeFile(`/home/pyodide/${name}`, readFileSync(`${folder}/${name}`));
  }
  pyodide.runPython(`import sys, warnings; sys.setrecursionlimit(20_000); warnings.simplefilter("ignore")`);
  return pyodide.pyimport("stepgraph_export");
}

const { port, signal } = workerData as WorkerData;
const starting = start();
starting.then(
  (python) => parentPort?.postMessage({ json: JSON.stringify(python.builtin_names()) } satisfies Reply),
  (error) => parentPort?.postMessage({ failure: messageOf(error), started: false } satisfies Reply),
);

port.on("message", async ({ sources, trustBuiltins }: Request) => {
  let started = false;
  try {
    const python = await starting;
    started = true;
    port.postMessage({ json: python.describe(JSON.stringify(sources), trustBuiltins) } satisfies Reply);
  } catch (error) {
    port.postMessage({ failure: messageOf(error), started } satisfies Reply);
  }
  Atomics.store(signal, 0, 1);
  Atomics.notify(signal, 0);
});
