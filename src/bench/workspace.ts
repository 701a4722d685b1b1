import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { Session } from "../session/session.js";
import type { SessionOptions } from "../session/types.js";
import type { Task } from "./task.js";

/** Lends a new folder that holds the task's files and nothing else. */
export async function withWorkspace<T>(files: Task["files"], work: (workspace: string) => Promise<T>): Promise<T> {
  const workspace = mkdtempSync(path.join(tmpdir(), "stepgraph-bench-"));
  try {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(path.dirname(path.join(workspace, name)), { recursive: true });
      if (typeof content === "string") writeFileSync(path.join(workspace, name), content);
      else copyFileSync(content.path, path.join(workspace, name));
    }
    return await work(workspace);
  } finally {
    rmSync(workspace, { recursive: true, force: true });
  }
}

/** Lends a new session in such a folder. */
export function withSession<T>(files: Task["files"], kernel: SessionOptions, work: (session: Session) => Promise<T>) {
  return withWorkspace(files, async (workspace) => {
    const session = await Session.open({ ...kernel, workspace });
    return work(session).finally(() => session.close());
  });
}
