import { createHash } from "node:crypto";

/** `quick` is `npm test`, and `slow` is `npm run test:slow`. */
export type Tier = "quick" | "slow";

/** Puts about `quickShare` of all names in the quick tier. A name keeps its tier when others come and go. */
export function tierOf(name: string, quickShare: number): Tier {
  return createHash("sha256").update(name).digest().readUInt32BE() / 2 ** 32 < quickShare ? "quick" : "slow";
}
