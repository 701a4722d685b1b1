// The tools of an MCP server: the step tools, two for a client that has no host to ask, and the actions if wanted.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import { type ActionOptions, actionToolsOn } from "../../tools/actions/tools.js";
import { Journal } from "../../tools/journal.js";
import { checkedTool, type StepTool, stepToolsOn, type WithSession } from "../../tools/step-tools.js";
import { NO_NOTES, updateNotes } from "../../tools/steps/notes.js";
import { invoke, ToolResult } from "../../tools/tool.js";

/** The owner of the actions' entries in the journal. */
const ACTIONS = "actions";

export function mcpToolsOn(withSession: WithSession, actions?: ActionOptions): StepTool[] {
  const tools: StepTool[] = [
    ...stepToolsOn(withSession, { abilities: { has: (name) => tools.some((one) => one.name === name) } }),
    checkedTool({
      name: "list_packages",
      description: "List the packages that steps can import, beside the standard library.",
      parameters: z.strictObject({}),
      run: (_, context) =>
        withSession(async (session) => {
          const packages = await session.packages();
          const text = packages.map(({ name, version }) => `${name} ${version}`).join(", ");
          return new ToolResult(text || "There is only the standard library.", { value: { packages } });
        }, context),
    }),
    checkedTool({
      name: "reset",
      description: "Start afresh, with no steps, no variables and a new kernel. All files stay as they are.",
      parameters: z.strictObject({}),
      run: (_, context) =>
        withSession(async (session) => {
          await session.reset();
          updateNotes(session, { ...NO_NOTES, justSetAside: undefined });
          return new ToolResult("There are no steps or variables now. The files are as they were.");
        }, context),
    }),
    ...(actions ? actionToolsOn(withSession, actions).map((one) => journalled(one, withSession)) : []),
  ];
  return tools;
}

/** Writes each call to the journal in the state folder before it is made, and its outcome after. */
function journalled(tool: StepTool, withSession: WithSession): StepTool {
  return {
    ...tool,
    async run(args, context = {}) {
      const journal = new Journal(await withSession(async ({ info }) => info.stateDir, context));
      try {
        const [key, call] = [randomUUID(), { tool: tool.name, args }];
        journal.begin(ACTIONS, key, "tool", call);
        const outcome = await invoke(tool, args, context);
        journal.record(ACTIONS, key, "tool", { ...call, outcome });
        return new ToolResult(outcome.content, { isError: outcome.status !== "ok", value: outcome.value });
      } finally {
        journal.close();
      }
    },
  };
}
