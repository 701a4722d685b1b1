import type { Location } from "../../runtime/protocol.js";
import { kindOf, subjectOf } from "./locations.js";

/** These name places and settings, and turn up in ordinary paths and output. */
const HARMLESS =
  /^(HOME|PATH|(OLD)?PWD|SHELL|TERM|LANG(UAGE)?|LC_\w+|TZ|USER|LOGNAME|TMPDIR|VIRTUAL_ENV|CONDA_PREFIX|_)$/;
const SHORTEST = 8;
const MARK = /\\u0000inherited:(\w+)\\u0000/g;

const escaped = (text: string) => JSON.stringify(text).slice(1, -1);

/** Keeps the values of inherited environment variables out of the state folder, once a step has read them. */
export class Secrets {
  readonly #env: Readonly<Record<string, string>>;
  readonly #exposed = new Map<string, string>();

  constructor(env: Readonly<Record<string, string>>) {
    this.#env = env;
  }

  get any(): boolean {
    return this.#exposed.size > 0;
  }

  /** Takes note of the variables among a step's reads. */
  expose(reads: Iterable<Location>): void {
    for (const location of reads) {
      if (kindOf(location) !== "inherited") continue;
      for (const name of subjectOf(location) === "*" ? Object.keys(this.#env) : [subjectOf(location)]) {
        const value = Object.hasOwn(this.#env, name) ? (this.#env[name] as string) : "";
        if (value.length >= SHORTEST && /^\w+$/.test(name) && !HARMLESS.test(name)) this.#exposed.set(name, value);
      }
    }
  }

  /** Whether the bytes hold one. */
  within(data: Uint8Array): boolean {
    const buffer = Buffer.from(data.buffer, data.byteOffset, data.length);
    return [...this.#exposed.values()].some((value) => buffer.includes(value));
  }

  /** As JSON in which each secret in a string is replaced by its variable's name. */
  conceal(value: unknown): string {
    if (!this.any) return JSON.stringify(value);
    const longestFirst = [...this.#exposed].sort(([, a], [, b]) => b.length - a.length);
    const hide = (text: string) =>
      longestFirst.reduce((rest, [name, secret]) => rest.replaceAll(secret, () => `\0inherited:${name}\0`), text);
    return JSON.stringify(value, (_, item) => (typeof item === "string" ? hide(item) : item));
  }

  /** A trace is reused only while the variables that it read are the same, so this gives the original. */
  reveal(json: string): unknown {
    return JSON.parse(json.replace(MARK, (_, name: string) => escaped(this.#env[name] ?? `$${name}`)));
  }
}
