// Tools that work on a served session for one request.
import { StepgraphError } from "../../base/errors.js";
import type { StepTool, WithSession } from "../../tools/step-tools.js";
import type { Caller } from "./callbacks.js";
import type { ServedSession } from "./served-session.js";

export type ToolSet = (withSession: WithSession) => StepTool[];

/** For their names and parameters. */
export const describeTools = (set: ToolSet): StepTool[] =>
  set(() => Promise.reject(new StepgraphError("UNKNOWN_SESSION", "The call names no session.")));

/** A tool turns every error into text for the model, so `onRefusal` hears of those that kept it from the session. */
export function bindTools(
  set: ToolSet,
  find: () => ServedSession,
  caller: Caller,
  onRefusal: (error: unknown) => void = () => {},
): StepTool[] {
  const tools = set(async (job) => {
    let started = false;
    try {
      return await find().use(caller, (session) => {
        started = true;
        return job(session);
      });
    } catch (error) {
      if (!started) onRefusal(error);
      throw error;
    }
  });
  return tools.map((tool) => ({
    ...tool,
    run: (args, context) => tool.run(args, { ...context, signal: caller.signal }),
  }));
}
