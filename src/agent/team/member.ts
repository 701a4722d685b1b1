import type { ContextWindow } from "../context/window.js";
import type { Emit } from "../events.js";
import type { Halt } from "../guards.js";
import type { StageContext } from "../stage.js";
import type { Run } from "../state/run.js";
import type { Checkpoint, ThreadState } from "../state/thread-state.js";
import type { Role } from "./role.js";

/** A role at work on a task: what it needs to hand work to other roles. */
export interface Member {
  readonly run: Run;
  readonly role: Role;
  readonly state: ThreadState;
  readonly window: ContextWindow;
  /** What the stages read and write in the current turn. */
  readonly context: StageContext;
  readonly emit: Emit;
  /** Hands a task to another role, in a thread at `path`. Asking again resumes that thread. */
  ask(path: string, role: Role, task: string): Promise<Checkpoint & { stopped?: Halt }>;
}
