import fs from "node:fs";
import type { Location } from "../../runtime/protocol.js";
import { readAt } from "../store/io.js";
import { reading } from "../store/reading.js";
import { kindOf, subjectOf } from "./locations.js";
import { Needles } from "./needles.js";

/** These name places and settings, and turn up in ordinary paths and output. */
const HARMLESS =
  /^(HOME|\w*PATH|(OLD)?PWD|INIT_CWD|SHELL|TERM|LANG(UAGE)?|LC_\w+|TZ|USER|LOGNAME|TMPDIR|VIRTUAL_ENV|CONDA_PREFIX|_)$/;
const SHORTEST = 8;
const MARK = /\\u0000inherited:([0-9a-f]+)\\u0000/g;
const PIECE_BYTES = 64 << 20;

const escaped = (text: string) => JSON.stringify(text).slice(1, -1);

/** Keeps the values of inherited environment variables out of the state folder. */
export class Secrets {
  /** By name, the longest value first, since one may hold another. */
  readonly #all: ReadonlyMap<string, string>;
  /** Those that a step has read, in the encodings of saved text. The others can be in data only by chance. */
  readonly #exposed = new Map<string, readonly Buffer[]>();
  readonly #needles = new Needles();

  constructor(env: Readonly<Record<string, string>>) {
    const all = Object.entries(env).filter(([name, value]) => value.length >= SHORTEST && !HARMLESS.test(name));
    this.#all = new Map(all.sort(([, a], [, b]) => b.length - a.length));
  }

  get anyExposed(): boolean {
    return this.#exposed.size > 0;
  }

  /** Takes note of the variables among a step's reads. */
  expose(reads: Iterable<Location>): void {
    for (const location of reads) {
      if (kindOf(location) !== "inherited") continue;
      for (const name of subjectOf(location) === "*" ? this.#all.keys() : [subjectOf(location)]) {
        const value = this.#all.get(name);
        if (value === undefined || this.#exposed.has(name)) continue;
        const forms = [Buffer.from(value), Buffer.from(value, "utf16le")];
        this.#exposed.set(name, forms);
        for (const form of forms) this.#needles.add(form);
      }
    }
  }

  /** Whether the bytes hold an exposed one. */
  within(data: Uint8Array): boolean {
    return this.anyExposed && this.#needles.anyIn(data);
  }

  withinFile(file: string): boolean {
    if (!this.anyExposed) return false;
    return reading(file, (descriptor) => {
      const { size } = fs.fstatSync(descriptor);
      for (let at = 0; at < size; at += PIECE_BYTES) {
        if (this.within(readAt(descriptor, at, Math.min(PIECE_BYTES + this.#needles.longest, size - at)))) return true;
      }
      return false;
    });
  }

  /** The bytes with `$NAME` for each exposed one. */
  redact(data: Buffer): Buffer {
    let text = data.toString("latin1");
    for (const name of this.#all.keys()) {
      for (const form of this.#exposed.get(name) ?? [])
        text = text.replaceAll(form.toString("latin1"), () => `$${name}`);
    }
    return Buffer.from(text, "latin1");
  }

  /** JSON in which a mark stands for each secret, and those variables as locations. */
  conceal(value: unknown): { json: string; reads: Location[] } {
    const plain = JSON.stringify(value);
    const found = [...this.#all].filter(([, secret]) => plain.includes(escaped(secret)));
    if (found.length === 0) return { json: plain, reads: [] };
    const mark = (name: string) => `\0inherited:${Buffer.from(name).toString("hex")}\0`;
    const hide = (text: string) => found.reduce((rest, [name, secret]) => rest.replaceAll(secret, mark(name)), text);
    const json = JSON.stringify(value, (_, item) => {
      if (typeof item === "string") return hide(item);
      if (typeof item !== "object" || item === null || Array.isArray(item)) return item;
      return Object.fromEntries(Object.entries(item).map(([key, inner]) => [hide(key), inner]));
    });
    return { json, reads: found.map(([name]) => `inherited:${name}`) };
  }

  /** A trace has read the variables that its outputs conceal, so wherever it is reused this gives the original. */
  reveal(json: string): unknown {
    const unmark = (_: string, hex: string) => {
      const name = Buffer.from(hex, "hex").toString();
      return escaped(this.#all.get(name) ?? `$${name}`);
    };
    return JSON.parse(json.replace(MARK, unmark));
  }
}
