import * as z from "zod";
import { type StepTool, stepToolsOn } from "../../tools/step-tools.js";
import { definitionOf, invoke } from "../../tools/tool.js";
import { type Route, route } from "../http/route.js";
import type { Sessions } from "../sessions/sessions.js";
import { bindTools, describeTools } from "../sessions/tools.js";

const toolResult = z
  .object({
    isError: z.boolean(),
    text: z.string().describe("For the model"),
    images: z.array(z.object({ mediaType: z.string(), data: z.string().describe("Base64") })),
    value: z.unknown().optional().describe("What happened, as data"),
  })
  .meta({ id: "ToolResult" });

export function toolRoutes(sessions: Sessions): Route[] {
  const described = describeTools(stepToolsOn);
  const toolRoute = ({ name, description, parameters }: StepTool, index: number) =>
    route({
      name: `tool_${name}`,
      summary: description,
      method: "POST",
      path: `/sessions/{session}/tools/${name}` as "/sessions/{session}/tools/",
      body: parameters,
      result: toolResult,
      executes: true,
      async handle({ params, body, exchange }) {
        const refusals: unknown[] = [];
        const tools = bindTools(
          stepToolsOn,
          () => sessions.get(params.session),
          exchange,
          (error) => refusals.push(error),
        );
        const { status, content, value } = await invoke(tools[index] as StepTool, body, {});
        exchange.signal.throwIfAborted();
        if (refusals.length > 0) throw refusals[0];
        return {
          isError: status !== "ok",
          text: content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"),
          images: content.flatMap((part) =>
            part.type === "image" ? { mediaType: part.mediaType, data: part.data } : [],
          ),
          value,
        };
      },
    });
  return [
    route({
      name: "listTools",
      summary: "List the tools for a model, each with the JSON Schema of its arguments",
      method: "GET",
      path: "/tools",
      result: z.array(z.object({ name: z.string(), description: z.string(), parameters: z.unknown() })),
      handle: () => described.map(definitionOf),
    }),
    ...described.map(toolRoute),
  ];
}
