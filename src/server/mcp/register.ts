// Offers tools on an MCP server, whatever its transport.
import { type CallToolResult, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { isRecord, textOf } from "../../models/content.js";
import { asShown } from "../../tools/output-text.js";
import type { StepTool } from "../../tools/step-tools.js";
import { oneLine } from "../../tools/text.js";
import { invoke } from "../../tools/tool.js";
import { packageVersion } from "../../tools/version.js";

/** Well below the 60 s after which the official client gives up on a silent call. */
const PROGRESS_MS = 1000;
/** `peek` is not among them: it runs any code, which may reach the outside. */
const READ_ONLY = ["inspect", "export", "list_packages", "read_file"];

export function createStepServer(language: "python" | "javascript", tools: readonly StepTool[]): McpServer {
  const instructions =
    `A persistent ${language === "javascript" ? "JavaScript" : "Python"} program made of steps that share variables ` +
    "and a current folder. After every change its state equals a fresh run from the top, and only the steps that " +
    "the change reaches run again. To correct or vary something, edit the step that did it. To look at something, " +
    "use peek, which adds no step.";
  const server = new McpServer({ name: "stepgraph", version: packageVersion() }, { instructions });
  for (const tool of tools) {
    const { name, description, parameters } = tool;
    const annotations = { readOnlyHint: READ_ONLY.includes(name) };
    server.registerTool(name, { description, inputSchema: parameters, annotations }, (args, { mcpReq }) =>
      call(tool, args, mcpReq),
    );
  }
  return server;
}

async function call(tool: StepTool, args: unknown, request: ServerContext["mcpReq"]): Promise<CallToolResult> {
  const progressToken = request._meta?.progressToken;
  let latest = "";
  let progress = 0;
  const report = () => {
    const message = oneLine(asShown(latest).trimEnd().split("\n").at(-1) ?? "", 200) || `${tool.name} is running.`;
    const params = { progressToken, progress: ++progress, message };
    // A client that has gone cancels the call by itself.
    request.notify({ method: "notifications/progress", params }).catch(() => {});
  };
  const timer = progressToken === undefined ? undefined : setInterval(report, PROGRESS_MS);
  const onProgress = (text: string) => {
    if (text.trim()) latest = text.slice(-2000);
  };
  const { status, content, value } = await invoke(tool, args, { signal: request.signal, onProgress });
  clearInterval(timer);
  return {
    content: content.map((part) =>
      part.type === "text" ? part : { type: "image", mimeType: part.mediaType, data: part.data },
    ),
    // With the text, since some clients show a model only the structured form.
    structuredContent: JSON.parse(JSON.stringify({ ...(isRecord(value) && value), text: textOf(content) })),
    isError: status !== "ok",
  };
}
