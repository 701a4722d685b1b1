// The environment, the current folder and the end of the process, none of which a step really changes for good.
import path from "node:path";
import process from "node:process";
import type { Access } from "../state/access.js";
import { subjectOf } from "../state/copies.js";
import { type HookState, intercept, type StateTracker } from "./hook-state.js";
import { INHERITED, probe } from "./probes.js";

const { isAbsolute, relative, resolve, sep } = path;
const FOLDER = "state:cwd";
/** The engine reads this one by itself. */
const TIME_ZONE = "TZ";

/** Needed by so many steps that they are restored beforehand. */
export const processLocations = (hookState: HookState): string[] => [FOLDER, ...hookState.copies.locations("env")];

/** A path as the host names it, if it lies in the workspace. */
export function inWorkspace(workspace: string, file: string): string | undefined {
  const rest = relative(workspace, file);
  return rest === ".." || rest.startsWith(`..${sep}`) || isAbsolute(rest)
    ? undefined
    : rest.replaceAll(sep, "/") || ".";
}

export class Exit extends Error {
  override readonly name = "Exit";
  readonly status: number;

  constructor(status: number) {
    super(`The step called process.exit(${status}).`);
    this.status = status;
  }
}

export class Process implements StateTracker {
  /** Set once the step has called `process.exit`, which it cannot take back by catching. */
  exit: Exit | undefined;
  readonly #hookState: HookState;
  readonly #realEnv = process.env;
  readonly #start: string;
  #realFolder: string;
  #listeners = new Map<string | symbol, unknown[]>();

  /** `start` is the folder that the program starts in, relative to the workspace. */
  constructor(hookState: HookState, start: string) {
    this.#hookState = hookState;
    this.#start = start;
    this.#realFolder = hookState.workspace;
    const env = this.#createEnv();
    hookState.builtins.name("process.env", env);
    Object.defineProperty(process, "env", { value: env, writable: true, enumerable: true, configurable: true });
    intercept(process, "cwd", (_, invoke) => hookState.hook((access) => this.folder(access)) ?? invoke());
    intercept(process, "chdir", ([folder]) =>
      hookState.hook((access) => {
        const target = this.absolute(folder as string, access);
        const inside = inWorkspace(hookState.workspace, target);
        if (inside) access.reads.add(`stat:${inside}`);
        this.#enter(target);
        access.writes.set(FOLDER, inside === start ? null : { tag: "folder", value: inside ?? target });
      }),
    );
    intercept(process, "exit", ([status]) => {
      this.exit ??= new Exit(Number(status ?? process.exitCode ?? 0));
      throw this.exit;
    });
  }

  /** The step's current folder, which this also makes the process's. */
  folder(access: Access): string {
    const folder = resolve(
      this.#hookState.workspace,
      (access.read(FOLDER)?.value as string | undefined) ?? this.#start,
    );
    if (folder !== this.#realFolder) this.#enter(folder);
    return folder;
  }

  absolute(file: string, access: Access): string {
    return isAbsolute(file) ? resolve(file) : resolve(this.folder(access), file);
  }

  begin(access: Access): void {
    this.exit = undefined;
    this.#listeners = new Map(process.eventNames().map((name) => [name, process.rawListeners(name as never)]));
    this.#setZone(this.#get(TIME_ZONE, access));
  }

  end(): void {
    process.exitCode = undefined;
    // The host may remove the folder, and make another of that name.
    if (this.#realFolder !== this.#hookState.workspace) this.#enter(this.#hookState.workspace);
    for (const name of process.eventNames()) {
      const added = process.rawListeners(name as never).filter((one) => !this.#listeners.get(name)?.includes(one));
      for (const listener of added) process.off(name, listener as () => void);
    }
  }

  #enter(folder: string): void {
    this.#hookState.channel.chdir(folder);
    this.#realFolder = folder;
  }

  #setZone(zone: string | undefined): void {
    if (zone === this.#realEnv[TIME_ZONE]) return;
    if (zone === undefined) delete this.#realEnv[TIME_ZONE];
    else this.#realEnv[TIME_ZONE] = zone;
  }

  #get(name: string, access: Access): string | undefined {
    const slot = access.read(`env:${name}`);
    if (slot) return slot.value as string | undefined;
    access.probes[`inherited:${name}`] ??= probe(this.#hookState.workspace, `inherited:${name}`);
    return INHERITED[name];
  }

  #createEnv(): object {
    const hookState = this.#hookState;
    const get = (key: PropertyKey): string | undefined =>
      typeof key === "string"
        ? hookState.aside((access) => (access ? this.#get(key, access) : INHERITED[key]))
        : undefined;
    const put = (key: PropertyKey, value: string | undefined): true => {
      hookState.hook((access) => {
        access.writes.set(`env:${String(key)}`, { tag: "variable", value });
        if (key === TIME_ZONE) this.#setZone(value);
      });
      return true;
    };
    const list = (access: Access): string[] => {
      access.probes["inherited:*"] ??= probe(hookState.workspace, "inherited:*");
      const names = new Set([...Object.keys(INHERITED), ...access.list("env").map(subjectOf).sort()]);
      return [...names].filter((name) => this.#get(name, access) !== undefined);
    };
    // `console.log` looks past a proxy at its target.
    const target = { [Symbol.for("nodejs.util.inspect.custom")]: () => ({ ...env }) };
    const env: object = new Proxy(target, {
      get: (_, key) => get(key) ?? Reflect.get(target, key),
      has: (_, key) => get(key) !== undefined || key in target,
      set: (_, key, value) => put(key, `${value}`),
      defineProperty: (_, key, { value }) => put(key, `${value}`),
      deleteProperty: (_, key) => put(key, undefined),
      ownKeys: () => hookState.hook(list) ?? Object.keys(INHERITED),
      getOwnPropertyDescriptor(_, key) {
        const value = get(key);
        return value === undefined ? undefined : { value, writable: true, enumerable: true, configurable: true };
      },
    });
    return env;
  }
}
