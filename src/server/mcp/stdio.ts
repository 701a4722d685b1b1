import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { Queues } from "../../base/waiting.js";
import { Session } from "../../session/session.js";
import type { SessionOptions } from "../../session/types.js";
import type { ActionOptions } from "../../tools/actions/tools.js";
import { createStepServer } from "./register.js";
import { mcpToolsOn } from "./tools.js";

/** Serves the step tools on stdio, to clients of either protocol era, until the input ends or the signal aborts. */
export async function serveSteps(options: SessionOptions, signal: AbortSignal, actions?: ActionOptions): Promise<void> {
  // Opened at the first call: a client may start a second server just to ask for its era, and the state has one lock.
  let session: Session | undefined;
  const queue = new Queues<"session">();
  const opened = async () => {
    session ??= await Session.open(options);
    return session;
  };
  const tools = mcpToolsOn(
    (job, context) => queue.run("session", async () => job(await opened()), context.signal),
    actions,
  );
  const language = options.runtime === "javascript" ? "javascript" : "python";
  const handle = serveStdio(() => createStepServer(language, tools), {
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
