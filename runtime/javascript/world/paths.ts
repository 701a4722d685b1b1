// Tells the host which paths a step reads, and which it is about to change.
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import type { Access } from "../state/access.js";
import { packageOf, probe } from "./probes.js";
import { inWorkspace, type Process } from "./process.js";
import type { Adapter, Stage } from "./stage.js";

// Bound before any hook or patch.
const { existsSync, readdirSync, readlinkSync } = fs;
const realpath = fs.realpathSync.native;
const { basename, dirname, join, resolve } = path;

const MOST_LINKS = 40;
const DEVICE = /^\/(dev|proc|sys)(\/|$)/;

export class Paths implements Adapter {
  readonly #stage: Stage;
  readonly #process: Process;
  readonly #announced = new Set<string>();
  /** Whatever the step reads of these is its own work. */
  readonly #replaced = new Set<string>();
  readonly #madeOutside = new Set<string>();

  constructor(stage: Stage, process: Process) {
    this.#stage = stage;
    this.#process = process;
  }

  /** Absolute and free of links, the last one excepted unless `follow`. Absent for what is no path. */
  locate(given: unknown, access: Access, follow = true): string | undefined {
    const isUrl = given instanceof URL && given.protocol === "file:";
    const text = isUrl ? fileURLToPath(given) : given instanceof Uint8Array ? Buffer.from(given).toString() : given;
    if (typeof text !== "string" || text === "" || text.includes("\0")) return undefined;
    const file = this.#process.absolute(text, access);
    if (DEVICE.test(file) && this.inside(file) === undefined) return file;
    const real = follow ? withoutLinks(file) : join(withoutLinks(dirname(file)), basename(file));
    for (let at = file; real !== file && (this.inside(at) ?? ".") !== "."; at = dirname(at)) {
      this.read("file", at, access);
    }
    return real;
  }

  inside(file: string): string | undefined {
    return inWorkspace(this.#stage.workspace, file);
  }

  read(aspect: "file" | "stat" | "dir", file: string, access: Access): void {
    if (this.#replaced.has(file)) return;
    const { workspace } = this.#stage;
    const installed = packageOf(workspace, file);
    const inside = this.inside(file);
    if (installed === undefined && inside !== undefined) access.reads.add(`${aspect}:${inside}`);
    else if (/^\/dev\/u?random$/.test(file)) access.effects.entropy = true;
    else if (installed !== undefined || !(DEVICE.test(file) || this.#isMadeOutside(file))) {
      const location = installed === undefined ? `outside:${file}` : `installed:${installed}`;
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
    if (how !== "tree" && this.#announced.has(file)) return;
    this.#announced.add(file);
    this.#stage.call({ kind: "write", paths: [inside], tree: how === "tree" });
  }

  /** With the folders above it that do not exist yet. */
  makeFolders(file: string, access: Access): void {
    const missing: string[] = [];
    let at = file;
    for (; !existsSync(at) && at !== dirname(at); at = dirname(at)) missing.unshift(at);
    if (this.inside(at)) this.read("stat", at, access);
    for (const folder of missing) this.write(folder, "amend", access);
  }

  end(): void {
    this.#announced.clear();
    this.#replaced.clear();
    this.#madeOutside.clear();
  }

  /** By prefix, which also covers what `mkdtemp` appends. */
  #isMadeOutside(file: string): boolean {
    return [...this.#madeOutside].some((made) => file.startsWith(made));
  }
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
