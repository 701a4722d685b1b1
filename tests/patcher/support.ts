import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { onTestFinished } from "vitest";
import { Session, type SessionOptions } from "../../src/index.js";
import { hasPython, python, tempFolder } from "../support/environment.js";

/** CPython starts faster; the patcher does not care which kernel it has. */
export const kernel: SessionOptions = hasPython() ? { python } : {};

export const stepsOf = (sources: Record<string, string>) =>
  Object.entries(sources).map(([id, source]) => ({ id, source }));

/** A session that has run these steps, closed when the test ends. */
export async function ran(sources: Record<string, string>, options: SessionOptions = kernel): Promise<Session> {
  const session = await Session.open(options);
  onTestFinished(() => session.close());
  await session.setSteps(stepsOf(sources));
  await session.run();
  return session;
}

/** Options for a session whose workspace holds these files. */
export function withFiles(files: Record<string, string>, options = kernel): SessionOptions {
  const workspace = tempFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(workspace, name)), { recursive: true });
    writeFileSync(path.join(workspace, name), content);
  }
  return { ...options, workspace };
}

export const code = (source: string): string => `\`\`\`python\n${source}\n\`\`\``;
export const replace = (step: string, source: string): string =>
  JSON.stringify({ edits: [{ op: "replace", step, source }] });
