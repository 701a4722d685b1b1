import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { onTestFinished, type TestContext } from "vitest";
import { Session, type SessionOptions } from "../../src/index.js";
import { textOf } from "../../src/models/content.js";
import { mcpToolsOn } from "../../src/server/mcp/tools.js";
import { invoke } from "../../src/tools/tool.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";

/** All the tools, on a real kernel in a new workspace. `reopen` stands for a new process on the same state. */
export async function openTools(context: TestContext, options: SessionOptions = { python }) {
  need(context, options.runtime === "javascript" || hasPython(), "CPython");
  const [workspace, stateDir] = [tempFolder(), tempFolder()];
  const started: string[] = [];
  const open = async () => {
    const opened = await Session.open({ workspace, stateDir, ...options });
    opened.on((event) => event.type === "step-start" && started.push(event.id));
    return opened;
  };
  let session = await open();
  onTestFinished(() => session.close());
  const tools = mcpToolsOn((job) => job(session), { shell: true, timeoutMs: options.timeoutMs });
  const call = async (name: string, args: object = {}, signal?: AbortSignal) => {
    started.length = 0;
    const { status, content, value } = await invoke(tools.find((tool) => tool.name === name)!, args, { signal });
    return { text: textOf(content), isError: status !== "ok", content, value, started: [...started] };
  };
  return {
    workspace,
    stateDir,
    call,
    run: (source: string, id?: string) => call("run_step", { source, id }),
    edit: (id: string, source: string) => call("edit_step", { id, source }),
    peek: async (source: string) => (await call("peek", { source })).text,
    ids: () => session.definitions().map(({ id }) => id),
    session: () => session,
    read: (name: string) => readFileSync(path.join(workspace, name), "utf8"),
    write: (name: string, content: string | Buffer) => writeFileSync(path.join(workspace, name), content),
    async reopen() {
      await session.close();
      session = await open();
    },
  };
}
