import { Kind, type Outcome } from "../../analyzers/analysis.js";
import type { Code } from "./code.js";
import { StepStatus } from "./status.js";

/** What a step needs of an earlier one. */
export interface Dependency {
  readonly from: Step;
  /** The variable that carries it, if one does. */
  readonly name: string | undefined;
  /** The step may leave `name` as `from` bound it, without reading it. This is no data flow, and so no edge. */
  readonly hidden: boolean;
}

/** How a step is tied to the others. Made anew whenever the steps before it may have changed. */
export class Links {
  readonly dependencies: Dependency[] = [];
  readonly dependents: Step[] = [];
  /** The bindings that it must find, each with its last writer. `undefined`: bound unseen by a barrier, if at all. */
  readonly inputs: [name: string, writer: Step | undefined][] = [];
  /** The steps to execute again after this one, even if its result is the same: they rebind its names or hold its objects. */
  readonly followers: Step[] = [];
  reads: string[] = [];
  writes: string[] = [];
  mutates: string[] = [];
  /** The objects from earlier steps that it looks at, and those that it may change. */
  uses: Group[] = [];
  changes: Group[] = [];
  /** The groups in which it makes, holds or changes objects. */
  memberOf: Group[] = [];
  /** It calls, iterates or mutates a value that an earlier step has bound. */
  acts = false;
  /** It may read, bind and change any variable. */
  barrier = false;
}

export class Step {
  readonly id: string;
  source: string;
  status: StepStatus = StepStatus.PENDING;
  output: unknown;
  outcome: Outcome | undefined;
  /** The outcome without trust in builtins, once a step before it has rebound one. */
  waryOutcome: Outcome | undefined;
  links = new Links();
  /** The steps named by `addEdge` as coming before this one. */
  declared: Set<Step> | undefined;
  position = 0;

  /** Its last result is what a fresh run gives. */
  valid = false;
  /** It must be executed: it is not valid, or it has to rebuild something. */
  due = true;
  /** What it did may be in objects that the namespace is going to keep. */
  applied = false;
  /** While it executes: whether it found the namespace right, and nothing has come between since. */
  attempt: "sound" | "spoiled" | undefined;
  /** Orders executions. */
  ranAt = 0;

  constructor(id: string, source: string) {
    this.id = id;
    this.source = source;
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
