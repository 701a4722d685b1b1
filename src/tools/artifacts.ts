import { readFileSync, realpathSync, statSync } from "node:fs";
import path from "node:path";
import mime from "mime";
import type { ImagePart } from "../models/types.js";
import type { Step } from "../session/types.js";

/** What every provider that takes images accepts. */
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
export const IMAGE_BYTES = 3_750_000;

export const mediaTypeOf = (name: string): string => mime.getType(name) ?? "application/octet-stream";

/** Folders that programs keep for themselves, beside those that they mark with a CACHEDIR.TAG. */
const CACHE_FOLDER = /(?:^|\/)(?:__pycache__|\.cache|\.git|\.ipynb_checkpoints|\.\w+_cache)(?:\/|$)/;

export function withoutCaches(names: readonly string[]): string[] {
  const tagged = names.filter((name) => name.endsWith("/CACHEDIR.TAG")).map((name) => `${path.posix.dirname(name)}/`);
  return names.filter((name) => !CACHE_FOLDER.test(name) && !tagged.some((folder) => `${name}/`.startsWith(folder)));
}

/** The plain files that a step wrote and that are still there, but for caches. A link could lead anywhere, so none counts. */
export function filesOf(step: Step, workspace: string) {
  return withoutCaches(step.files.writes).flatMap((name) => {
    const file = path.join(workspace, name);
    try {
      const stats = statSync(file);
      if (!stats.isFile() || realpathSync(file) !== file) return [];
      return [{ name, path: file, mediaType: mediaTypeOf(name), bytes: stats.size }];
    } catch {
      return [];
    }
  });
}

export function figuresOf(step: Pick<Step, "displays">): { mediaType: string; extension: string; content: Buffer }[] {
  return step.displays.flatMap(({ data }) => {
    const mediaType = [...IMAGE_TYPES, "image/svg+xml"].find((type) => data[type] !== undefined);
    if (!mediaType) return [];
    const content = Buffer.from(data[mediaType] as string, IMAGE_TYPES.includes(mediaType) ? "base64" : "utf8");
    return [{ mediaType, extension: mime.getExtension(mediaType) as string, content }];
  });
}

const fits = (mediaType: string, bytes: number) => IMAGE_TYPES.includes(mediaType) && bytes <= IMAGE_BYTES;

export const shownImages = (step: Pick<Step, "displays">): ImagePart[] =>
  figuresOf(step).flatMap(({ mediaType, content }) => (fits(mediaType, content.length) && imagePart(content)) || []);

/** The step's figures or, if it showed none, the pictures that it saved. */
export function imagesOf(step: Step, workspace: string): ImagePart[] {
  const shown = shownImages(step);
  if (shown.length) return shown;
  const saved = filesOf(step, workspace).filter(({ mediaType, bytes }) => fits(mediaType, bytes));
  return saved.slice(-4).flatMap((file) => imagePart(readFileSync(file.path)) ?? []);
}

/** Goes by the content: a provider rejects the whole prompt over one image that is not what it claims to be. */
export function imagePart(content: Uint8Array): ImagePart | undefined {
  const bytes = Buffer.from(content);
  const start = bytes.toString("latin1", 0, 12);
  const index = [/^\x89PNG/, /^\xff\xd8\xff/, /^GIF8/, /^RIFF.{4}WEBP/s].findIndex((magic) => magic.test(start));
  const mediaType = IMAGE_TYPES[index];
  return mediaType ? { type: "image", mediaType, data: bytes.toString("base64") } : undefined;
}
