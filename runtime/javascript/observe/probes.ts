// Fingerprints of what steps read but do not own.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import type { Location } from "../../protocol.js";
import { kindOf, subjectOf } from "../state/copies.js";
import { FORMAT } from "../values/tape.js";

// Bound before any hook or patch.
const { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } = fs;
const { join, relative, sep } = path;
export const INHERITED: Readonly<Record<string, string | undefined>> = Object.assign(Object.create(null), process.env);
export const VERSION = `Node.js ${process.versions.node}`;

/** A larger file goes by its size and time. */
const HASHED_BYTES = 1 << 26;

const hash = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex").slice(0, 32);

function fingerprintPath(file: string): string {
  try {
    const stat = lstatSync(file);
    // What a link leads to is read under its own path.
    if (stat.isSymbolicLink()) return hash(readlinkSync(file));
    if (file.endsWith("/.")) return "folder";
    if (stat.isDirectory()) return hash(readdirSync(file).sort().join("/"));
    return hash(stat.isFile() && stat.size <= HASHED_BYTES ? readFileSync(file) : `${stat.size} ${stat.mtimeMs}`);
  } catch {
    return "absent";
  }
}

/** The name of the installed package that holds a file: `lodash`, or its folder if that is not the usual one. */
export function packageOf(workspace: string, file: string): string | undefined {
  const folder = /^(.*\/)?node_modules\/(@[^/]+\/)?[^/]+/.exec(relative(workspace, file).replaceAll(sep, "/"))?.[0];
  return folder?.startsWith("node_modules/") ? folder.slice("node_modules/".length) : folder && `./${folder}`;
}

export function probe(workspace: string, location: Location): string {
  const subject = subjectOf(location);
  switch (kindOf(location)) {
    case "outside":
      return fingerprintPath(subject);
    case "output":
      return existsSync(subject) ? "present" : "absent";
    case "installed":
      return fingerprintPath(join(workspace, subject.startsWith("./") ? "" : "node_modules", subject, "package.json"));
    case "inherited": {
      const value = subject === "*" ? JSON.stringify(Object.entries(INHERITED).sort()) : INHERITED[subject];
      return value === undefined ? "absent" : hash(value);
    }
    default:
      return `${VERSION}, format ${FORMAT}`;
  }
}
