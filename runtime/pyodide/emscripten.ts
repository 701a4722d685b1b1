// The parts of Emscripten's file system that the kernel uses, which Pyodide's own types leave out.

export interface FileNode {
  readonly name: string;
  mode: number;
  readonly mount: { readonly type: unknown };
}

export interface NodeFileSystem {
  realPath(node: FileNode): string;
  getMode(path: string): number;
  getattr(stat: () => { readonly ino: number }, node: FileNode): { readonly ino: number };
  convertNodeCode(error: unknown): number | undefined;
  readonly node_ops: {
    lookup(parent: FileNode, name: string): FileNode;
    mknod(parent: FileNode, name: string, mode: number, device: number): FileNode;
    symlink(parent: FileNode, name: string, target: string): void;
    rename(node: FileNode, parent: FileNode, name: string): void;
    readdir(node: FileNode): string[];
    setattr(node: FileNode, change: { size?: number }): void;
  };
  readonly stream_ops: { setattr(stream: { node: FileNode }, change: { size?: number }): void };
}

export interface Device {
  read?(stream: unknown, heap: Int8Array, at: number, length: number): number;
  write?(stream: unknown, heap: Int8Array, at: number, length: number): number;
}

export interface FileSystem {
  readonly filesystems: { readonly NODEFS: NodeFileSystem };
  readonly ErrnoError: new (errno: number) => Error;
  lookupNode(parent: FileNode, name: string): FileNode;
  hashRemoveNode(node: FileNode): void;
  open(path: unknown, flags: unknown, mode?: number): unknown;
  cwd(): string;
  mkdirTree(path: string): void;
  mount(type: unknown, options: { root: string }, path: string): void;
  writeFile(path: string, content: Uint8Array | string, options?: { canOwn: boolean }): void;
  makedev(major: number, minor: number): number;
  mkdev(path: string, device: number): void;
  registerDevice(device: number, operations: Device): void;
}

export const Errno = { EACCES: 2 } as const;
export const FILE_TYPE_BITS = 0o170000;
