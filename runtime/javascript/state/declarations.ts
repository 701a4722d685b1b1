// `x = 1` depends on how `x` was declared, but not on its old value. So `declared:x` holds that apart. It needs no
// saved form: its token begins with the tag, so the view is enough to read it.
import { randomBytes } from "node:crypto";
import type { Copy, Location } from "../../protocol.js";
import type { Access } from "./access.js";

export const isDeclaration = (location: Location): boolean => location.startsWith("declared:");

/** The tag of a variable, absent if there is none. */
export function readDeclaration(access: Access, name: string): string | undefined {
  return access.readToken(`declared:${name}`)?.split(".")[0];
}

/** Enters the step's declarations in the view. */
export function commitDeclarations({ declarations, copies }: Access): { copies: Copy[]; removed: Location[] } {
  const byTag = new Map<string, Copy>();
  const removed: Location[] = [];
  for (const [name, tag] of declarations) {
    const location = `declared:${name}`;
    if (tag === undefined) {
      removed.push(location);
      copies.update([[location, null]]);
      continue;
    }
    const copy = byTag.get(tag) ?? { token: `${tag}.${randomBytes(16).toString("hex")}`, members: [] };
    byTag.set(tag, copy);
    copy.members.push({ location, fingerprint: tag, incidental: true });
    copies.update([[location, copy.token]]);
  }
  return { copies: [...byTag.values()], removed };
}
