import path from "node:path";
import { onTestFinished } from "vitest";
import { Session, type SessionOptions } from "../../../src/index.js";
import { tempFolder } from "../../support/environment.js";
import { writeFiles } from "../../support/promise.js";

/** A session that has run these steps once. `reopen` closes it and gives another on the same state. */
export async function ran(
  steps: Record<string, string>,
  { files = {}, ...options }: SessionOptions & { files?: Record<string, string> } = {},
) {
  const workspace = tempFolder();
  const document = options.document && { ...options.document, path: path.join(workspace, options.document.path) };
  const settings = { runtime: "javascript", workspace, stateDir: tempFolder(), ...options, document } as const;
  writeFiles(workspace, files);
  let session = await Session.open(settings);
  onTestFinished(() => session.close());
  await session.setSteps(Object.entries(steps).map(([id, source]) => ({ id, source })));
  const report = await session.run();
  const reopen = async (): Promise<Session> => {
    await session.close();
    session = await Session.open(settings);
    return session;
  };
  return { session, report, reopen };
}

/** Each step's standard output, or else its error. */
export const outputs = (session: Session): Record<string, string> =>
  Object.fromEntries(session.steps().map(({ id, stdout, error }) => [id, error?.traceback ?? stdout]));
