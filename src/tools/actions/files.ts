// Reads and writes a model's files with no more rights than its kernel has.
import fs from "node:fs";
import path from "node:path";
import type { KernelOptions } from "../../../runtime/kernel.js";
import { hiddenPaths } from "../../../runtime/sandbox/mounts.js";
import { runShell, shellQuoted } from "../../../runtime/shell.js";
import { sandboxLevel } from "../../../runtime/start.js";
import { isWithin, realPaths } from "../../base/paths.js";
import { draftOf, replaceFile } from "../../base/replace-file.js";
import type { Session } from "../../session/session.js";
import type { DisplacedFile } from "../../session/types.js";

const MOST_BYTES = 32 * 1024 * 1024;

/** Without links, as far as the path exists. */
function resolved(file: string): string {
  if (fs.lstatSync(file, { throwIfNoEntry: false })) return fs.realpathSync(file);
  return path.join(resolved(path.dirname(file)), path.basename(file));
}

function locate(options: KernelOptions, name: string, access: "read" | "write"): string {
  const { workspace } = options;
  const file = resolved(path.resolve(workspace, name));
  const granted = realPaths(options.readable.filter((folder) => !isWithin(folder, workspace)));
  if (access === "read" && granted.some((folder) => isWithin(file, folder))) return file;
  if (!isWithin(file, workspace)) throw new Error(`${name} is outside the workspace, ${workspace}.`);
  const hidden = [...options.hidden, ...hiddenPaths(options)].filter((folder) => isWithin(folder, workspace));
  if (hidden.some((folder) => isWithin(file, folder)))
    throw new Error(`${name} is in a folder that is hidden from you.`);
  return file;
}

/** A step's thread could swap a folder for a link after `locate`, so a confined kernel's files go through its sandbox. */
async function inSandbox(options: KernelOptions, script: string): Promise<Buffer> {
  const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const status = await runShell(options, script, { onOutput: (stream, chunk) => output[stream].push(chunk) });
  if (status !== 0) throw new Error(Buffer.concat(output.stderr).toString().trim() || `It ended with ${status}.`);
  return Buffer.concat(output.stdout);
}

export async function readFile(options: KernelOptions, name: string): Promise<Buffer> {
  const file = locate(options, name, "read");
  const stats = fs.statSync(file, { throwIfNoEntry: false });
  if (!stats) throw new Error(`There is no file ${name}.`);
  if (!stats.isFile()) throw new Error(`${name} is ${stats.isDirectory() ? "a folder" : "not a plain file"}.`);
  if (stats.size > MOST_BYTES)
    throw new Error(`${name} has ${stats.size} bytes, too many to read here. Read it in a step.`);
  if (sandboxLevel(options) !== "bubblewrap") return fs.promises.readFile(file);
  return inSandbox(options, `head -c ${MOST_BYTES} ${shellQuoted(file)}`);
}

/**
 * Replaces the file in one move, so that a full disk leaves it as it was. It keeps its permissions. Returns what
 * went to the trash.
 */
export async function writeFile(session: Session, name: string, text: string): Promise<DisplacedFile[]> {
  const options = session.kernelOptions;
  const file = locate(options, name, "write");
  const stats = fs.statSync(file, { throwIfNoEntry: false });
  if (stats && !stats.isFile()) throw new Error(`${name} is ${stats.isDirectory() ? "a folder" : "not a plain file"}.`);
  if (stats && !(stats.mode & 0o222)) throw new Error(`${name} is read-only.`);
  if (text.includes("\0")) throw new Error("The text has a NUL character. Write such a file in a step.");
  const inWorkspace = path.relative(options.workspace, file).split(path.sep).join("/");
  return session.writeOver(inWorkspace, text, "the content before a tool wrote over it", () =>
    replace(options, file, text, stats),
  );
}

async function replace(options: KernelOptions, file: string, text: string, stats: fs.Stats | undefined): Promise<void> {
  const folder = path.dirname(file);
  if (sandboxLevel(options) === "bubblewrap") {
    const [to, from] = [file, draftOf(file)].map(shellQuoted);
    const commands = [`mkdir -p ${shellQuoted(folder)}`, `printf %s ${shellQuoted(text)} >${from}`];
    if (stats) commands.push(`chmod ${(stats.mode & 0o7777).toString(8)} ${from}`);
    await inSandbox(options, `${commands.join(" && ")} && mv -f ${from} ${to} || { rm -f ${from}; exit 1; }`);
    return;
  }
  fs.mkdirSync(folder, { recursive: true });
  replaceFile(file, text);
}
