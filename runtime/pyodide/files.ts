// The host's files as Python sees them. All other paths are in memory.
import { createRequire } from "node:module";
import path from "node:path";
import { ifPresent, isWithin, outermost } from "../../src/base/paths.js";
import { Errno, FILE_TYPE_BITS, type FileNode, type FileSystem } from "./emscripten.js";

/** Where a host path appears: the same place, but for a Windows drive, which becomes a folder. */
export const guestPath = (file: string): string =>
  path.sep === "/" ? file : `/${file.replace(":", "").replaceAll("\\", "/")}`;

export function mountHostFiles(
  files: FileSystem,
  mounts: Readonly<Record<string, string>>,
  hidden: readonly string[],
): void {
  for (const at of outermost(Object.keys(mounts))) {
    files.mkdirTree(guestPath(at));
    files.mount(files.filesystems.NODEFS, { root: mounts[at] ?? at }, guestPath(at));
  }
  hide(files, hidden, Object.values(mounts));
  distrustRememberedNames(files);
  showRealInodes(files);
  mendModesAndErrors(files);
}

/** Node's permission model cannot leave out part of a folder that it allows. */
function hide(files: FileSystem, hidden: readonly string[], shown: readonly string[]): void {
  const { NODEFS } = files.filesystems;
  const pathOf = (parent: FileNode, name: string) => path.resolve(NODEFS.realPath(parent), name);
  const hides = (folder: string, file: string) =>
    file !== folder &&
    isWithin(file, folder) &&
    !shown.some((root) => root !== folder && isWithin(root, folder) && (isWithin(file, root) || isWithin(root, file)));
  const isHidden = (file: string) => hidden.some((folder) => hides(folder, file));
  const check = (parent: FileNode, name: string) => {
    if (isHidden(pathOf(parent, name))) throw new files.ErrnoError(Errno.EACCES);
    return parent;
  };
  const { lookup, mknod, symlink, rename, readdir } = NODEFS.node_ops;
  Object.assign(NODEFS.node_ops, {
    lookup: (parent, name) => lookup(check(parent, name), name),
    mknod: (parent, name, ...rest) => mknod(check(parent, name), name, ...rest),
    symlink: (parent, name, target) => symlink(check(parent, name), name, target),
    readdir: (node) => readdir(node).filter((name) => !isHidden(pathOf(node, name))),
    rename(node, parent, name) {
      if (hidden.some((folder) => isWithin(folder, pathOf(node, ".")))) throw new files.ErrnoError(Errno.EACCES);
      rename(node, check(parent, name), name);
    },
  } satisfies Partial<typeof NODEFS.node_ops>);
}

/** Emscripten remembers every name it has seen, but the host deletes and replaces files when it undoes a step. */
function distrustRememberedNames(files: FileSystem): void {
  const { NODEFS } = files.filesystems;
  const remembered = files.lookupNode;
  files.lookupNode = (parent, name) => {
    const node = remembered(parent, name);
    if (parent.mount.type !== NODEFS) return node;
    const mode = ifPresent(() => NODEFS.getMode(NODEFS.realPath(node))) ?? 0;
    if ((mode & FILE_TYPE_BITS) === (node.mode & FILE_TYPE_BITS)) return Object.assign(node, { mode });
    files.hashRemoveNode(node);
    return remembered(parent, name);
  };
}

/** Emscripten numbers files by name, so a handle would seem to be on the file that the host has put in its place. */
function showRealInodes({ filesystems: { NODEFS } }: FileSystem): void {
  const { getattr } = NODEFS;
  NODEFS.getattr = (stat, node) => {
    let real: ReturnType<typeof stat> | undefined;
    const shown = getattr(() => {
      real = stat();
      return real;
    }, node);
    return { ...shown, ino: (real ?? shown).ino };
  };
}

function mendModesAndErrors(files: FileSystem): void {
  const { NODEFS } = files.filesystems;
  // Emscripten gives a new file its mode with chmod, which ignores the umask.
  const { open } = files;
  const umask = process.umask();
  files.open = (file, flags, mode = 0o666) => open(file, flags, mode & ~umask);
  // The permission model refuses to change a file's mode or times through its descriptor.
  const { setattr } = NODEFS.stream_ops;
  NODEFS.stream_ops.setattr = (stream, change) =>
    change.size === undefined ? NODEFS.node_ops.setattr(stream.node, change) : setattr(stream, change);
  // Emscripten takes an error without a number, such as that refusal, for success.
  const { convertNodeCode } = NODEFS;
  NODEFS.convertNodeCode = (error) => convertNodeCode(error) ?? Errno.EACCES;
}

/** Unpacks a wheel, or an archive of shared libraries. */
export function unpack(files: FileSystem, archive: Uint8Array, folder: string): void {
  const { unzipSync } = createRequire(import.meta.url)("fflate") as typeof import("fflate");
  for (const [name, content] of Object.entries(unzipSync(archive))) {
    if (name.endsWith("/")) continue;
    const inWheel = name.replace(/^[^/]+\.data\/(purelib|platlib)\//, "");
    const data = /^[^/]+\.data\/data(\/.+)/.exec(name)?.[1];
    const file = data ?? path.posix.join(folder, inWheel);
    files.mkdirTree(path.posix.dirname(file));
    files.writeFile(file, content, { canOwn: true });
  }
}
