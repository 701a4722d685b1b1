import { StepStatus } from "./status.js";
import type { Group, Step } from "./step.js";

/**
 * A model of the caller's live namespace, kept from the executions that the caller records.
 *
 * It holds one promise: executing the due steps in program order leaves the namespace as a fresh run does. A binding is
 * put right by executing its writer again. A changed object cannot be put right, so its whole group is given up and
 * made anew.
 */
export class Namespace {
  /** Who last wrote each variable. `null`: an execution that went wrong or has not ended. */
  readonly writers = new Map<string, Step | null>();
  clock = 0;
  /** The same for all steps as a group's `executed` and `reach` are for its members, since a barrier may change anything. */
  #executed: Step[] = [];
  #reach = -1;
  #furthest = -1;

  /** Takes over the steps after they have been linked anew. */
  adopt(steps: readonly Step[]): void {
    [this.#executed, this.#reach, this.#furthest] = [[], -1, -1];
    for (const step of steps) if (step.applied) this.#apply(step);
  }

  /** The step's result no longer holds, nor do those of its descendants. */
  invalidate(first: Step): void {
    const stack = [first];
    for (let step = stack.pop(); step; step = stack.pop()) {
      if (step !== first && !step.valid && step.attempt !== "sound" && step.status !== StepStatus.SUCCESS) continue;
      if (step.status !== StepStatus.PENDING) step.status = StepStatus.STALE;
      step.valid = false;
      makeDue(step);
      for (const dependent of step.links.dependents) stack.push(dependent);
    }
  }

  /** Gives up the objects that the step may have changed. Must come before the links that name them are replaced. */
  undo(step: Step): void {
    if (step.applied) this.#giveUp(step.links.changes, step.links.barrier);
  }

  /** Makes due whatever the due steps need, and whatever the end of the program needs. */
  plan(steps: readonly Step[], lastWriters: Iterable<[string, Step]>): void {
    for (const [name, writer] of lastWriters) {
      if (this.writers.get(name) !== writer && !writer.attempt) writer.due = true;
    }
    this.#require(steps.filter((step) => step.due && step.attempt !== "sound" && !isExecuting(step)));
  }

  begin(step: Step): void {
    step.due = true;
    this.#require([step]);
    const { inputs, dependencies, writes } = step.links;
    const found = inputs.every(([name, writer]) => this.writers.get(name) === writer);
    const ready = !dependencies.some(({ from }) => from.due) && ![...(step.declared ?? [])].some((from) => !from.valid);
    step.attempt = found && ready ? "sound" : "spoiled";
    step.ranAt = ++this.clock;
    for (const name of writes) this.writers.set(name, null);
    this.#apply(step);
    // Executed out of turn, it may call other functions and change other objects than its links say.
    if (step.attempt === "spoiled" && step.links.acts) this.#giveUp([], true);
  }

  end(step: Step, succeeded: boolean): void {
    const sound = succeeded && step.attempt === "sound";
    step.attempt = undefined;
    if (!sound) {
      this.invalidate(step);
      return;
    }
    [step.valid, step.due] = [true, false];
    for (const name of step.links.writes) this.writers.set(name, step);
  }

  #apply(step: Step): void {
    const { links, position } = step;
    step.applied = true;
    for (const { root } of links.memberOf) root.executed.push(step);
    for (const { root } of links.changes) root.reach = Math.max(root.reach, position);
    this.#executed.push(step);
    this.#furthest = Math.max(this.#furthest, position);
    if (links.barrier) this.#reach = Math.max(this.#reach, position);
  }

  #require(stack: Step[]): void {
    const need = (step: Step) => {
      if (step.due) return;
      step.due = true;
      stack.push(step);
    };
    for (let step = stack.pop(); step; step = stack.pop()) {
      const { links, position } = step;
      let everything = (links.barrier ? this.#furthest : this.#reach) >= position;
      for (const [name, writer] of links.inputs) {
        if (this.writers.get(name) === writer) continue;
        if (writer) need(writer);
        else everything = true;
      }
      links.followers.forEach(need);
      const spoiled = links.uses.filter((group) => group.root.reach >= position);
      if (everything || spoiled.length) for (const member of this.#giveUp(spoiled, everything)) stack.push(member);
    }
  }

  /** Makes due every executed member of the groups, and in turn of the groups that those changed. Returns them. */
  #giveUp(groups: readonly Group[], everything: boolean): Step[] {
    const members: Step[] = [];
    const stack = [...groups];
    const drop = (steps: Step[]) => {
      for (const step of steps.splice(0)) {
        if (!step.applied) continue;
        step.applied = false;
        makeDue(step);
        members.push(step);
        for (const group of step.links.changes) stack.push(group);
        everything ||= step.links.barrier;
      }
    };
    while (stack.length || everything) {
      const root = stack.pop()?.root;
      if (root) {
        root.reach = -1;
        drop(root.executed);
      } else {
        drop(this.#executed);
        this.writers.clear();
        [this.#reach, this.#furthest, everything] = [-1, -1, false];
      }
    }
    return members;
  }
}

export const isExecuting = (step: Step): boolean => step.status === StepStatus.EXECUTING && step.attempt !== undefined;

function makeDue(step: Step): void {
  step.due = true;
  if (step.attempt) step.attempt = "spoiled";
}
