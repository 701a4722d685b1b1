import fc from "fast-check";
import { expect, test } from "vitest";
import { Needles } from "../../src/session/needles.js";

test("the search finds what Buffer.includes finds, at any offset", () => {
  const bytes = (minLength: number, maxLength: number) =>
    fc.array(fc.constantFrom(0, 255), { minLength, maxLength, size: "max" }).map((values) => Buffer.from(values));
  const agrees = (wanted: Buffer[], data: Buffer) => {
    const needles = new Needles();
    for (const needle of wanted) needles.add(needle);
    expect(needles.anyIn(data)).toBe(wanted.some((needle) => data.includes(needle)));
  };
  fc.assert(fc.property(fc.array(bytes(7, 9)), bytes(0, 40), agrees), { seed: 1, numRuns: 2000 });
});
