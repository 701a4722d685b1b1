import { existsSync } from "node:fs";
import path from "node:path";
import type { Command } from "commander";
import { StepgraphError } from "../base/errors.js";
import { documentOptions, runsMagics } from "../documents/open.js";
import { type Parameter, type Parameterized, parseParameter, withParameters } from "../documents/parameters.js";
import { lineOf } from "../documents/places.js";
import { type Parsed, parse, readContent, toDocument } from "../documents/read.js";
import type { Document } from "../documents/types.js";
import { Session } from "../session/session.js";
import type { SessionOptions } from "../session/types.js";
import { addSessionOptions, collect, foldersOf, ownCodeOptions, type SessionFlags, startFolderOf } from "./options.js";
import { applySettings } from "./settings.js";

export interface FileFlags extends SessionFlags {
  readonly param?: readonly string[];
}

/** A file with the session that holds its steps. */
export interface FileSession {
  /** As the user named it. */
  readonly file: string;
  readonly document: Document;
  readonly program: Parameterized;
  readonly options: SessionOptions;
  readonly session: Session;
  /** Makes the session's program that of the file as it is now. */
  reload(parsed: Parsed): Promise<FileSession>;
}

/** What a file prints may be its product, so far more of it is kept than a session keeps by default. */
const OUTPUT_CHARS = 64 << 20;

export const addFileOptions = (command: Command): Command =>
  addSessionOptions(command)
    .option("--root <dir>", "track this folder, which holds the one that steps work in")
    .option("--param <name=value>", "set a variable, as JSON or else text (repeatable)", collect)
    .hook("preAction", applySettings);

export const readFile = (file: string): Promise<Parsed> => parse(file, readContent(file));

export const isStateFolder = (folder: string): boolean => existsSync(path.join(folder, "state.db"));

export const parametersOf = (flags: FileFlags): Parameter[] => (flags.param ?? []).map(parseParameter);

/** Refuses a parameter that none of the files mentions: it is mistyped, and the run would use the default. */
export async function checkParameters(files: readonly Parsed[], flags: FileFlags): Promise<void> {
  const parameters = parametersOf(flags);
  if (parameters.length === 0) return;
  const programs = await Promise.all(files.map((parsed) => withParameters(toDocument(parsed, [], true), parameters)));
  const stray = parameters.find(({ name }) => !programs.some(({ boundBy }) => boundBy.has(name)));
  if (stray) throw new StepgraphError("BAD_ARGUMENT", `--param ${stray.name}: no step mentions that variable.`);
}

/** Throws what opening would, if a file has a magic that needs IPython and the interpreter lacks it. */
export async function checkMagics(files: ReadonlyMap<string, Parsed>, flags: FileFlags): Promise<void> {
  const [name, parsed] = [...files].find(([, one]) => one.withoutIPython instanceof Error) ?? [];
  if (name && parsed) await (await openFile(name, parsed, flags, { look: true, several: true })).session.close();
}

/** What `documentOptions` needs to know of the flags. */
export const fileDocument = (file: string, parsed: Parsed, flags: FileFlags) => ({
  path: parsed.path,
  kind: parsed.layout.kind,
  cwd: startFolderOf(file, flags),
});

/** Makes the session's program the file's. */
export async function loadInto(session: Session, parsed: Parsed, flags: FileFlags) {
  const previous = session.definitions().filter(({ id }) => !id.startsWith("--param "));
  const document = toDocument(parsed, previous, await runsMagics(session, parsed));
  const program = await withParameters(document, parametersOf(flags));
  await session.setSteps(program.steps);
  for (const name of Object.keys(session.inputs())) if (!program.inputs.has(name)) await session.unset(name);
  for (const [name, value] of program.inputs) await session.set(name, value);
  return { document, program };
}

/** Where outside the workspace the file's imports are looked for: its own folder, and Node's folders above it. */
function importedFrom({ path: file, language }: Parsed, workspace: string): string[] {
  const places = [path.dirname(file)];
  for (let at = file; language === "javascript" && at !== path.dirname(at); at = path.dirname(at)) {
    places.push(path.join(at, "..", "node_modules"), path.join(at, "..", "package.json"));
  }
  const outside = (place: string) => !path.join(place, path.sep).startsWith(path.join(workspace, path.sep));
  return places.filter((place) => outside(place) && existsSync(place));
}

/** A file's session, whose program is still that of its last run. */
export type UnloadedSession = Pick<FileSession, "session" | "reload">;

/** With `look`, nothing is written to the state folder, which another process may be using. */
export async function openSession(
  file: string,
  parsed: Parsed,
  flags: FileFlags,
  { several = false, look = false } = {},
): Promise<UnloadedSession> {
  const folders = foldersOf(file, flags, several);
  const looking = isStateFolder(folders.stateDir) ? { readOnly: true } : { stateDir: undefined };
  const own = ownCodeOptions(flags, parsed.language);
  const readable = [...(own.readable ?? []), ...importedFrom(parsed, folders.workspace)];
  let latest: Document | undefined;
  const isPythonScript = parsed.language === "python" && parsed.layout.kind !== "notebook";
  const document = {
    ...fileDocument(file, parsed, flags),
    rawStdout: isPythonScript && !look,
    ...(isPythonScript && { ends: !look, lineOf: (id: string, line: number) => latest && lineOf(latest, id, line) }),
  };
  const limits = { outputChars: OUTPUT_CHARS };
  const options = documentOptions(parsed, { ...own, readable, document, limits, ...folders, ...(look && looking) });
  const session = await Session.open(options);
  const reload = async (now: Parsed): Promise<FileSession> => {
    const loaded = await loadInto(session, now, flags);
    latest = loaded.document;
    return { file, options, session, reload, ...loaded };
  };
  return { session, reload };
}

/** Closes the session if the file cannot be loaded. */
export async function load({ session, reload }: UnloadedSession, parsed: Parsed): Promise<FileSession> {
  try {
    return await reload(parsed);
  } catch (error) {
    await session.close();
    throw error;
  }
}

export const openFile = async (...given: Parameters<typeof openSession>): Promise<FileSession> =>
  load(await openSession(...given), given[1]);

/** Gives `work` the file as a run would find it, and leaves the state as it is. */
export async function lookAt<T>(
  file: string,
  flags: FileFlags,
  work: (opened: FileSession) => Promise<T>,
  { several = false } = {},
): Promise<T> {
  const parsed = await readFile(file);
  if (!several) await checkParameters([parsed], flags);
  const opened = await openFile(file, parsed, flags, { look: true, several });
  try {
    return await work(opened);
  } finally {
    await opened.session.close();
  }
}

/** The id of the step that `wanted` names: by its id, its title, or its number as a cell or a line. */
export function findStep({ steps, kind }: Document, wanted: string): string | undefined {
  const number = /^\d+$/.test(wanted) ? Number(wanted) : Number.NaN;
  const found =
    steps.find(({ id }) => id === wanted) ??
    steps.find(({ title }) => title === wanted) ??
    steps.find(({ cell, lines }) => (kind === "notebook" ? cell === number : lines.includes(number)));
  return found?.id;
}

export function unknownStep(wanted: string, { steps, path: file }: Document): StepgraphError {
  const ids = steps.slice(0, 30).map(({ id }) => id);
  const list = `Its steps are: ${ids.join(", ")}${steps.length > ids.length ? ", …" : "."}`;
  return new StepgraphError("UNKNOWN_STEP", `${path.basename(file)} has no step "${wanted}". ${list}`);
}
