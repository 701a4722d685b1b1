import { applyPatch as applyDiff } from "diff";
import { expect, test } from "vitest";
import { applyPatch, diffSteps, type Patch } from "../../src/index.js";

const steps = Object.freeze([
  { id: "a", source: "x = 1\ny = 1", once: true },
  { id: "b", source: "z = 'aaa'" },
]);

test("edits apply in order, keep flags, and take replacement text literally", () => {
  const patched = applyPatch(steps, {
    edits: [
      { op: "insert", step: "new", before: "b", source: "w = 0" },
      { op: "replace", step: "new", source: "w = 2" },
      { op: "replace-text", step: "a", find: "y = 1", replace: "y = '$&'" },
      { op: "remove", step: "b" },
    ],
  });
  expect(patched).toEqual([
    { id: "a", source: "x = 1\ny = '$&'", once: true },
    { id: "new", source: "w = 2" },
  ]);
  expect(diffSteps(steps, patched).match(/^(---|\+\+\+) .*/gm)).toEqual([
    ...["--- a/a", "+++ b/a", "--- /dev/null", "+++ b/new", "--- a/b", "+++ /dev/null"],
  ]);
  expect(applyDiff("x = 1\ny = 1\n", diffSteps(steps.slice(0, 1), patched.slice(0, 1)))).toBe("x = 1\ny = '$&'\n");
});

test.each([
  [{ op: "remove", step: "nope" }, /no step "nope"/],
  [{ op: "insert", step: "b", source: "" }, /already a step b/],
  [{ op: "insert", step: "c", after: "a", source: "" }, /after/],
  [{ op: "replace-text", step: "b", find: "q", replace: "" }, /is not in step b/],
  [{ op: "replace-text", step: "b", find: "aa", replace: "" }, /more than once/],
  [{ op: "replace", step: "b" }, /source/],
  [{ op: "rewrite", step: "b" }, /op/],
])("%j fails the whole patch, with the reason", (edit, reason) => {
  const patch = { edits: [{ op: "remove", step: "a" }, edit] } as Patch;
  expect(() => applyPatch(steps, patch)).toThrow(reason);
  expect(() => applyPatch(steps, patch)).toThrow(expect.objectContaining({ code: "BAD_PATCH" }));
});
