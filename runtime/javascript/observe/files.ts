// Hooks on `node:fs`, in its three styles.
import { Buffer } from "node:buffer";
import fs from "node:fs";
import process from "node:process";
import type { Access } from "../state/access.js";
import type { Descriptors } from "./descriptors.js";
import type { Effects } from "./effects.js";
import { type HookState, type Invoke, intercept } from "./hook-state.js";
import type { Output } from "./output.js";
import type { Paths } from "./paths.js";
import { isTraced } from "./tracing.js";

const { O_RDWR, O_WRONLY, O_CREAT, O_TRUNC } = fs.constants;
const WRITING = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;

type Style = "sync" | "callback" | "promise";
/** Gets the arguments of a call before it is made. */
type Note = (args: readonly unknown[], access: Access) => void;

export interface FileHooks {
  readonly hookState: HookState;
  readonly paths: Paths;
  readonly descriptors: Descriptors;
  readonly output: Output;
  readonly effects: Effects;
}

const option = (options: unknown, name: string): unknown => (options as Record<string, unknown> | undefined)?.[name];

export function hookFiles(hooks: FileHooks): void {
  const { hookState, effects } = hooks;
  const notes = createNotes(hooks);
  const styles = [
    ["sync", fs, "Sync"],
    ["callback", fs, ""],
    ["promise", fs.promises, ""],
  ] as const;
  intercept(fs.realpathSync, "native", (args, invoke) => {
    hookState.hook((access) => notes.realpath?.(args, access));
    return invoke();
  });

  for (const [style, owner, suffix] of styles) {
    for (const [name, note] of Object.entries(notes)) {
      const canPrint = /^(write|writeFile|appendFile)$/.test(name);
      // These go on to open, write and close, which would say nothing new.
      const isWhole = style === "sync" && name.endsWith("File");
      intercept(owner, name + suffix, (args, invoke) => {
        if (!hookState.access) return invoke();
        if (canPrint && (args[0] === 1 || args[0] === 2)) return print(hooks, args);
        hookState.hook((access) => note(args, access));
        if (name === "open") return open(hooks, style, args, invoke);
        return isWhole ? hookState.hook(() => invoke()) : invoke();
      });
    }
    intercept(owner, `glob${suffix}`, (_, invoke) => {
      effects.goUnhooked([]);
      return invoke();
    });
  }
}

function createNotes({ hookState, paths, descriptors }: FileHooks): Record<string, Note> {
  const descriptorIn = (given: unknown): unknown => (typeof given === "number" ? given : option(given, "fd"));
  const fileOf = (given: unknown, access: Access, follow: boolean): string | undefined => {
    const fd = descriptorIn(given);
    if (typeof fd !== "number") return paths.locate(given, access, follow);
    return fd > 2 ? descriptors.table(access).get(fd)?.file : undefined;
  };
  const on =
    (act: (file: string, access: Access, args: readonly unknown[]) => void, { at = 0, follow = true } = {}): Note =>
    (args, access) => {
      const file = fileOf(args[at], access, follow);
      if (file !== undefined) act(file, access, args);
    };
  const all =
    (...notes: Note[]): Note =>
    (args, access) => {
      for (const note of notes) note(args, access);
    };
  const opening = (file: string, flags: unknown, access: Access): void => {
    const writes = typeof flags === "number" ? flags & WRITING : /[wa+]/.test(`${flags}`);
    if (writes) paths.write(file, /^w\+?$/.test(`${flags}`) ? "replace" : "amend", access);
    else paths.read("file", file, access);
  };
  const withFlag = (at: number, usual: string) =>
    on((file, access, args) => {
      const isOpen = descriptorIn(args[0]) !== undefined;
      opening(file, isOpen ? usual.replace("w", "a") : (option(args[at], "flag") ?? usual), access);
    });

  const link = { follow: false };
  const look = (aspect: "file" | "stat", place = {}) => on((file, access) => paths.read(aspect, file, access), place);
  const amend = (place = {}) => on((file, access) => paths.write(file, "amend", access), place);
  const tree = (place: object) =>
    on((file, access) => {
      if (paths.inside(file)) paths.readTree(file, "file", access);
      paths.write(file, "tree", access);
    }, place);
  const copy = (place: { follow: boolean }) =>
    on((target, access, [source]) => paths.writeCopy(fileOf(source, access, false) ?? target, target, access), {
      ...place,
      at: 1,
    });
  const list = on((file, access, [, options]) => {
    if (option(options, "recursive")) paths.readTree(file, "dir", access);
    else paths.read("dir", file, access);
  });
  const [read, stat] = [look("file"), look("stat")];
  return {
    ...{ read, readv: read, openAsBlob: read, readlink: look("file", link), readFile: withFlag(1, "r") },
    ...{ stat, fstat: stat, lstat: look("stat", link), exists: stat, access: stat, realpath: stat },
    ...{ readdir: list, opendir: list },
    open: on((file, access, [, flags]) => opening(file, typeof flags === "function" ? "r" : (flags ?? "r"), access)),
    close: ([fd], access) => void descriptors.table(access).delete(fd as number),
    ...{ writeFile: withFlag(2, "w"), appendFile: withFlag(2, "a"), write: amend(), writev: amend() },
    ...{ truncate: amend(), ftruncate: amend(), chmod: amend(), fchmod: amend(), unlink: amend(link) },
    ...{ rm: tree(link), rmdir: tree(link), rename: all(copy(link), tree(link)) },
    ...{ symlink: amend({ ...link, at: 1 }), link: all(read, amend({ ...link, at: 1 })) },
    copyFile: all(read, amend({ at: 1 })),
    cp: all(
      on((file, access) => paths.readTree(file, "file", access)),
      on((file, access) => paths.makeFolders(file, access), { at: 1 }),
      copy({ follow: true }),
    ),
    mkdir: on((file, access) => paths.makeFolders(file, access)),
    mkdtemp([prefix], access) {
      const file = paths.locate(`${prefix}X`, access) ?? "";
      access.effects.entropy = true;
      if (paths.inside(file) === undefined) paths.write(file.slice(0, -1), "tree", access);
      else if (!isTraced) hookState.call({ kind: "untracked" });
    },
  };
}

function open(hooks: FileHooks, style: Style, args: readonly unknown[], invoke: Invoke): unknown {
  const { hookState, paths, descriptors } = hooks;
  const file = hookState.hook((access) => paths.locate(args[0], access));
  const table = hookState.hook((access) => descriptors.table(access));
  if (file === undefined || !table) return invoke();
  if (style === "sync") {
    const fd = invoke() as number;
    table.set(fd, { file });
    return fd;
  }
  if (style === "promise") {
    return (invoke() as Promise<fs.promises.FileHandle>).then((handle) => {
      table.set(handle.fd, { file, handle });
      return hookState.aside(() => hookHandle(hooks, handle));
    });
  }
  const done = args.at(-1);
  if (typeof done !== "function") return invoke();
  const opened = (error: unknown, fd: number): void => {
    if (!error) table.set(fd, { file });
    done(error, fd);
  };
  return invoke([...args.slice(0, -1), opened]);
}

function hookHandle(
  { hookState, paths, descriptors }: FileHooks,
  handle: fs.promises.FileHandle,
): fs.promises.FileHandle {
  const reading = ["read", "readv", "readFile", "readLines", "stat", "createReadStream", "readableWebStream", "close"];
  const writing = ["write", "writev", "writeFile", "appendFile", "truncate", "chmod", "createWriteStream"];
  for (const name of [...reading, ...writing]) {
    intercept(handle, name, (_, invoke) => {
      hookState.hook((access) => {
        const file = descriptors.table(access).get(handle.fd)?.file;
        if (file === undefined || name === "close") return;
        if (writing.includes(name)) paths.write(file, "amend", access);
        else paths.read("file", file, access);
      });
      return invoke();
    });
  }
  return handle;
}

/** A write to descriptor 1 or 2. */
function print({ output }: FileHooks, [fd, data, ...rest]: readonly unknown[]): number {
  const isText = typeof data === "string";
  const whole = isText ? Buffer.from(data) : (data as Uint8Array);
  const [offset = 0, length = whole.length] = isText ? [] : rest.filter((one) => typeof one === "number");
  const bytes = whole.subarray(offset, offset + length);
  output.write(fd === 1 ? "stdout" : "stderr", bytes);
  const done = rest.at(-1);
  if (typeof done === "function") process.nextTick(done, null, bytes.length, data);
  return bytes.length;
}
