import type { Outcome } from "../../analyzers/analysis.js";
import type { Group } from "./groups.js";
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
