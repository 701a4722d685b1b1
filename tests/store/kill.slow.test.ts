import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import type { SessionOptions, StepFlags } from "../../src/index.js";
import { code, cpython, folders, open, read, run, write } from "../session/support.js";
import { readFiles, writeFiles } from "../support/promise.js";

interface Edit {
  readonly id: string;
  readonly source: string;
  readonly flags?: StepFlags;
}
type Message = { readonly edited?: string; readonly ended?: string; readonly printed?: string };

/** Gives all that the host said. `heard` gets each message, and a way to send SIGKILL. */
async function host(options: SessionOptions, edits: Edit[], heard: (message: Message, kill: () => void) => void) {
  const child = spawn(process.execPath, [path.join(import.meta.dirname, "fixtures/host.mjs")], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  child.stdin.end(JSON.stringify({ options, edits }));
  const messages: Message[] = [];
  createInterface(child.stdout).on("line", (line) => {
    messages.push(JSON.parse(line));
    heard(JSON.parse(line), () => child.kill("SIGKILL"));
  });
  expect(await once(child, "close")).toEqual([null, "SIGKILL"]);
  return messages;
}

const STEPS: Record<string, (n: number) => string> = {
  value: (n) => `v = ['${n}'] * 30000`,
  append: (n) => `with open('log', 'a') as f:\n  f.write('a${n} ')\n  f.flush()\n  f.write(v[0])\ndel f`,
  tree: (n) =>
    `import os, shutil\nshutil.rmtree('old')\nos.mkdir('new')\nfor k in 'abc': open('new/' + k, 'w').write('${n}' * 40000)`,
  child: (n) => `os.system('echo c${n} >> log; echo ${n} > child')`,
  mutate: (n) => `v.append('m${n}')\nprint(v[0], v[-1], open('log').read())`,
};
const USERS = { log: "mine ", "old/f": "mine too", untouched: "u" };

test("kill -9 at random moments loses nothing", { timeout: 3_600_000 }, async (context) => {
  const options = { ...cpython(context), ...folders() };
  const ids = Object.keys(STEPS);
  const sourceOf = (id: string, n: number) => STEPS[id]?.(n) as string;
  const numbers = Object.fromEntries(ids.map((id) => [id, 0]));
  writeFiles(options.workspace, USERS);
  await (await open(options, Object.fromEntries(ids.map((id) => [id, sourceOf(id, 0)])))).close();

  for (let round = 0; round < Number(process.env.STEPGRAPH_KILLS ?? 5); round++) {
    const edits = Array.from({ length: 500 }, (_, at) => {
      const [id, n] = [ids[Math.floor(Math.random() * ids.length)] as string, round * 500 + at + 1];
      return { id, n, source: sourceOf(id, n) };
    });
    // Counted in messages, so that the kills spread over opening, editing and running at any speed.
    let left = Math.floor(Math.random() * 14);
    const messages = await host(options, edits, (_, kill) => left-- === 0 && setTimeout(kill, Math.random() * 80));

    await using session = await open(options);
    const acknowledged = messages.filter(({ edited }) => edited).length;
    const next = edits[acknowledged] as (typeof edits)[number];
    const nextIsIn = session.getStep(next.id).source === next.source;
    for (const { id, n } of edits.slice(0, acknowledged + Number(nextIsIn))) numbers[id] = n;
    expect(session.steps().map(({ source }) => source)).toEqual(ids.map((id) => sourceOf(id, numbers[id] as number)));

    const { ok, executed, replayed, warnings } = await session.run();
    const ended = nextIsIn
      ? []
      : messages.slice(messages.findLastIndex(({ edited }) => edited) + 1).map((one) => one.ended);
    expect({ ok, replayed, warnings, again: executed.filter((id) => ended.includes(id)) }).toEqual({
      ok: true,
      replayed: [],
      warnings: [],
      again: [],
    });
    const { value, append, tree, child, mutate } = numbers;
    const [log, leaf] = [`mine a${append} ${value}c${child}\n`, String(tree).repeat(40000)];
    expect(session.getStep("mutate").stdout).toBe(`${value} m${mutate} ${log}\n`);
    expect(readFiles(options.workspace)).toEqual({
      log,
      child: `${child}\n`,
      untouched: "u",
      new: "<folder>",
      "new/a": leaf,
      "new/b": leaf,
      "new/c": leaf,
    });
    expect(await session.get("v")).toHaveLength(30001);
  }

  const session = await open(options, {});
  await run(session);
  expect(readFiles(options.workspace)).toEqual({ ...USERS, old: "<folder>" });
});

const HANGS = "\nprint('hanging', flush=True)\nwhile True: pass";

test("a half-run step's files are put back on opening, but not what the user wrote long after", async (context) => {
  const options = { ...cpython(context), ...folders() };
  const first = await open(options, { a: "" });
  writeFiles(options.workspace, { log: "mine", notes: "old" });
  await first.close();
  const source = `import os\nos.system('echo half >> log; echo half > made; echo half >> notes')${HANGS}`;
  await host(options, [{ id: "a", source }], ({ printed }, kill) => printed && kill());

  // As if the host had died ten seconds ago.
  const lastBeat = new Date(Date.now() - 9999);
  fs.utimesSync(path.join(options.stateDir, "lock"), lastBeat, lastBeat);
  await new Promise((resolve) => setTimeout(resolve, 30));
  write(first, "notes", "a day's work");
  const session = await open(options);
  expect(readFiles(options.workspace)).toEqual({ log: "mine", notes: "a day's work" });
  await session.editStep("a", "");
  const displaced = (await session.run()).displacedFiles.map((file) => [file.path, file.trash !== undefined]);
  expect(displaced.sort()).toEqual([
    ["log", true],
    ["made", true],
    ["notes", false],
    ["notes", true],
  ]);
  expect(read(session, "log")).toBe("mine");
});

test("another process holds the lock until it dies, and its once step is not executed again", async (context) => {
  const options = { ...cpython(context), ...folders() };
  await (await open(options, { a: "" })).close();
  let second: Promise<unknown> | undefined;
  await host(options, [{ id: "a", source: HANGS, flags: { once: true } }], ({ printed }, kill) => {
    if (printed)
      second ??= open(options)
        .catch((error) => error)
        .finally(kill);
  });
  expect(await second).toEqual(code("STATE_LOCKED"));
  const report = await (await open(options)).run();
  expect(report).toMatchObject({ executed: [], blocked: ["a"] });
  expect(report.reasons.a?.message).toContain("cut short");
});
