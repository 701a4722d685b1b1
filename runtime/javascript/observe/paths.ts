// Tells the host which paths a step reads, and which it is about to change.
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { packagePath } from "../../../src/base/package-root.js";
import { ifPresent } from "../../../src/base/paths.js";
import type { Access } from "../state/access.js";
import type { Descriptors } from "./descriptors.js";
import { FirstLooks } from "./first-looks.js";
import type { HookState, StateTracker } from "./hook-state.js";
import { packageOf, probe } from "./probes.js";
import { inWorkspace, type Process } from "./process.js";
import { endTrace, isTraced, order } from "./tracing.js";

// Bound before any hook or patch.
const { existsSync, lstatSync, readdirSync, readlinkSync } = fs;
const realpath = fs.realpathSync.native;
const { basename, dirname, join, resolve } = path;

const KERNEL_CODE = packagePath("dist");
const MOST_LINKS = 40;
const DEVICE = /^\/(dev|proc|sys)(\/|$)/;

export class Paths implements StateTracker {
  readonly #hookState: HookState;
  readonly #process: Process;
  readonly #descriptors: Descriptors;
  readonly #isDocument: boolean;
  readonly #announced = new Set<string>();
  /** Whatever the step reads of these is its own work. */
  readonly #replaced = new Set<string>();
  readonly #madeOutside = new Set<string>();
  readonly #firstLooks = new FirstLooks();
  readonly #read = new Set<string>();
  /** The step has run code that opens files past the hooks. */
  #unhooked = false;
  /** Native code is loaded, which any later step may call, and which may keep files open. */
  #native = false;

  constructor(hookState: HookState, process: Process, descriptors: Descriptors, isDocument: boolean) {
    this.#hookState = hookState;
    this.#process = process;
    this.#descriptors = descriptors;
    this.#isDocument = isDocument;
  }

  begin(): void {
    order("begin", this.#hookState.workspace);
    if (!this.#native) return;
    if (isTraced) order("hold-all");
    else this.#hookState.call({ kind: "untracked", process: true });
  }

  /** Code is about to run that opens files by itself. Without a tracer, the paths that `args` name are its inputs. */
  goUnhooked(args: readonly unknown[], native: boolean, access: Access): void {
    this.#unhooked = true;
    this.#native ||= native;
    this.#process.folder(access);
    if (isTraced) return;
    const texts = args.flat().filter((one) => typeof one === "string");
    for (const word of new Set(texts.flatMap((text) => [text, ...text.split(/[\s'"<>|;=(),]+/)]))) {
      const file = /[^./]/.test(word) && word.length < 4096 ? this.locate(word, access) : undefined;
      if (file && existsSync(file) && !this.inside(file) && !this.#hookState.workspace.startsWith(file)) {
        this.readTree(file, "file", access);
      }
    }
    this.#hookState.call({ kind: "untracked", process: true });
  }

  /** Absolute and free of links, the last one excepted unless `follow`. Absent for what is no path. */
  locate(given: unknown, access: Access, follow = true): string | undefined {
    const isUrl = given instanceof URL && given.protocol === "file:";
    const text = isUrl ? fileURLToPath(given) : given instanceof Uint8Array ? Buffer.from(given).toString() : given;
    if (typeof text !== "string" || text === "" || text.includes("\0")) return undefined;
    const file = this.#process.absolute(text, access);
    if (DEVICE.test(file) && this.inside(file) === undefined) return file;
    const real = follow ? withoutLinks(file) : join(withoutLinks(dirname(file)), basename(file));
    for (let at = file; real !== file && !`${this.#hookState.workspace}/`.startsWith(join(at, "/")); at = dirname(at)) {
      if (this.inside(at) || isLink(at)) this.read("file", at, access);
    }
    return real;
  }

  inside(file: string): string | undefined {
    return inWorkspace(this.#hookState.workspace, file);
  }

  read(aspect: "file" | "stat" | "time" | "dir", file: string, access: Access): void {
    if (this.#replaced.has(file)) return;
    this.#read.add(file);
    if (!isTraced && !DEVICE.test(file)) this.#firstLooks.note(file, aspect === "dir");
    const { workspace } = this.#hookState;
    const installed = packageOf(workspace, file);
    const inside = this.inside(file);
    if (installed === undefined && inside !== undefined) access.reads.add(`${aspect}:${inside}`);
    else if (/^\/dev\/u?random$/.test(file)) access.effects.entropy = true;
    else if (installed !== undefined || !(DEVICE.test(file) || this.#isMadeOutside(file))) {
      // Only a folder's listing depends on its entries.
      const own = aspect !== "dir" && isFolder(file) ? `${file}/.` : file;
      const location = installed === undefined ? `outside:${own}` : `installed:${installed}`;
      access.probes[location] ??= probe(workspace, location);
    }
  }

  readTree(file: string, aspect: "file" | "dir", access: Access): void {
    let entries: fs.Dirent[];
    try {
      entries = readdirSync(file, { withFileTypes: true });
    } catch {
      this.read(aspect, file, access);
      return;
    }
    this.read("stat", file, access);
    this.read("dir", file, access);
    for (const entry of entries) {
      if (entry.isDirectory()) this.readTree(join(file, entry.name), aspect, access);
      else this.read(aspect === "file" ? "file" : "stat", join(file, entry.name), access);
    }
  }

  /** `replace` leaves nothing of the old content, and `tree` may change all below. */
  write(file: string, how: "replace" | "amend" | "tree", access: Access): void {
    const inside = this.inside(file);
    if (inside === undefined) {
      if (DEVICE.test(file)) return;
      access.effects["outside-write"] = true;
      this.#madeOutside.add(file);
      return;
    }
    if (how === "amend") this.read("file", file, access);
    if (inside.includes("/")) this.read("stat", dirname(file), access);
    if (how === "replace") this.#replaced.add(file);
    this.#announce(how === "tree" ? below(file) : [file]);
  }

  /** A tree is about to be moved or copied. */
  writeCopy(source: string, target: string, access: Access): void {
    this.write(target, "amend", access);
    if (this.inside(target) && !isTraced) this.#announce(below(source).map((one) => target + one.slice(source.length)));
  }

  /** With the folders above it that do not exist yet. */
  makeFolders(file: string, access: Access): void {
    const missing: string[] = [];
    let at = file;
    for (; !existsSync(at) && at !== dirname(at); at = dirname(at)) missing.unshift(at);
    if (this.inside(at)) this.read("stat", at, access);
    for (const folder of missing) this.write(folder, "amend", access);
  }

  end(access: Access): void {
    const isOwn = (file: string) => this.#announced.has(file) || this.#isMadeOutside(file);
    const report = endTrace();
    const complete = this.#unhooked || this.#native;
    const found = (complete ? [] : this.#firstLooks.found()).flatMap(([file, look]): [string, string[] | boolean][] => {
      const inside = this.inside(file);
      return inside === undefined ? [] : [[inside, look]];
    });
    if (found.length > 0) this.#hookState.call({ kind: "found", paths: found });
    // Node's own file lookups, such as for modules, count only if the hooks may have missed an access.
    const counts = (file: string) =>
      complete ? !file.startsWith(KERNEL_CODE) : this.#read.has(file) || this.#read.has(dirname(file));
    const changed = isTraced ? report?.changed.find(counts) : this.#firstLooks.finish((one) => complete || isOwn(one));
    if (changed) access.unrepeatable ??= `the file \`${this.inside(changed) ?? changed}\` changed while the step ran`;
    if (report?.fault) access.unrepeatable ??= `not all of its files could be seen (${report.fault})`;
    if (report?.network) access.effects.network = true;
    for (const [file, existed] of Object.entries(report?.outside ?? {})) {
      if (existed || existsSync(file)) access.effects["outside-write"] = true;
      else this.#madeOutside.add(file);
    }
    const outputs = this.#isDocument ? [...this.#madeOutside, ...Object.keys(report?.outside ?? {})] : [];
    for (const file of outputs.filter((one) => existsSync(one))) access.probes[`output:${file}`] = "present";
    for (const [file, aspect] of report && complete ? report.reads : []) {
      if (counts(file) && !(aspect !== "dir" && this.#hookState.workspace.startsWith(join(file, "/")))) {
        this.read(aspect, file, access);
      }
    }
    for (const paths of [this.#announced, this.#replaced, this.#madeOutside, this.#read]) paths.clear();
    this.#unhooked = false;
  }

  #announce(files: readonly string[]): void {
    const news = files.filter((file) => !this.#announced.has(file));
    for (const file of news) this.#announced.add(file);
    // The tracer sees the rest for itself, but not a write through a descriptor that an earlier step opened.
    for (const file of isTraced ? news : []) if (this.#descriptors.isOpen(file)) order("hold", file);
    const paths = isTraced ? [] : news.flatMap((file) => this.inside(file) ?? []);
    if (paths.length > 0) this.#hookState.call({ kind: "write", paths });
  }

  /** By prefix, which also covers what `mkdtemp` appends. */
  #isMadeOutside(file: string): boolean {
    return [...this.#madeOutside].some((made) => file.startsWith(made));
  }
}

const isLink = (file: string) => ifPresent(() => lstatSync(file).isSymbolicLink()) ?? false;
const isFolder = (file: string) => ifPresent(() => lstatSync(file).isDirectory()) ?? false;

/** A path and all below it. */
function below(top: string): string[] {
  const found = [top];
  for (const file of found) {
    for (const name of isFolder(file) ? (ifPresent(() => readdirSync(file)) ?? []) : []) found.push(join(file, name));
  }
  return found;
}

function withoutLinks(file: string, depth = 0): string {
  try {
    return realpath(file);
  } catch {
    if (file === dirname(file) || depth > MOST_LINKS) return file;
    const inReal = join(withoutLinks(dirname(file), depth), basename(file));
    try {
      return withoutLinks(resolve(dirname(inReal), readlinkSync(inReal)), depth + 1);
    } catch {
      return inReal;
    }
  }
}
