import fs from "node:fs";
import path from "node:path";
import Libsql from "libsql";
import { expect, test } from "vitest";
import { Session } from "../../src/index.js";
import { code, filesBelow, folders, open, read, run } from "../session/support.js";

const STEPS = {
  value: "let big = 'v'.repeat(99999)",
  file: "require('node:fs').writeFileSync('f', 'f'.repeat(99999))",
};

async function closedSession() {
  const place = folders();
  const session = await open(place, STEPS);
  await run(session);
  await session.close();
  return { place, database: path.join(place.stateDir, "state.db") };
}

function execute(file: string, sql: string): void {
  const db = new Libsql(file);
  db.exec(sql);
  db.close();
}

test.for([
  ["missing", (file: string) => fs.rmSync(file)],
  ["cut short", (file: string) => fs.truncateSync(file, 10)],
  ["overwritten", (file: string) => fs.writeFileSync(file, Buffer.alloc(fs.statSync(file).size))],
] as const)("a blob that is %s is recomputed with a warning, and saved anew", async ([, harm]) => {
  const { place } = await closedSession();
  filesBelow(path.join(place.stateDir, "blobs")).forEach(harm);
  for (const replayed of [["value", "file"], []]) {
    fs.rmSync(path.join(place.workspace, "f"));
    await using session = await open(place);
    await session.addStep(`use${replayed.length}`, "console.log(big.length)");
    const report = await session.run();
    expect(report).toMatchObject({ ok: true, replayed });
    expect(report.warnings.filter((text) => text.includes("recomputed"))).toHaveLength(replayed.length);
    expect([session.steps().at(-1)?.stdout, read(session, "f").length]).toEqual(["99999\n", 99999]);
  }
});

test("a second writer is refused, and so is gc, until the first closes", async () => {
  const place = folders();
  const first = await open(place, { a: "let x = 1" });
  await expect(open(place)).rejects.toEqual(code("STATE_LOCKED"));
  await expect(Session.gc(place.stateDir)).rejects.toEqual(code("STATE_LOCKED"));
  await run(first);
  await first.close();
  expect(await (await open(place)).get("x")).toBe(1);
});

test("a newer format is refused and left as it is", async () => {
  const { place, database } = await closedSession();
  execute(database, "PRAGMA user_version = 999");
  const before = fs.readFileSync(database);
  for (const call of [() => open(place), () => open({ ...place, readOnly: true }), () => Session.gc(place.stateDir)]) {
    await expect(call()).rejects.toEqual(code("STATE_NEWER"));
  }
  expect(fs.readFileSync(database).equals(before)).toBe(true);
});

test.for([
  ["is no database", (file: string) => fs.writeFileSync(file, "no database ".repeat(999))],
  ["has a damaged trace", (file: string) => execute(file, "UPDATE traces SET record = '{'")],
  ["has a damaged step", (file: string) => execute(file, "UPDATE steps SET value = '{'")],
] as const)("a state file that %s is a clear error, which leaves no lock", async ([, harm]) => {
  const { place, database } = await closedSession();
  harm(database);
  await expect(open(place)).rejects.toEqual(code("STATE_DAMAGED"));
  await expect(open(place)).rejects.toEqual(code("STATE_DAMAGED"));
});

test("steps of another language, or no state at all, are refused", async () => {
  const { place } = await closedSession();
  await expect(open({ ...place, runtime: "pyodide" })).rejects.toThrow("not written in python");
  await expect(Session.gc(place.workspace)).rejects.toEqual(code("NO_STATE"));
  await expect(open({ stateDir: place.workspace, readOnly: true })).rejects.toEqual(code("NO_STATE"));
});
