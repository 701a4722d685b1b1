import { lstatSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { isWithin } from "../../base/paths.js";
import type { ImagePart, Model } from "../../models/types.js";
import { imagePart } from "../../tools/artifacts.js";
import type { AgentRunOptions, Task } from "../options.js";

/** A task as the journal keeps it. */
export interface RunInput extends Pick<AgentRunOptions, "allowTools" | "denyTools"> {
  readonly text: string;
  /** Within the workspace. */
  readonly files?: readonly string[];
  readonly images?: readonly ImagePart[];
}

const bad = (message: string, cause?: unknown) => new StepgraphError("BAD_ARGUMENT", message, { cause });

export function toTask(given: string | Task): Task {
  const task = typeof given === "string" ? { text: given } : given;
  if (typeof task?.text !== "string" || !task.text.trim()) throw bad("A task needs some text.");
  return task;
}

function read(file: string): Buffer {
  try {
    if (!statSync(file).isFile()) throw new Error("it is not a file");
    return readFileSync(file);
  } catch (cause) {
    throw bad(`Cannot read ${file}: ${messageOf(cause)}`, cause);
  }
}

/** Reads the task's images, and puts its files in the workspace. */
export function importTask({ text, files = [], images = [] }: Task, workspace: string, model: Model): RunInput {
  if (images.length && !model.acceptsImages) throw bad(`The task has images, and ${model.name} takes none.`);
  const parts = images.map((image) => {
    if (typeof image !== "string" && !(image instanceof Uint8Array)) return image;
    const part = imagePart(typeof image === "string" ? read(image) : image);
    if (!part) throw bad(`${typeof image === "string" ? image : "An image"} is not a PNG, JPEG, GIF or WebP image.`);
    return part;
  });
  const root = realpathSync(workspace);
  const names = files.map((file) => {
    if (typeof file !== "string") return place(root, file.name, Buffer.from(file.content));
    const real = statSync(file, { throwIfNoEntry: false }) && realpathSync(file);
    return real && isWithin(real, root) ? path.relative(root, real) : place(root, file, read(file));
  });
  return { text, files: names, images: parts };
}

/** Replaces nothing and follows no link: a name that is taken by other content gets a number. */
function place(workspace: string, wanted: string, content: Buffer): string {
  const { name, ext, base } = path.parse(wanted.replaceAll("\\", "/"));
  if (!/^(?!\.\.?$)[^\0]+$/.test(base)) throw bad(`${JSON.stringify(wanted)} cannot be the name of a file.`);
  for (let copy = 1; ; copy++) {
    const file = path.join(workspace, copy === 1 ? base : `${name}-${copy}${ext}`);
    const stats = lstatSync(file, { throwIfNoEntry: false });
    if (!stats) writeFileSync(file, content, { flag: "wx" });
    if (!stats || (stats.isFile() && stats.size === content.length && content.equals(readFileSync(file)))) {
      return path.basename(file);
    }
  }
}
