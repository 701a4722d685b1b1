// The host's files as Python sees them. All other paths are in memory.
import path from "node:path";
import { unzipSync } from "fflate";
import { isWithin } from "../paths.js";
import { Errno, FILE_TYPE_BITS, type FileNode, type FileSystem } from "./emscripten.js";

/** Where a host path appears: the same place, but for a Windows drive, which becomes a folder. */
export const guestPath = (file: string): string =>
  path.sep === "/" ? file : `/${file.replace(":", "").replaceAll("\\", "/")}`;

export function mountHostFiles(files: FileSystem, roots: readonly string[], hidden: readonly string[]): void {
  const { NODEFS } = files.filesystems;
  for (const root of roots) {
    files.mkdirTree(guestPath(root));
    files.mount(NODEFS, { root }, guestPath(root));
  }
  const isHidden = (node: FileNode) => hidden.some((folder) => isWithin(path.resolve(NODEFS.realPath(node)), folder));

  // Emscripten remembers every name it has seen, but the host deletes and replaces files when it undoes a step.
  const remembered = files.lookupNode;
  files.lookupNode = (parent, name) => {
    if (parent.mount.type !== NODEFS) return remembered(parent, name);
    if (isHidden(parent)) throw new files.ErrnoError(Errno.ENOENT);
    const node = remembered(parent, name);
    let mode = 0;
    try {
      mode = NODEFS.getMode(NODEFS.realPath(node));
    } catch {
      // The new look-up below reports why.
    }
    if ((mode & FILE_TYPE_BITS) === (node.mode & FILE_TYPE_BITS)) return Object.assign(node, { mode });
    files.hashRemoveNode(node);
    return remembered(parent, name);
  };

  // Emscripten gives a new file its mode with chmod, which ignores the umask.
  const { open } = files;
  const umask = process.umask();
  files.open = (file, flags, mode = 0o666) => open(file, flags, mode & ~umask);

  const { readdir } = NODEFS.node_ops;
  NODEFS.node_ops.readdir = (node) => (isHidden(node) ? [] : readdir(node));
}

/** Unpacks a wheel, or an archive of shared libraries. */
export function unpack(files: FileSystem, archive: Uint8Array, folder: string): void {
  for (const [name, content] of Object.entries(unzipSync(archive))) {
    if (name.endsWith("/")) continue;
    const inWheel = name.replace(/^[^/]+\.data\/(purelib|platlib)\//, "");
    const data = /^[^/]+\.data\/data(\/.+)/.exec(name)?.[1];
    const file = data ?? path.posix.join(folder, inWheel);
    files.mkdirTree(path.posix.dirname(file));
    files.writeFile(file, content, { canOwn: true });
  }
}
