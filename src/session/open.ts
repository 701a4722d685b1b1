import fs from "node:fs";
import path from "node:path";
import type { Runtime } from "../../runtime/kernel.js";
import { sandboxLevel } from "../../runtime/start.js";
import { isWithin } from "../base/paths.js";
import { storageError } from "../store/sqlite.js";
import { Store } from "../store/store.js";
import { Folders } from "./folders.js";
import { check, checkOptions } from "./options.js";
import { assemble, type Parts } from "./parts.js";
import { kernelOptions, type Settings } from "./settings.js";
import type { SessionInfo, SessionOptions } from "./types.js";

export interface Opened {
  readonly parts: Parts;
  readonly info: SessionInfo;
  readonly folders: Folders;
}

const languageOf = (runtime: string) => (runtime === "javascript" ? "javascript" : "python");

/** If it throws, it leaves no process, lock or temporary folder behind. */
export async function open(options: SessionOptions, folders: Folders): Promise<Opened> {
  let store: Store | undefined;
  let parts: Parts | undefined;
  try {
    const limits = checkOptions(options);
    const { readOnly = false } = options;
    check(!readOnly || options.stateDir, "readOnly needs a stateDir to look at.");
    const absent = readOnly && !fs.existsSync(options.stateDir as string);
    const stateDir = absent ? path.resolve(options.stateDir as string) : folders.resolve("state", options.stateDir);
    const workspace = folders.resolve("workspace", options.workspace);
    check(!isWithin(workspace, stateDir), "The workspace cannot be the state folder or lie in it.");
    store = new Store(stateDir, { readOnly });
    const stored = store.settings.get("runtime") as Runtime | undefined;
    const runtime = options.runtime ?? (options.python || options.launcher ? "cpython" : (stored ?? "pyodide"));
    const language = languageOf(runtime);
    check(!stored || languageOf(stored) === language, `The steps in ${stateDir} are not written in ${language}.`);
    const document = readOnly && !options.document ? storedDocument(store) : options.document;
    const settings: Settings = { ...options, runtime, workspace, stateDir, limits, document };
    const sandbox = readOnly ? "none" : sandboxLevel(kernelOptions(settings));
    parts = assemble(settings, store);
    if (!readOnly) {
      parts.sync.recover();
      await parts.link.kernel();
      store.settings.set("runtime", runtime);
      store.settings.set("document", document?.kind ?? "");
      store.settings.set("cwd", document?.cwd ?? "");
      if (sandbox === "none" && options.sandbox !== "off") {
        parts.events.warn("Steps run unconfined, with your rights: bubblewrap is missing or does not work here.");
      }
    }
    const fileTracking = parts.link.traced ? "system-calls" : "language";
    return { parts, info: { runtime, language, sandbox, fileTracking, workspace, stateDir }, folders };
  } catch (error) {
    await parts?.link.stop();
    store?.close();
    folders.removeTemporary();
    throw error instanceof SyntaxError && store ? storageError(error, store.folder) : error;
  }
}

export async function openFork(parent: Parts, options: SessionOptions): Promise<Opened> {
  const { settings } = parent;
  const folders = new Folders();
  try {
    checkOptions(options);
    const workspace = folders.resolve("workspace", options.workspace);
    check(fs.readdirSync(workspace).length === 0, `The workspace of a fork must be empty; ${workspace} is not.`);
    const stateDir = folders.resolve("state", options.stateDir);
    check(fs.readdirSync(stateDir).length === 0, `The state folder of a fork must be empty; ${stateDir} is not.`);
    parent.sync.recover();
    parent.workspace.disk.copyTo(workspace);
    parent.store.copyTo(stateDir);
    const moved = (file: string) =>
      isWithin(file, settings.workspace) ? path.join(workspace, path.relative(settings.workspace, file)) : file;
    const document = settings.document && { ...settings.document, path: moved(path.resolve(settings.document.path)) };
    const hidden = settings.hidden?.map((at) => moved(path.resolve(settings.workspace, at)));
    return await open({ ...settings, document, hidden, readOnly: false, ...options, workspace, stateDir }, folders);
  } catch (error) {
    folders.removeTemporary();
    throw error;
  }
}

/** Results depend on the kind of document, which someone who only looks cannot be expected to give. */
function storedDocument(store: Store): SessionOptions["document"] {
  const kind = store.settings.get("document") as "script" | "cells" | "notebook" | "" | undefined;
  return kind ? { path: "", kind, cwd: store.settings.get("cwd") || undefined } : undefined;
}
