/** Disjoint sets. */
export class Groups<T> {
  readonly #parents = new Map<T, T>();

  find(item: T): T {
    let root = item;
    for (let up = this.#parents.get(root); up !== undefined; up = this.#parents.get(root)) root = up;
    if (root !== item) this.#parents.set(item, root);
    return root;
  }

  join(items: Iterable<T>): void {
    let first: T | undefined;
    for (const item of items) {
      const root = this.find(item);
      first ??= root;
      if (root !== first) this.#parents.set(root, first);
    }
  }

  partition(items: Iterable<T>): T[][] {
    const parts = new Map<T, T[]>();
    for (const item of items) {
      const root = this.find(item);
      if (!parts.get(root)?.push(item)) parts.set(root, [item]);
    }
    return [...parts.values()];
  }

  /** Joins the groups that lie on a cycle of `edges`. graphology is not among the packages that a kernel may load. */
  joinCycles(edges: readonly (readonly [T, T])[]): void {
    const next = new Map<T, Set<T>>();
    for (const [from, to] of edges.map((edge) => edge.map((end) => this.find(end)) as [T, T])) {
      if (from !== to) next.set(from, (next.get(from) ?? new Set()).add(to));
    }
    const reach = new Map<T, Set<T>>();
    for (const [start, near] of next) {
      const all = new Set(near);
      for (const at of all) for (const further of next.get(at) ?? []) all.add(further);
      reach.set(start, all);
    }
    for (const [start, all] of reach) this.join([start, ...[...all].filter((other) => reach.get(other)?.has(start))]);
  }
}
