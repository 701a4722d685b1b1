import { type Analysis, type Flow, Kind, type Uses } from "../../analyzers/analysis.js";
import { Code } from "./code.js";
import type { Step } from "./step.js";
import { Group } from "./step.js";
import { either, IMMUTABLE, kindOf, type Value } from "./values.js";

/** Past these, a step is taken to use every variable. That is always safe, and keeps its cost bounded. */
const MAX_NAMES_THROUGH_CALLS = 300;
const MAX_PASSES = 10;

/** The namespace as the earlier steps leave it. */
export interface Surroundings {
  /** The value of a variable. Asking makes the step depend on it. */
  read(name: string): Value;
  module(name: string): Value;
  /** Whether some function was analyzed as if this name were a builtin, which it no longer is. */
  isShadowed(name: string): boolean;
}

/** Follows values through one step: what it binds, which objects it ties together, and which it may change. */
export class Effects {
  /** Every value that the step may bind to each name. */
  readonly bound = new Map<string, Value>();
  readonly changed = new Set<Group>();
  /** The groups that it makes objects in or keeps objects of. */
  readonly joined = new Set<Group>();
  dynamic = false;
  readonly #step: Step;
  readonly #around: Surroundings;
  readonly #readsEarlier: ReadonlySet<string>;
  readonly #settled = new Set<string>();
  readonly #made = new Map<Flow, Group>();

  constructor(step: Step, analysis: Analysis, around: Surroundings) {
    this.#step = step;
    this.#around = around;
    this.#readsEarlier = new Set(analysis.reads);
    for (let pass = 1, before = ""; ; pass++) {
      this.#settled.clear();
      for (const flow of analysis.flows) this.#follow(flow);
      if (!analysis.hasLoop) break;
      const after = this.#summary();
      if (after === before) break;
      before = after;
      this.dynamic ||= pass === MAX_PASSES;
      if (this.dynamic) break;
    }
  }

  /** Equal for two passes only if the second found nothing new. */
  #summary(): string {
    const numbers = new Map<Group | undefined, number>();
    const number = (group?: Group) => numbers.get(group) ?? numbers.set(group, numbers.size).get(group);
    const values = [...this.bound.values(), ...[...this.changed].map((group) => ({ kind: 0, group }))];
    return values
      .map((value) => `${number(value.group?.root)} ${kindOf(value)} ${value.group?.root.code?.size}`)
      .join();
  }

  #value(name: string, throughCall: boolean): Value {
    const earlier = !this.#settled.has(name) && (throughCall || this.#readsEarlier.has(name));
    return either(this.bound.get(name), earlier ? this.#around.read(name) : undefined);
  }

  /** The functions that may run: the flow's own, and those in any value that it or they load. */
  #running(flow: Flow): Uses[] {
    const running: Uses[] = flow.code && !flow.plain ? [flow.code] : [];
    const seen = new Set<Code>();
    let names = 0;
    const reach = ({ reads }: Uses, throughCall: boolean) => {
      for (const name of reads) {
        const code = this.#value(name, throughCall).group?.root.code;
        if (!code || seen.has(code)) continue;
        seen.add(code);
        names += code.size;
        if (names > MAX_NAMES_THROUGH_CALLS) this.dynamic = true;
        else running.push(code);
      }
    };
    reach(flow, false);
    for (const code of running) reach(code, true);
    return running;
  }

  #follow(flow: Flow): void {
    for (const name of flow.settled) this.#settled.add(name);
    const running = this.#running(flow);
    const changed = [flow, ...running].flatMap((uses) => this.#changedBy(uses, uses !== flow));
    const writes = [flow, ...running].flatMap((uses) => [...uses.writes]);
    if (!writes.length && !changed.length) return;

    const parts = this.#parts(flow, running);
    let value = parts.reduce(either, IMMUTABLE);
    if (flow.code && value.group) {
      const { root } = value.group;
      root.code = (root.code ?? new Code()).add(flow.code);
    }
    // What is changed may now hold any of the parts, and what is bound may hold what was changed.
    const stored = kindOf(value);
    for (const group of changed) value = either(value, { kind: Kind.DATA, group });
    if (value.group) {
      this.joined.add(value.group);
      if (changed.length) {
        this.changed.add(changed[0] as Group);
        value.group.root.floor = Math.max(value.group.root.floor, stored);
      }
    }
    for (const name of writes) this.bound.set(name, either(this.bound.get(name), value));
  }

  #changedBy(uses: Uses, throughCall: boolean): Group[] {
    const changed: Group[] = [];
    const check = (names: Iterable<string>, least: number, calls: boolean) => {
      for (const name of names) {
        const value = this.#value(name, throughCall);
        if (!value.group || (value.stateless && least > Kind.IMMUTABLE) || kindOf(value) < least) continue;
        changed.push(value.group);
        this.dynamic ||= calls && value.group.root.foreign;
      }
    };
    const misjudged = throughCall && [...uses.reads].some((name) => this.#around.isShadowed(name));
    check(uses.assigns, Kind.IMMUTABLE, false);
    check(misjudged ? uses.reads : uses.mutates, Kind.DATA, true);
    check(uses.touches, Kind.OPAQUE, true);
    check(uses.reads, Kind.RESTLESS, false);
    this.dynamic ||= uses.dynamic;
    return changed;
  }

  /** The values that the flow's results may be made of. */
  #parts(flow: Flow, running: readonly Uses[]): Value[] {
    const parts = flow.modules.map((name) => this.#around.module(name));
    const isImport = parts.length > 0 && !flow.code && isEmpty(flow.reads);
    if (isImport) return parts;

    const calls = running.length > 0 || acts(flow);
    const take = (names: Iterable<string>, throughCall: boolean) => {
      for (const name of names) {
        const value = this.#value(name, throughCall);
        if (!(value.stateless && calls)) parts.push(value);
      }
    };
    take(flow.sources, false);
    for (const code of running) take(code.reads, true);
    const callsBind = running.some((code) => !isEmpty(code.writes));
    const kind = Math.max(flow.kind, callsBind ? Kind.OPAQUE : flow.code ? Kind.DATA : Kind.IMMUTABLE);
    if (kind === Kind.IMMUTABLE && !parts.some((part) => part.stateless)) return parts;
    const group = this.#made.get(flow) ?? new Group(this.#step);
    this.#made.set(flow, group);
    return [...parts, { kind: Math.max(kind, Kind.DATA), group }];
  }
}

export const acts = (uses: Uses): boolean => !isEmpty(uses.touches) || !isEmpty(uses.mutates);

const isEmpty = (names: Iterable<string>): boolean => names[Symbol.iterator]().next().done === true;
