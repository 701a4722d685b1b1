import fs from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { expect, onTestFinished, type TestContext } from "vitest";
import { Session, type SessionEvent, type SessionOptions } from "../../src/index.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";

let pythonIsThere: boolean | undefined;

/** The options of a CPython session. Skips the test if there is no CPython. */
export function cpython(context: TestContext): SessionOptions {
  pythonIsThere ??= hasPython();
  need(context, pythonIsThere, "CPython");
  return { runtime: "cpython", python };
}

/** JavaScript unless told otherwise. It is closed when the test ends. */
export async function open(options: SessionOptions = {}, steps?: Record<string, string>): Promise<Session> {
  const session = await Session.open({ runtime: "javascript", ...options });
  onTestFinished(() => session.close());
  if (steps) await session.setSteps(Object.entries(steps).map(([id, source]) => ({ id, source })));
  return session;
}

/** Folders that outlive a session, for tests that reopen one. */
export const folders = () => ({ workspace: tempFolder(), stateDir: tempFolder() });

/** Runs, expects all to go well, and gives the steps that executed. */
export async function run(session: Session): Promise<readonly string[]> {
  const { ok, executed, failed, reasons } = await session.run();
  expect(ok, JSON.stringify([failed.map((id) => session.getStep(id).error), reasons])).toBe(true);
  return executed;
}

export const statuses = (session: Session) => Object.fromEntries(session.steps().map(({ id, status }) => [id, status]));

export const pathIn = (session: Session, file: string) => path.join(session.info.workspace, file);
export const read = (session: Session, file: string) => fs.readFileSync(pathIn(session, file), "utf8");
export const write = (session: Session, file: string, text: string) => fs.writeFileSync(pathIn(session, file), text);
export const code = (name: string) => expect.objectContaining({ name: "StepgraphError", code: name });

export const filesBelow = (folder: string): string[] =>
  fs
    .readdirSync(folder, { recursive: true, encoding: "utf8" })
    .map((name) => path.join(folder, name))
    .filter((file) => fs.lstatSync(file).isFile());

/** Resolves at the first output that holds `text`. */
export function printed(session: Session, text: string): Promise<void> {
  return new Promise((resolve) => {
    session.on((event: SessionEvent) => event.type === "output" && event.text.includes(text) && resolve());
  });
}

/** A loopback server that counts its requests, and a Python statement that makes one. */
export async function counter(): Promise<{ readonly hits: number; readonly url: string; readonly request: string }> {
  let hits = 0;
  const server = createServer((_, response) => response.end(String(++hits)));
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  return {
    get hits() {
      return hits;
    },
    url,
    request: `import urllib.request\nurllib.request.urlopen("${url}").read()`,
  };
}
