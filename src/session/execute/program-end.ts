// The step that a script gets after its last statement, in which it ends as it does under `python`.
import type { Timeline } from "../plan/timeline.js";
import type { StepDefinition } from "../types.js";

/** Exit handlers and threads may use any variable, and `globals()` reads them all. */
export const END_STEP: StepDefinition = {
  id: "<end of program>",
  source: "import atexit\nglobals()\n__magic__.end_program()",
};

/** The kernel writes this location in a step that registers an exit handler, or leaves a thread or a child running. */
export const hasWorkAtExit = (timeline: Timeline): boolean => timeline.slots.has("package:atexit");
