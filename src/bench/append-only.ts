// The usual code tool, as a baseline: a kernel that runs one cell after another, and can take nothing back.
import * as z from "zod";
import type { Session } from "../session/session.js";
import { imagesOf } from "../tools/artifacts.js";
import { errorText, lines, outputText } from "../tools/step-text.js";
import { type Tool, ToolResult, tool } from "../tools/tool.js";

export const RUN_CODE = "run_code";

export const runCodeTool = (session: Session): Tool =>
  tool({
    name: RUN_CODE,
    description:
      "Run Python in a persistent kernel, as a new cell of a notebook. Variables and files last between calls.",
    parameters: z.strictObject({ source: z.string() }),
    exclusive: true,
    async run({ source }, { signal }) {
      // As in a notebook, what a cell did before it raised stays.
      const id = await session.addStep(`cell ${session.definitions().length + 1}`, source, { mayRaise: true });
      await session.holding(() => session.run({ signal, retryFailed: false, force: [id] }));
      const step = session.getStep(id);
      // One that ran out of time or killed the kernel left nothing, and must not block the next.
      if (step.status !== "success") await session.removeStep(id);
      const text = lines(outputText(step, 20_000), errorText(step.error)) || "There was no output.";
      const images = imagesOf(step, session.info.workspace).slice(-4);
      return new ToolResult([{ type: "text", text }, ...images], { isError: step.error !== undefined });
    },
  });
