import { Kind } from "../../analyzers/analysis.js";
import type { Group } from "./step.js";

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
