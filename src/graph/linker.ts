import { type Analysis, type Analyzer, Kind, type Outcome, readsOf, writesOf } from "../../analyzers/analysis.js";
import { StepgraphError } from "../base/errors.js";
import { acts, Effects } from "./effects.js";
import { Group, Links, type Step } from "./step.js";
import { either, rootsOf, type Value } from "./values.js";

/** The most edges that one variable gives a reader. Older writers stay its ancestors, through the newer ones. */
const MAX_FAN_IN = 8;

interface Binding {
  /** The last sure writer, if there is one, then those that may have written since. */
  readonly writers: readonly Step[];
  readonly value: Value;
  /** The last barrier that `value` takes into account. */
  readonly barrier: Barrier | undefined;
  /** The last barrier that can no longer be what bound it. */
  readonly overwrites: Barrier | undefined;
}

/** A step that binds names unseen. All that it may have bound is in one group. */
interface Barrier {
  readonly step: Step;
  readonly value: Value;
}

const NOTHING: Analysis = {
  ...{ reads: [], writes: [], sureWrites: [], deferredReads: [], deferredWrites: [], callReads: [], trusted: [] },
  ...{ starImport: false, flows: [], hasLoop: false },
};

/** Ties each step to the earlier ones, in one pass in program order. */
export class Linker {
  readonly #analyzer: Analyzer;
  readonly #bindings = new Map<string, Binding>();
  readonly #modules = new Map<string, Value>();
  readonly #trusted = new Set<string>();
  #barrier: Barrier | undefined;
  /** The steps that the next dynamic step does not yet have as ancestors. */
  #sinceDynamic: Step[] = [];
  #count = 0;

  constructor(analyzer: Analyzer) {
    this.#analyzer = analyzer;
  }

  /** Each variable with the step that should have written it last. */
  *lastWriters(): Generator<[string, Step]> {
    for (const [name, { writers }] of this.#bindings) if (writers.length) yield [name, writers.at(-1) as Step];
  }

  append(step: Step): void {
    const links = new Links();
    [step.links, step.position] = [links, this.#count++];
    const outcome = this.#outcomeOf(step);
    const analysis = outcome instanceof StepgraphError ? NOTHING : outcome;
    for (const name of analysis.trusted) this.#trusted.add(name);

    const read = new Map<string, Value>();
    const used = new Set<Group>();
    const look = (value: Value, name: string | undefined) => {
      if (!value.group) return value;
      used.add(value.group);
      for (const changer of value.group.root.changers) depend(step, changer, name);
      return value;
    };
    const effects = new Effects(step, analysis, {
      read: (name) => {
        if (!read.has(name)) read.set(name, look(this.#input(step, name, false), name));
        return read.get(name) as Value;
      },
      module: (name) => look(this.#module(name), undefined),
      isShadowed: (name) => this.#trusted.has(name) && this.#isBound(name),
    });
    this.#bind(step, effects, new Set(analysis.sureWrites), read);

    const older = (group: Group) => group.maker !== step;
    links.uses = rootsOf(used);
    links.changes = rootsOf(effects.changed).filter(older);
    links.memberOf = rootsOf([...effects.joined, ...links.changes]);
    const changes = new Set(links.changes);
    for (const group of links.memberOf) {
      if (!changes.has(group) && group.changers.length <= MAX_FAN_IN) continue;
      for (const changer of group.changers) depend(step, changer, undefined);
      group.changers = [step];
    }
    const members = new Set(links.memberOf);
    for (const [name, writer] of links.inputs) {
      const group = read.get(name)?.group?.root;
      if (group && members.has(group)) writer?.links.followers.push(step);
    }

    links.reads = [...read.keys()];
    links.writes = [...effects.bound.keys()];
    links.mutates = links.reads.filter((name) => changes.has(read.get(name)?.group?.root as Group));
    links.acts = links.inputs.length > 0 && analysis.flows.some(acts);
    const dynamic = effects.dynamic || analysis === NOTHING;
    if (dynamic || analysis.starImport) this.#raiseBarrier(step, dynamic);
    this.#sinceDynamic.push(step);
  }

  #outcomeOf(step: Step): Outcome {
    const outcome = step.outcome as Outcome;
    if (outcome instanceof StepgraphError || ![...outcome.trusted].some((name) => this.#isBound(name))) return outcome;
    step.waryOutcome ??= this.#analyzer.analyze([step.source], false)[0];
    return step.waryOutcome as Outcome;
  }

  #isBound(name: string): boolean {
    return Boolean(this.#bindings.get(name)?.writers.length);
  }

  #module(name: string): Value {
    const stateless = this.#analyzer.isStateless(name);
    // Modules with state are one group, as they call each other: seeding numpy changes what pandas samples.
    const key = stateless ? name : "";
    const value = this.#modules.get(key) ?? { kind: Kind.OPAQUE, group: new Group(), stateless };
    this.#modules.set(key, value);
    return value;
  }

  /** Makes `step` depend on the binding of `name`, and returns its value. */
  #input(step: Step, name: string, hidden: boolean): Value {
    const barrier = this.#barrier;
    let binding = this.#bindings.get(name);
    if (!binding) {
      // No step has bound it: it is a builtin, or the caller put it in the namespace.
      const value = { kind: Kind.DATA, group: new Group(), stateless: this.#analyzer.isBuiltin(name) };
      binding = { writers: [], value, barrier: undefined, overwrites: undefined };
    }
    if (barrier && binding.barrier !== barrier && !binding.value.stateless) {
      binding = { ...binding, value: either(binding.value, barrier.value), barrier };
    }
    this.#bindings.set(name, binding);

    const { writers, overwrites } = binding;
    for (const writer of hidden ? writers.slice(-1) : writers) depend(step, writer, name, hidden);
    if (barrier && overwrites !== barrier) depend(step, barrier.step, name, hidden);
    if (writers.length || barrier) step.links.inputs.push([name, writers.at(-1)]);
    return binding.value;
  }

  #bind(step: Step, effects: Effects, sure: ReadonlySet<string>, read: Map<string, Value>): void {
    const barrier = this.#barrier;
    for (const [name, bound] of effects.bound) {
      const earlier = this.#bindings.get(name);
      earlier?.writers.at(-1)?.links.followers.push(step);
      if (sure.has(name) || !(earlier || barrier)) {
        this.#bindings.set(name, { writers: [step], value: bound, barrier, overwrites: barrier });
        continue;
      }
      const value = either(bound, read.get(name) ?? this.#input(step, name, true));
      if (value.group) effects.joined.add(value.group);
      const writers = [...(earlier?.writers ?? []), step];
      if (writers.length > MAX_FAN_IN) depend(step, writers.splice(1, 1)[0] as Step, name);
      this.#bindings.set(name, { writers, value, barrier, overwrites: earlier?.overwrites });
    }
  }

  #raiseBarrier(step: Step, dynamic: boolean): void {
    step.links.barrier = true;
    if (this.#barrier) depend(step, this.#barrier.step, undefined);
    if (dynamic) for (const earlier of this.#sinceDynamic.splice(0)) depend(step, earlier, undefined);

    const group = new Group();
    group.foreign = dynamic;
    let value: Value = either(this.#barrier?.value, { kind: Kind.OPAQUE, group });
    for (const joined of step.links.memberOf) value = either(value, { kind: Kind.OPAQUE, group: joined });
    step.links.memberOf = [group];
    this.#barrier = { step, value };
  }
}

function depend(step: Step, from: Step, name: string | undefined, hidden = false): void {
  step.links.dependencies.push({ from, name, hidden });
  if (from.links.dependents.at(-1) !== step) from.links.dependents.push(step);
}

/** The names that `getNode` shows: those in the source, and those that the functions it calls use. */
export function namesOf({ outcome, links }: Step): Record<"reads" | "writes" | "mutates", Set<string>> {
  const analysis = outcome === undefined || outcome instanceof StepgraphError ? NOTHING : outcome;
  return {
    reads: new Set([...readsOf(analysis), ...links.reads]),
    writes: new Set([...writesOf(analysis), ...links.writes]),
    mutates: new Set(links.mutates),
  };
}
