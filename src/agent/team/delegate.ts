import * as z from "zod";
import { type Tool, type ToolContext, ToolResult, tool } from "../../tools/tool.js";
import type { Member } from "./member.js";
import type { Role } from "./role.js";

export const DELEGATE = "delegate";

export function delegateTool({ run, role: { delegates }, ask }: Pick<Member, "run" | "role" | "ask">): Tool {
  const who = delegates.map(({ name, options }) => `${name}: ${options.description ?? "an agent"}`);
  return tool({
    name: DELEGATE,
    description: `Hand work to another agent. It sees your steps and files, but not this conversation.\n${who.join("\n")}`,
    parameters: z.object({ agent: z.enum(delegates.map(({ name }) => name)), task: z.string().min(1) }),
    exclusive: true,
    idempotent: true,
    async run({ agent, task }, { callId }: ToolContext) {
      const role = delegates.find(({ name }) => name === agent) as Role;
      const { answer, stopped } = await ask(`${run.keyOf(callId as string)}/${DELEGATE}`, role, task);
      if (!stopped) return answer;
      return new ToolResult(`${agent} did not finish. ${stopped.message}\n${answer}`, { isError: true });
    },
  });
}
