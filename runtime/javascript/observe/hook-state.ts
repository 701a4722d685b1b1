import type { Channel } from "../../node/channel.js";
import type { Call, Effect, Location, Notice } from "../../protocol.js";
import { Functions } from "../source/functions.js";
import type { Access } from "../state/access.js";
import { Copies } from "../state/copies.js";
import { Builtins } from "../values/builtins.js";
import type { Surroundings } from "../values/scan.js";
import type { Originals } from "./originals.js";

const { apply } = Reflect;

/** A part of the runtime whose state the kernel keeps in locations. */
export interface StateTracker {
  begin?(access: Access): void;
  /** Enters the step's changes in `access`, and puts the runtime back as it was. */
  end(access: Access, succeeded: boolean): void;
}

/**
 * What the hooks in the runtime share. Steps run in the kernel's own realm, as a script does under `node`, so that
 * `instanceof` holds for what Node's modules return.
 */
export class HookState implements Surroundings {
  readonly builtins = new Builtins();
  readonly functions = new Functions();
  readonly copies = new Copies();
  readonly channel: Channel;
  readonly workspace: string;
  /** Present while a step's code runs, and not while a hook does its own work. */
  access: Access | undefined;
  /** Present while the running step may have patches in force. */
  originals: Originals | undefined;
  /** Why this process can serve no further step. */
  spoiled: string | undefined;
  readonly #lasting = new Map<Location, { value: unknown; why: string; holds: () => boolean }>();

  constructor(channel: Channel, workspace: string) {
    this.channel = channel;
    this.workspace = workspace;
  }

  readonly definitionOf = (value: unknown): Location | undefined => this.copies.definitionOf(value);

  /** Does a hook's work, if a step is running. Meanwhile no other hook fires, and the globals are the runtime's. */
  hook<T>(work: (access: Access) => T): T | undefined {
    const { access } = this;
    if (!access) return undefined;
    this.access = undefined;
    try {
      return this.originals ? this.originals.during(() => work(access)) : work(access);
    } finally {
      this.access = access;
    }
  }

  /** The same for work that is also needed while no step runs. */
  aside<T>(work: (access?: Access) => T): T {
    return this.access ? (this.hook(work) as T) : work();
  }

  call(call: Call): unknown {
    return this.channel.call(call);
  }

  notify(notice: Notice): void {
    this.channel.notify(notice);
  }

  effect(effect: Effect): void {
    if (this.access) this.access.effects[effect] = true;
  }

  /**
   * Notes a change that cannot be undone. While `holds` is true, this process can serve only views in which `location`
   * has this value.
   */
  cannotUndo(location: Location, value: unknown, why: string, holds = () => true): void {
    this.#lasting.set(location, { value, why, holds });
  }

  /** Why this process cannot reach the state in the view, if it cannot. */
  obstacle(): string | undefined {
    for (const [location, { value, why, holds }] of this.#lasting) {
      if (this.copies.at(location)?.members.get(location)?.value !== value && holds()) return why;
    }
    return this.spoiled;
  }
}

export type Invoke = (args?: readonly unknown[]) => unknown;

/** Puts `around` in place of a function, if there is one, keeping the function's name and other properties. */
export function intercept(
  owner: object,
  key: PropertyKey,
  around: (args: unknown[], invoke: Invoke, self: unknown) => unknown,
): void {
  const original: unknown = Reflect.get(owner, key);
  if (typeof original !== "function") return;
  const value = new Proxy(original, {
    apply: (target, self, args) => around(args, (changed = args) => apply(target, self, changed), self),
  });
  const { enumerable = false } = Reflect.getOwnPropertyDescriptor(owner, key) ?? {};
  Reflect.defineProperty(owner, key, { value, writable: true, configurable: true, enumerable });
}
