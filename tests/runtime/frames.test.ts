import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeFrame, FRAME_KINDS, FrameReader } from "../../runtime/frames.js";

const frame = fc.record({
  kind: fc.constantFrom(...FRAME_KINDS),
  body: fc.array(fc.string({ unit: "binary" })),
  parts: fc.array(fc.uint8Array().map(Buffer.from), { maxLength: 3 }),
});

test("frames survive being cut anywhere", () => {
  fc.assert(
    fc.property(fc.array(frame), fc.integer({ min: 1, max: 100 }), (frames, size) => {
      const stream = Buffer.concat(frames.flatMap(({ kind, body, parts }) => encodeFrame(kind, body, parts)));
      const reader = new FrameReader();
      const read = [];
      for (let at = 0; at < stream.length; at += size) read.push(...reader.push(stream.subarray(at, at + size)));
      expect(read).toEqual(frames);
    }),
    { seed: 1 },
  );
});

test("text and a frame with a wrong length are refused", () => {
  expect(() => [...new FrameReader().push(Buffer.from("Traceback (most recent call last)"))]).toThrow("malformed");
  const altered = Buffer.concat(encodeFrame("reply", {}));
  altered.writeUInt8(99, 5);
  expect(() => [...new FrameReader().push(altered)]).toThrow("do not add up");
});
