import { readFileSync, realpathSync, statSync } from "node:fs";
import path from "node:path";
import mime from "mime";
import type { ImagePart } from "../models/types.js";
import type { Step } from "../session/types.js";

/** What every provider that takes images accepts. */
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const IMAGE_BYTES = 3_750_000;

export const mediaTypeOf = (name: string): string => mime.getType(name) ?? "application/octet-stream";

/** The plain files that a step wrote and that are still there. A link could lead anywhere, so none counts. */
export function filesOf(step: Step, workspace: string) {
  return step.files.writes.flatMap((name) => {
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

export function figuresOf(step: Step): { mediaType: string; extension: string; content: Buffer }[] {
  return step.displays.flatMap(({ data }) => {
    const mediaType = [...IMAGE_TYPES, "image/svg+xml"].find((type) => data[type] !== undefined);
    if (!mediaType) return [];
    const content = Buffer.from(data[mediaType] as string, IMAGE_TYPES.includes(mediaType) ? "base64" : "utf8");
    return [{ mediaType, extension: mime.getExtension(mediaType) as string, content }];
  });
}

/** The step's figures or, if it showed none, the pictures that it saved. */
export function imagesOf(step: Step, workspace: string): ImagePart[] {
  const fits = (mediaType: string, bytes: number) => IMAGE_TYPES.includes(mediaType) && bytes <= IMAGE_BYTES;
  const shown = figuresOf(step).filter(({ mediaType, content }) => fits(mediaType, content.length));
  const saved = () =>
    filesOf(step, workspace)
      .filter(({ mediaType, bytes }) => fits(mediaType, bytes))
      .slice(-4)
      .map((file) => ({ content: readFileSync(file.path) }));
  return (shown.length ? shown : saved()).flatMap(({ content }) => imagePart(content) ?? []);
}

/** Goes by the content: a provider rejects the whole prompt over one image that is not what it claims to be. */
export function imagePart(content: Uint8Array): ImagePart | undefined {
  const bytes = Buffer.from(content);
  const start = bytes.toString("latin1", 0, 12);
  const index = [/^\x89PNG/, /^\xff\xd8\xff/, /^GIF8/, /^RIFF.{4}WEBP/s].findIndex((magic) => magic.test(start));
  const mediaType = IMAGE_TYPES[index];
  return mediaType ? { type: "image", mediaType, data: bytes.toString("base64") } : undefined;
}
