import { Kind, type Uses } from "../../analyzers/analysis.js";
import type { Step } from "./step.js";

const FIELDS = ["reads", "writes", "mutates", "assigns", "touches"] as const;

/** What the functions that a group may hold do to the globals when they run. */
export class Code implements Uses {
  readonly reads = new Set<string>();
  readonly writes = new Set<string>();
  readonly mutates = new Set<string>();
  readonly assigns = new Set<string>();
  readonly touches = new Set<string>();
  dynamic = false;

  get size(): number {
    return this.reads.size + this.writes.size;
  }

  add(uses: Uses): this {
    for (const field of FIELDS) for (const name of uses[field]) this[field].add(name);
    this.dynamic ||= uses.dynamic;
    return this;
  }
}

/** Objects that may be, or hold, one another. A change to one is taken as a change to all. Only a root's fields count. */
export class Group {
  #parent: Group | undefined;
  #size = 1;
  /** The step that made all of its objects, if one did. */
  maker: Step | undefined;
  /** The latest steps that may have changed it. Each earlier one is an ancestor of one of these. */
  changers: Step[] = [];
  code: Code | undefined;
  /** It may hold functions whose source is unknown. */
  foreign = false;
  /** The most doubtful kind of value that has been put into its objects. */
  floor: number = Kind.IMMUTABLE;

  /** The members executed since its objects were last given up. */
  executed: Step[] = [];
  /** The position of the furthest of those that may have changed it. */
  reach = -1;

  constructor(maker?: Step) {
    this.maker = maker;
  }

  get root(): Group {
    let root: Group = this;
    while (root.#parent) root = root.#parent;
    return root;
  }

  /** Returns the root of both. The smaller is always put into the larger, so many merges stay close to linear. */
  merge(other: Group): Group {
    let [large, small] = [this.root, other.root];
    if (large === small) return large;
    if (large.#size < small.#size) [large, small] = [small, large];
    small.#parent = large;
    large.#size += small.#size;
    if (large.maker !== small.maker) large.maker = undefined;
    if (small.changers.length) large.changers = [...new Set([...large.changers, ...small.changers])];
    if (small.code) {
      const [most, least] =
        (large.code?.size ?? -1) < small.code.size ? [small.code, large.code] : [large.code, small.code];
      large.code = least ? most?.add(least) : most;
    }
    large.foreign ||= small.foreign;
    large.floor = Math.max(large.floor, small.floor);
    if (large.executed.length < small.executed.length)
      [large.executed, small.executed] = [small.executed, large.executed];
    for (const step of small.executed.splice(0)) large.executed.push(step);
    large.reach = Math.max(large.reach, small.reach);
    return large;
  }
}

/** What a name may be bound to. An immutable value has no group. */
export interface Value {
  readonly kind: number;
  readonly group?: Group | undefined;
  /** A builtin or a stateless module: a call neither changes it nor returns part of it. */
  readonly stateless?: boolean | undefined;
}

export const IMMUTABLE: Value = { kind: Kind.IMMUTABLE };

export const kindOf = ({ kind, group }: Value): number => Math.max(kind, group?.root.floor ?? kind);

/** A value that may be, or hold, either. */
export function either(one: Value | undefined, other: Value | undefined): Value {
  if (!one?.group || !other?.group) return (one?.group ? one : other) ?? IMMUTABLE;
  const group = one.group.merge(other.group);
  return { kind: Math.max(one.kind, other.kind), group, stateless: one.stateless && other.stateless };
}

export const rootsOf = (groups: Iterable<Group>): Group[] => [...new Set(Array.from(groups, (group) => group.root))];
