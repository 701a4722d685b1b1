import { constants } from "node:os";
import * as z from "zod";
import type { Exit } from "./process.js";

/** A supervisor's account of how the kernel ended. */
export const death = z.object({
  status: z.number().int().optional(),
  signal: z.string().max(32).optional(),
  outOfMemory: z.boolean().optional(),
  detail: z.string().max(10_000).optional(),
  /** What is left: the worker, if only a stand-in died, or else checkpoints to resume. */
  survivor: z.enum(["worker", "checkpoints"]).optional(),
});
export type Death = z.infer<typeof death>;

const MEANINGS: Readonly<Record<string, string>> = {
  SIGSEGV: "a segmentation fault",
  SIGBUS: "a bus error",
  SIGABRT: "it aborted",
  SIGKILL: "sent by a process, or by the system when it is out of memory",
};

/** The account to give when the supervisor itself is gone and gave none. */
export function deathFromExit({ status, signal, error, diagnostics }: Exit): Death {
  // Bubblewrap and shells report a death by a signal as 128 plus its number.
  const relayed = Object.entries(constants.signals).find(([, number]) => status === 128 + number)?.[0];
  return {
    status: error ? undefined : (status ?? undefined),
    signal: signal ?? relayed,
    outOfMemory: /out of memory/i.test(diagnostics),
    detail: error?.message ?? diagnostics,
  };
}

/** Completes the sentence "The kernel …". */
export function describeDeath({ status, signal, outOfMemory, detail }: Death, memoryMb: number | undefined): string {
  if (outOfMemory) return `ran out of memory${memoryMb ? ` (the limit, memoryMb, is ${memoryMb} MB)` : ""}.`;
  let cause = "crashed";
  if (signal) cause = `was killed by ${signal}${Object.hasOwn(MEANINGS, signal) ? ` (${MEANINGS[signal]})` : ""}`;
  else if (status !== undefined) cause = `exited with status ${status}`;
  return detail ? `${cause}:\n${detail}` : `${cause}.`;
}
