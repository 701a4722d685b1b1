// The step that a script gets after its last statement, in which it ends as it does under `python`.
import type { Timeline } from "../plan/timeline.js";
import type { StepDefinition } from "../types.js";

export const END_STEP: StepDefinition = { id: "<end of program>", source: "__magic__.end_program()" };

/** The kernel has these locations while there are exit handlers, and threads or children to wait for. */
export const hasWorkAtExit = ({ slots }: Timeline): boolean =>
  slots.has("state:exit handlers") || slots.has("state:background work");
