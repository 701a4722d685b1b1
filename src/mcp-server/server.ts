import { type CallToolResult, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { Queues } from "../base/waiting.js";
import { Session } from "../session/session.js";
import type { SessionOptions } from "../session/types.js";
import { type StepTool, stepToolsOn } from "../tools/step-tools.js";
import { invoke } from "../tools/tool.js";
import { packageVersion } from "../tools/version.js";

function createServer(options: SessionOptions, tools: readonly StepTool[]): McpServer {
  const instructions =
    `A persistent ${options.runtime === "javascript" ? "JavaScript" : "Python"} program made of steps that share ` +
    "variables and a current folder. After every change its state equals a fresh run from the top, and only the steps " +
    "that the change reaches run again. To correct or vary something, edit the step that did it.";
  const server = new McpServer({ name: "stepgraph", version: packageVersion() }, { instructions });
  for (const tool of tools) {
    const { name, description, parameters } = tool;
    const annotations = { readOnlyHint: name === "inspect" || name === "export" };
    server.registerTool(name, { description, inputSchema: parameters, annotations }, async (args, { mcpReq }) => {
      const { status, content } = await invoke(tool, args, { signal: mcpReq.signal });
      return {
        content: content.map((part): CallToolResult["content"][number] =>
          part.type === "text" ? part : { type: "image", mimeType: part.mediaType, data: part.data },
        ),
        isError: status !== "ok",
      };
    });
  }
  return server;
}

/** Serves the step tools on stdio, to clients of either protocol era, until the input ends or the signal aborts. */
export async function serveSteps(options: SessionOptions, signal: AbortSignal): Promise<void> {
  // Opened at the first call: a client may start a second server just to ask for its era, and the state has one lock.
  let session: Session | undefined;
  const queue = new Queues<"session">();
  const opened = async () => {
    session ??= await Session.open(options);
    return session;
  };
  const tools = stepToolsOn((job, context) => queue.run("session", async () => job(await opened()), context.signal));
  const handle = serveStdio(() => createServer(options, tools), {
    onerror: (error) => console.error(`stepgraph: ${error.message}`),
  });
  await new Promise((resolve) => {
    if (signal.aborted) resolve(undefined);
    signal.addEventListener("abort", resolve);
    process.stdin.once("end", resolve).once("close", resolve);
  });
  await handle.close();
  // In its turn, so that a step that was just cancelled is taken back first.
  await queue.run("session", async () => session?.close());
}
