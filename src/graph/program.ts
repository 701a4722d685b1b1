import { isDeepStrictEqual } from "node:util";
import type { Analyzer, Outcome } from "../../analyzers/analysis.js";
import { addNode, emptyGraph, type StepGraph } from "./directed.js";
import { Linker } from "./linker.js";
import { Namespace } from "./namespace.js";
import { Order } from "./order.js";
import { StepStatus } from "./status.js";
import type { Links, Step } from "./step.js";

/**
 * The steps in order, with their links. A change only takes note; `settle` does the work for all changes at once. It
 * links appended steps by themselves, and after any other change links all steps anew and sees whose links differ.
 */
export class LinkedSteps {
  readonly #order = new Order<Step>();
  readonly namespace = new Namespace();
  readonly #analyzer: Analyzer;
  #linker: Linker;
  #linked: Step[] = [];
  #appended: Step[] = [];
  /** Each edited step, with the outcome that its links were made from. */
  readonly #edited = new Map<Step, Outcome | undefined>();
  #reordered = false;
  readonly #edges = emptyGraph<object>();

  constructor(analyzer: Analyzer) {
    this.#analyzer = analyzer;
    this.#linker = new Linker(analyzer);
  }

  insert(step: Step, before?: Step): void {
    this.#order.insert(step, before);
    if (before) this.#reordered = true;
    else this.#appended.push(step);
  }

  after(step: Step): Step | undefined {
    return this.#order.after(step);
  }

  remove(step: Step): void {
    this.#disturb(step);
    this.#order.remove(step);
    this.#reordered = true;
  }

  edit(step: Step, source: string): void {
    this.#disturb(step);
    if (!this.#edited.has(step)) this.#edited.set(step, step.waryOutcome ? undefined : step.outcome);
    Object.assign(step, { source, outcome: undefined, waryOutcome: undefined });
  }

  #disturb(step: Step): void {
    this.namespace.invalidate(step);
    this.namespace.undo(step);
  }

  declare(from: Step, to: Step): void {
    if (to.declared?.has(from)) return;
    to.declared = (to.declared ?? new Set()).add(from);
    from.links.dependents.push(to);
    if (this.#edges.hasNode(to.id)) this.#draw(from, to, undefined, true);
    if (!from.valid || from.ranAt > to.ranAt) this.namespace.invalidate(to);
  }

  /** The steps in program order, with links and statuses that are up to date. */
  settle(): readonly Step[] {
    if (!this.#reordered && !this.#edited.size && !this.#appended.length) return this.#linked;
    this.#analyze([...this.#edited.keys(), ...this.#appended]);
    // An edit that leaves the analysis as it was, such as a new constant, leaves the links as they are.
    this.#reordered ||= [...this.#edited].some(([step, outcome]) => !isDeepStrictEqual(step.outcome, outcome));
    if (this.#reordered) this.#relink();
    else for (const step of this.#appended.splice(0)) this.#link(step);

    const affected = new Set(this.#edited.keys());
    this.#edited.clear();
    for (const step of affected) {
      step.status = StepStatus.STALE;
      for (const dependent of step.links.dependents) affected.add(dependent);
    }
    return this.#linked;
  }

  /** The steps to execute, in program order. */
  due(): Step[] {
    const steps = this.settle();
    this.namespace.plan(steps, this.#linker.lastWriters());
    return steps.filter((step) => step.due);
  }

  /** Drawn only when asked for, as staleness does not need it. */
  edges(): StepGraph<object> {
    for (const step of this.settle().slice(this.#edges.order)) {
      addNode(this.#edges, step.id, {});
      for (const { from, name, hidden } of step.links.dependencies) if (!hidden) this.#draw(from, step, name, false);
      for (const from of step.declared ?? []) this.#draw(from, step, undefined, true);
    }
    return this.#edges;
  }

  #draw(from: Step, to: Step, name: string | undefined, manual: boolean): void {
    const edge = this.#edges.edge(from.id, to.id) ?? this.#edges.addEdge(from.id, to.id, { variables: [], manual });
    const attributes = this.#edges.getEdgeAttributes(edge);
    attributes.manual ||= manual;
    if (name !== undefined) attributes.variables.push(name);
  }

  #analyze(steps: readonly Step[]): void {
    const unknown = steps.filter((step) => !step.outcome);
    const sources = unknown.map((step) => step.source);
    const outcomes = this.#analyzer.analyze(sources, true);
    for (const [at, step] of unknown.entries()) step.outcome = outcomes[at];
  }

  #link(step: Step): void {
    this.#linker.append(step);
    for (const from of step.declared ?? []) from.links.dependents.push(step);
    this.#linked.push(step);
  }

  #relink(): void {
    const steps = this.#order.toArray();
    this.#analyze(steps);
    const present = new Set(steps);
    const old = new Map(this.#linked.map((step) => [step, step.links]));
    [this.#linker, this.#linked, this.#appended] = [new Linker(this.#analyzer), [], []];
    this.#edges.clear();
    for (const step of steps) {
      for (const from of step.declared ?? []) if (!present.has(from)) step.declared?.delete(from);
      this.#link(step);
    }
    this.#reordered = false;

    for (const step of steps) {
      const before = old.get(step);
      if (!before || !(step.valid || step.attempt === "sound")) continue;
      const behindInvalid = step.links.dependencies.some(({ from }) => !from.valid);
      if (behindInvalid || !sameDependencies(before, step.links)) this.namespace.invalidate(step);
    }
    // What an invalid step did, it did to the objects that it reached then.
    const current = steps.map((step) => step.links);
    for (const [step, links] of old) step.links = links;
    for (const step of old.keys()) if (!step.valid && step.attempt !== "sound") this.namespace.undo(step);
    for (const [at, step] of steps.entries()) step.links = current[at] as Links;
    this.namespace.adopt(steps);
  }
}

const sameDependencies = ({ dependencies: one }: Links, { dependencies: other }: Links): boolean =>
  one.length === other.length && one.every(({ from, name }, at) => from === other[at]?.from && name === other[at].name);
