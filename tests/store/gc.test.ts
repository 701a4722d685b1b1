import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { Session } from "../../src/index.js";
import { filesBelow, folders, open, read, run, write } from "../session/support.js";

const version = (n: number) => `let big = '${n}'.repeat(100000)`;
const blobBytes = (stateDir: string) =>
  filesBelow(path.join(stateDir, "blobs")).reduce((sum, file) => sum + fs.statSync(file).size, 0);

test("gc drops old results, and keeps the current ones and the history", async () => {
  const place = folders();
  let session = await open(place, { a: "" });
  for (const n of [1, 2, 3]) {
    await session.editStep("a", version(n));
    await run(session);
  }
  await session.close();
  const { freedBytes, keptBytes } = await Session.gc(place.stateDir);
  expect([freedBytes, keptBytes, blobBytes(place.stateDir)].map((bytes) => Math.round(bytes / 1e5))).toEqual([2, 1, 1]);
  session = await open(place);
  await session.addStep("b", "big[0]");
  expect([await run(session), session.history("a").length]).toEqual([["b"], 4]);
});

test("gc keeps what a user's file held before a step, and the trash until told", async () => {
  const place = folders();
  let session = await open(place, {
    a: "require('node:fs').writeFileSync('mine', 'overwritten')",
    b: "require('node:fs').writeFileSync('half', 'half'); throw 1",
  });
  write(session, "mine", "m".repeat(99999));
  const trash = (await session.run()).displacedFiles[0]?.trash as string;
  await session.close();
  await Session.gc(place.stateDir, { maxBytes: 0 });
  expect(fs.existsSync(trash)).toBe(true);
  expect((await Session.gc(place.stateDir, { emptyTrash: true })).freedBytes).toBe("half".length);
  expect(fs.existsSync(trash)).toBe(false);
  session = await open(place);
  await session.setSteps([]);
  await run(session);
  expect(read(session, "mine")).toBe("m".repeat(99999));
});

test("storeBytes bounds the store, and what was dropped is recomputed", async () => {
  const session = await open({ limits: { storeBytes: 350_000 } }, { a: "" });
  for (let n = 0; n < 10; n++) {
    await session.editStep("a", version(n));
    await run(session);
    expect(blobBytes(session.info.stateDir)).toBeLessThanOrEqual(350_000);
  }
  await session.editStep("a", version(0));
  await run(session);
  expect(await session.get("big")).toBe("0".repeat(100000));
});
