// Finds the interpreter that the user named.
import { execFile } from "node:child_process";
import { closeSync, openSync, readSync, statSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { messageOf, StepgraphError } from "../../src/base/errors.js";
import { findProgram, ifPresent, isProgram } from "../../src/base/paths.js";

export interface Interpreter {
  /** With its links intact: a virtual environment is known by the path that starts it. */
  readonly executable: string;
  /** The script that stands for it, such as a version manager's shim, and what that sets for it. */
  readonly script?: string;
  readonly env: Readonly<Record<string, string>>;
}

const DESCRIBE = "import json,os,sys;print('\\n'+json.dumps([sys.executable,dict(os.environ)]))";
const INTERPRETER_VARIABLE = /^(PYTHON|NIX_PYTHON|LD_|DYLD_)/;
const SCRIPT_MS = 60_000;

const behindScripts = new Map<string, Interpreter>();

function locate(python: string): string {
  const given = path.resolve(python);
  const inFolder = ["bin/python", "bin/python3"].map((name) => path.join(given, name));
  const found = (python.includes(path.sep) ? [given, ...inFolder] : [findProgram(python) ?? "", ...inFolder]).find(
    isProgram,
  );
  if (found) return found;
  let why = python.includes(path.sep) ? "there is no such program" : "it is not on the PATH";
  if (ifPresent(() => statSync(given).isDirectory())) why = "the folder has no bin/python that can be run";
  throw new StepgraphError(
    "PYTHON_NOT_FOUND",
    `Cannot run the Python "${python}": ${why}. Name an interpreter or a virtual environment's folder.`,
  );
}

function isScript(file: string): boolean {
  const start = Buffer.alloc(2);
  const fd = openSync(file, "r");
  try {
    readSync(fd, start);
  } finally {
    closeSync(fd);
  }
  return start.toString() === "#!";
}

/** A shim needs the host's folder, environment and home to choose a version, none of which a kernel has. */
async function askScript(script: string): Promise<Interpreter> {
  try {
    const asking = promisify(execFile)(script, ["-I", "-S", "-c", DESCRIBE], { timeout: SCRIPT_MS });
    asking.child.stdin?.end();
    const lastLine = (await asking).stdout.trim().split("\n").at(-1) ?? "";
    const [executable, env] = JSON.parse(lastLine) as [string, Record<string, string>];
    const set = Object.entries(env).filter(
      ([name, value]) => INTERPRETER_VARIABLE.test(name) && value !== process.env[name],
    );
    return { executable, script, env: Object.fromEntries(set) };
  } catch (error) {
    const why = (error as { stderr?: string }).stderr?.trim() || messageOf(error);
    throw new StepgraphError("PYTHON_NOT_FOUND", `The script ${script} did not start Python 3: ${why}`, {
      cause: error,
    });
  }
}

export async function findInterpreter(python: string): Promise<Interpreter> {
  const file = locate(python);
  if (!ifPresent(() => isScript(file))) return { executable: file, env: {} };
  const key = JSON.stringify([file, statSync(file).mtimeMs, process.cwd(), process.env]);
  const interpreter = behindScripts.get(key) ?? (await askScript(file));
  behindScripts.set(key, interpreter);
  return interpreter;
}
