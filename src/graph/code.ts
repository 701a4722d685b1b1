import type { Uses } from "../../analyzers/analysis.js";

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
