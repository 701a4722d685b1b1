// A path's fingerprint says all that is needed to put it back:
// `absent`, `folder`, `other` (a pipe or a device), `link:TARGET` or `file:HASH:SIZE`, with `:x` if it is executable.
import type { Version } from "./records.js";

export const ABSENT: Version = { fingerprint: "absent" };
export const FOLDER: Version = { fingerprint: "folder" };

export const folderVersion = (mode: number): Version => ({ ...FOLDER, mode: mode & 0o7777 });

export const fileVersion = (hash: string, size: number, mode: number): Version => ({
  fingerprint: `file:${hash}:${size}${mode & 0o100 ? ":x" : ""}`,
  mode: mode & 0o7777,
});

export function contentOf({ fingerprint }: Version): { hash: string; size: number } | undefined {
  const [kind, hash, size] = fingerprint.split(":");
  return kind === "file" && hash ? { hash, size: Number(size) } : undefined;
}

export const linkTarget = ({ fingerprint }: Version): string | undefined =>
  fingerprint.startsWith("link:") ? fingerprint.slice("link:".length) : undefined;

/** `absent`, `folder`, `other`, `link` or `file`. */
export const kindOfFile = (fingerprint: string): string => fingerprint.replace(/:.*/s, "");

export const sameContent = (a: Version, b: Version): boolean => a.fingerprint === b.fingerprint;

export const sameContentAndMode = (a: Version, b: Version): boolean => sameContent(a, b) && a.mode === b.mode;

/** Empty for a file as any checkout or `open` makes it, so that a umask is no change. */
export const permissionsOf = ({ mode }: Pick<Version, "mode">): string =>
  mode === undefined || (mode & 0o7757) === 0o644 ? "" : `:${(mode & 0o7777).toString(8)}`;
