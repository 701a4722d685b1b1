import { execFileSync } from "node:child_process";
import path from "node:path";
import type { TestContext } from "vitest";
import type { Session, SessionOptions } from "../../src/index.js";
import { cpython, folders, open } from "../session/support.js";
import { python, tempFolder } from "../support/environment.js";
import { type Files, writeFiles } from "../support/promise.js";

/** The options of a session whose interpreter has these files installed, and the folder that they are in. */
export function withPackages(context: TestContext, files: Files): SessionOptions & { site: string; workspace: string } {
  cpython(context);
  const folder = path.join(tempFolder(), "env");
  execFileSync(python, ["-m", "venv", "--without-pip", folder]);
  const where = "import sysconfig; print(sysconfig.get_path('purelib'))";
  const site = execFileSync(path.join(folder, "bin", "python"), ["-c", where], { encoding: "utf8" }).trim();
  writeFiles(site, files);
  return { runtime: "cpython", python: folder, site, ...folders() };
}

/** Closes the session, and opens it in a new process with one step edited. */
export async function reopenWith(session: Session, options: SessionOptions, id: string, source: string) {
  await session.close();
  const again = await open(options);
  await again.editStep(id, source);
  return again;
}

export const stdout = (session: Session, id: string) => session.getStep(id).stdout;
