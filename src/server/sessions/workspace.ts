// A client's access to the files of a workspace. Steps can make links there, so no link is ever followed.
import fs from "node:fs";
import path from "node:path";
import { StepgraphError } from "../../base/errors.js";
import { storageError } from "../../store/sqlite.js";
import { MAX_FILES_LISTED } from "../limits.js";

const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = fs.constants;
const MAX_NAME_BYTES = 768;
/** There a path can start from an open folder, which a step's background process cannot swap for a link. */
const HAS_DESCRIPTOR_PATHS = process.platform === "linux" && fs.existsSync("/proc/self/fd");

export class Workspace {
  readonly #root: string;
  readonly #closed: string;

  /** `closed` is the server's state folder, which may lie in a workspace that the operator named. */
  constructor(root: string, closed: string) {
    this.#root = root;
    this.#closed = path.relative(root, closed).split(path.sep).join("/").toLowerCase();
  }

  /** Gives a descriptor that the caller closes. */
  open(name: string): number {
    return this.#at(name, false, (file) => {
      if (fs.lstatSync(file).isSymbolicLink()) throw linkError(name);
      // Without O_NONBLOCK, opening a named pipe waits for ever.
      const descriptor = fs.openSync(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
      if (fs.fstatSync(descriptor).isFile()) return descriptor;
      fs.closeSync(descriptor);
      throw new StepgraphError("BAD_ARGUMENT", `${JSON.stringify(name)} is not a plain file.`);
    });
  }

  /** Moves a finished upload into place, so that no step sees a part of it. */
  receive(name: string, upload: string): void {
    this.#at(name, true, (file) => {
      try {
        fs.renameSync(upload, file);
      } catch (error) {
        if (codeOf(error) !== "EXDEV") throw error;
        const beside = path.join(path.dirname(file), `.${path.basename(upload)}`);
        try {
          fs.copyFileSync(upload, beside, fs.constants.COPYFILE_EXCL);
          fs.renameSync(beside, file);
        } finally {
          fs.rmSync(beside, { force: true });
        }
      }
    });
  }

  remove(name: string): void {
    this.#at(name, false, fs.unlinkSync);
  }

  /** The plain files, nearest the top first. */
  list(): { files: { path: string; bytes: number }[]; truncated: boolean } {
    const files = [];
    const folders: string[][] = [[]];
    for (const parts of folders) {
      for (const { name, stats } of this.#entries(parts)) {
        const inner = [...parts, name];
        if (!stats || this.#isClosed(inner)) continue;
        if (Math.max(files.length, folders.length) >= MAX_FILES_LISTED) return { files, truncated: true };
        if (stats.isDirectory()) folders.push(inner);
        else if (stats.isFile()) files.push({ path: inner.join("/"), bytes: stats.size });
      }
    }
    return { files, truncated: false };
  }

  /** None, if the folder has gone or cannot be read. */
  #entries(parts: readonly string[]): { name: string; stats: fs.Stats | undefined }[] {
    try {
      return this.#inFolder(parts, false, (folder) =>
        fs
          .readdirSync(folder)
          .sort()
          .map((name) => ({ name, stats: fs.lstatSync(path.join(folder, name), { throwIfNoEntry: false }) })),
      );
    } catch {
      return [];
    }
  }

  #isClosed(parts: readonly string[]): boolean {
    const name = `${parts.join("/").toLowerCase()}/`;
    return name.startsWith(".stepgraph/") || name.startsWith(`${this.#closed}/`);
  }

  #at<T>(name: string, create: boolean, work: (file: string) => T): T {
    const parts = name.split("/");
    const shown = JSON.stringify(name);
    if (Buffer.byteLength(name) > MAX_NAME_BYTES)
      throw new StepgraphError("LIMIT", `A path has at most ${MAX_NAME_BYTES} bytes.`);
    if (parts.some((part) => ["", ".", ".."].includes(part) || /[\0\\]/.test(part)) || this.#isClosed(parts)) {
      const rule = 'Give a path inside the workspace, with "/" between its parts and no "." or ".."';
      throw new StepgraphError("BAD_ARGUMENT", `${shown} is not the name of a file in the workspace. ${rule}.`);
    }
    try {
      return this.#inFolder(parts.slice(0, -1), create, (folder) => work(path.join(folder, parts.at(-1) as string)));
    } catch (cause) {
      const code = codeOf(cause);
      if (code === "ENOENT") throw new StepgraphError("UNKNOWN_FILE", `There is no file ${shown}.`, { cause });
      if (!Object.hasOwn(REFUSALS, code)) throw storageError(cause, name);
      throw new StepgraphError("BAD_ARGUMENT", `Cannot use ${shown}: ${REFUSALS[code]}.`, { cause });
    }
  }

  #inFolder<T>(parts: readonly string[], create: boolean, work: (folder: string) => T): T {
    let [folder, descriptor]: [string, number?] = [this.#root];
    try {
      for (const [index, part] of parts.entries()) {
        const next = path.join(folder, part);
        const stats = fs.lstatSync(next, { throwIfNoEntry: false });
        if (stats?.isSymbolicLink()) throw linkError(parts.slice(0, index + 1).join("/"));
        if (!stats && create) fs.mkdirSync(next);
        folder = next;
        if (!HAS_DESCRIPTOR_PATHS) continue;
        const opened = fs.openSync(next, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        if (descriptor !== undefined) fs.closeSync(descriptor);
        [folder, descriptor] = [`/proc/self/fd/${opened}`, opened];
      }
      return work(folder);
    } finally {
      if (descriptor !== undefined) fs.closeSync(descriptor);
    }
  }
}

const REFUSALS: Readonly<Record<string, string>> = {
  EACCES: "its permissions forbid it",
  EILSEQ: "the file system does not take this name",
  EISDIR: "it is a folder",
  ELOOP: "it is a link",
  ENAMETOOLONG: "the name is too long",
  ENOTDIR: "a part of the path is not a folder",
  ENXIO: "it is not a plain file",
  EPERM: "it is a folder, or its permissions forbid it",
};

const codeOf = (error: unknown) => String((error as NodeJS.ErrnoException).code);
const linkError = (name: string) =>
  new StepgraphError("BAD_ARGUMENT", `${JSON.stringify(name)} is a link, and the server follows none.`);
