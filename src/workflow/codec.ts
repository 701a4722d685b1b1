import { createHash } from "node:crypto";
import { fromWire, toWire } from "../../runtime/values.js";
import { messageOf, StepgraphError } from "../base/errors.js";

/** The text that stands for a value in a journal or a message. `what` names the value if it has none. */
export function encode(value: unknown, what: string): string {
  try {
    return JSON.stringify(toWire(value));
  } catch (cause) {
    const fault = messageOf(cause).replace(/ cannot pass .*/, " is not plain data.");
    throw new StepgraphError("UNCONVERTIBLE", `${what} cannot be journalled or sent to a worker. ${fault}`, { cause });
  }
}

export const decode = <T>(text: string): T => fromWire(JSON.parse(text)) as T;

/** Safe as a file's name. */
export const digest = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 32);
