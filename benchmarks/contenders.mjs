// Each contender is a driver process that takes one line of JSON and answers with one. The driver holds the clock, so
// the pipe to it is not timed. Every answer is `{ ms, steps: [{ id, stdout }] }`; stepgraph adds `executed`, and the
// others each step's own `ms`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const here = (file) => fileURLToPath(new URL(file, import.meta.url));

export const [STEPGRAPH, PYODIDE, PYTHON, IPYKERNEL] = ["stepgraph", "stepgraph on Pyodide", "Python", "ipykernel"];

/** The same for all: one thread for numerical libraries, and the hash seed that stepgraph fixes. */
export const ENV = { OMP_NUM_THREADS: "1", OPENBLAS_NUM_THREADS: "1", MKL_NUM_THREADS: "1", PYTHONHASHSEED: "0" };

export class Contender {
  #child;
  #answers;
  #ended;
  #options;
  #errors = "";
  #appended = 0;

  /** Its files go in a new folder in `scratch`. */
  constructor(name, { python, scratch }) {
    this.name = name;
    this.folder = fs.mkdtempSync(path.join(scratch, "contender-"));
    this.workspace = path.join(this.folder, "workspace");
    fs.mkdirSync(this.workspace);
    const ours = name === STEPGRAPH || name === PYODIDE;
    this.#options = name === STEPGRAPH ? { runtime: "cpython", python, env: ENV } : { runtime: "pyodide" };
    const [file, ...args] = ours
      ? [process.execPath, here("drivers/stepgraph.mjs")]
      : [python, here("drivers/kernels.py"), name];
    // The user's IPython profile, with its start-up files and history, stays out of it.
    const env = { ...process.env, ...ENV, IPYTHONDIR: path.join(this.folder, "ipython") };
    this.#child = spawn(file, args, { cwd: this.workspace, env });
    this.#ended = once(this.#child, "close");
    // A driver that has ended is reported when its answer fails to come.
    this.#child.stdin.on("error", () => {});
    this.#child.stderr.on("data", (chunk) => {
      this.#errors = (this.#errors + chunk).slice(-4000);
    });
    this.#answers = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  }

  get pid() {
    return this.#child.pid;
  }

  /** Starts a kernel and runs `steps`, which stepgraph may take from `file`. The start is timed too. */
  open({ steps, file, stateDir = fs.mkdtempSync(path.join(this.folder, "state-")) }) {
    this.stateDir = stateDir;
    return this.#ask({ op: "open", steps, file, options: { ...this.#options, workspace: this.workspace, stateDir } });
  }

  /** Steps with ids that this contender has not seen. */
  stepsOf(...sources) {
    return sources.map((source) => ({ id: `s${this.#appended++}`, source }));
  }

  append(steps) {
    return this.#ask({ op: "append", steps });
  }

  /** For stepgraph only. The answer holds every step. */
  edit(step) {
    return this.#ask({ op: "edit", step });
  }

  /** For stepgraph only. The answer holds one step, `peek`. */
  peek(source) {
    return this.#ask({ op: "peek", source });
  }

  /** Ends the kernel; `open` may follow. */
  close() {
    return this.#ask({ op: "close" });
  }

  async end() {
    this.#child.stdin.end();
    await this.#ended;
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  async #ask(request) {
    this.#child.stdin.write(`${JSON.stringify(request)}\n`);
    const { value, done } = await this.#answers.next();
    if (!done) return JSON.parse(value);
    await this.#ended;
    throw new Error(`${this.name} ended during "${request.op}":\n${this.#errors}`);
  }
}

/** Gives `work` a contender for each name, and ends them afterwards. */
export async function withContenders(names, context, work) {
  const contenders = names.map((name) => new Contender(name, context));
  try {
    return await work(contenders);
  } finally {
    await Promise.all(contenders.map((contender) => contender.end()));
  }
}
