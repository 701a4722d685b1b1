// The JavaScript kernel's side of the tracer, which runtime/python/stepgraph_kernel/observe/tracer.py describes.
import fs from "node:fs";
import process from "node:process";

// Bound before any hook or patch.
const { existsSync, openSync, fstatSync, readSync, closeSync } = fs;
const { parse } = JSON;
const control = process.argv[2];

export interface TracerReport {
  /** Absolute paths, each with what was read of it. */
  readonly reads: readonly (readonly [file: string, aspect: "file" | "stat" | "time" | "dir"])[];
  /** The paths outside the workspace that were changed, or made and removed, and whether each was there before. */
  readonly outside: Readonly<Record<string, boolean>>;
  /** Those that someone else changed after the step had read them. */
  readonly changed: readonly string[];
  readonly network: boolean;
  readonly fault: string | null;
}

export const isTraced = control !== undefined;

export const order = (name: "begin" | "hold" | "hold-all" | "end", file = ""): boolean =>
  isTraced && existsSync(`${control}/${name}${file}`);

/** Undefined if the tracer saw nothing. */
export function endTrace(): TracerReport | undefined {
  if (control === undefined || !order("end")) return undefined;
  const descriptor = openSync(control, "r");
  const text = Buffer.alloc(fstatSync(descriptor).size);
  readSync(descriptor, text);
  closeSync(descriptor);
  return parse(text.toString());
}
