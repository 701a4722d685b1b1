// Keeps a request's images within what a server takes.
import { imageMeta } from "image-meta";
import type { ImagePart, Message } from "../types.js";
import { mapImages, placeholder } from "./history.js";

// Anthropic's limits, which are the tightest of the large providers.
const MEDIA_TYPES: Readonly<Record<string, string>> = {
  png: "image/png",
  jpg: "image/jpeg",
  gif: "image/gif",
  webp: "image/webp",
};
const MAX_BASE64_BYTES = 5 * 2 ** 20;
const MAX_SIDE = 8000;
const MAX_IMAGES = 100;
/** An image with a longer side than this lowers the number that one request may hold. */
const LARGE_SIDE = 2000;
const MAX_IMAGES_WITH_LARGE = 20;

/** `none`: only SVG, which no model sees, is left out. `strict`: so is an image whose header cannot be read. */
export type ImageLimits = "none" | "usual" | "strict";

interface Header {
  readonly side: number;
  readonly mediaType: string;
}

/** A conversation's images are looked at again for each request. */
const headers = new WeakMap<ImagePart, Header | undefined>();

function headerOf(image: ImagePart): Header | undefined {
  if (headers.has(image)) return headers.get(image);
  let header: Header | undefined;
  try {
    const { width, height, type = "" } = imageMeta(Buffer.from(image.data, "base64"));
    header = { side: Math.max(width, height), mediaType: MEDIA_TYPES[type] ?? `image/${type}` };
  } catch {
    // Not an image that the library knows.
  }
  headers.set(image, header);
  return header;
}

/** Why the image cannot be sent, in words that tell a model how to make one that can. */
function faultOf(image: ImagePart, limits: ImageLimits): string | undefined {
  const wrongType = (type: string) => `it is ${type}, and must be PNG, JPEG, GIF or WebP`;
  if (image.mediaType.includes("svg")) return wrongType(image.mediaType);
  if (limits === "none") return undefined;
  const header = headerOf(image);
  const { mediaType } = header ?? image;
  if (!Object.values(MEDIA_TYPES).includes(mediaType)) return wrongType(mediaType);
  if (!header && limits === "strict") return "its data is not a readable image";
  if (header && header.side > MAX_SIDE) return `it has a side of ${header.side} px, and the limit is ${MAX_SIDE}`;
  return image.data.length > MAX_BASE64_BYTES ? "it is over the limit of 5 MB in base64" : undefined;
}

/** Puts a note in the place of each image that cannot be sent. `leftOut` gives the reasons that are new this turn. */
export function fitImages(
  messages: readonly Message[],
  limits: ImageLimits,
): { messages: Message[]; leftOut: string[] } {
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const faults: (string | undefined)[] = [];
  const leftOut = new Set<string>();
  let kept: { readonly number: number; readonly isLarge: boolean }[] = [];
  mapImages(messages, (image, at) => {
    let fault = faultOf(image, limits);
    const number = faults.push(fault) - 1;
    if (!fault && limits !== "none") {
      kept.push({ number, isLarge: (headerOf(image)?.side ?? 0) > LARGE_SIDE });
      const most = kept.some(({ isLarge }) => isLarge) ? MAX_IMAGES_WITH_LARGE : MAX_IMAGES;
      if (kept.length > most) {
        // Half go at once, since every change to an earlier message costs the prompt cache.
        fault = `it is among the oldest of more than ${most} images`;
        for (const old of kept.slice(0, -most / 2)) faults[old.number] = fault;
        kept = kept.slice(-most / 2);
      }
    }
    if (fault && at > lastReply) leftOut.add(fault);
    return image;
  });
  const fitted = mapImages(messages, (image) => {
    const fault = faults.shift();
    if (fault) return placeholder(fault);
    // Tools mislabel JPEG as PNG, and Anthropic checks the label against the data.
    return limits === "none" ? image : { ...image, mediaType: headerOf(image)?.mediaType ?? image.mediaType };
  });
  return { messages: fitted, leftOut: [...leftOut] };
}
