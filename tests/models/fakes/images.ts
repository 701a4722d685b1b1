import { crc32 } from "node:zlib";
import { zlibSync } from "fflate";
import type { ImagePart } from "../../../src/models/index.js";

function chunk(type: string, data: Uint8Array): Buffer {
  const whole = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
  whole.writeUInt32BE(data.length);
  whole.writeUInt32BE(crc32(whole.subarray(4, -4)), whole.length - 4);
  return whole;
}

/** A black strip, one pixel high. */
export function png(width: number): ImagePart {
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 1, 8, 0, 0, 0, 0]);
  header.writeUInt32BE(width);
  const chunks = [
    chunk("IHDR", header),
    chunk("IDAT", zlibSync(new Uint8Array(width + 1))),
    chunk("IEND", Buffer.alloc(0)),
  ];
  const data = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), ...chunks]).toString("base64");
  return { type: "image", mediaType: "image/png", data };
}

export const SVG: ImagePart = {
  type: "image",
  mediaType: "image/svg+xml",
  data: btoa('<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'),
};

/** The longer side, or `undefined` if the data is no PNG. */
export function sideOf(base64: string): number | undefined {
  const bytes = Buffer.from(base64, "base64");
  return bytes.toString("latin1", 1, 4) === "PNG"
    ? Math.max(bytes.readUInt32BE(16), bytes.readUInt32BE(20))
    : undefined;
}
