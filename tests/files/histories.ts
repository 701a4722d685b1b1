// Generated histories of edits, failures, cancellations and kills, beside another program that works in the workspace.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import Libsql from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { type DisplacedFile, Session, type SessionOptions } from "../../src/index.js";
import { listTrash } from "../../src/session/files/trash-folder.js";
import { cpython, filesBelow } from "../session/support.js";
import { need, python, tempFolder } from "../support/environment.js";
import { writeFiles } from "../support/promise.js";

const fixture = (name: string) => path.join(import.meta.dirname, "fixtures", name);

const PRELUDE = `import contextlib, fcntl, os, shutil, sqlite3, subprocess, time
@contextlib.contextmanager
def turn():
    with open(os.environ["LOCK"]) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield`;

/** `N` stands for a number. */
const ACTIONS = [
  "with turn(), open('out/result', 'w') as f: f.write('N')",
  "with turn(), open('top', 'w') as f: f.write('N')",
  "with open('log', 'a') as f: f.write('step N\\n')",
  "subprocess.run('echo child N >> log; echo N >> child', shell=True)",
  "with turn(): shutil.rmtree('out', ignore_errors=True); os.mkdir('out')",
  "os.makedirs('made', exist_ok=True); open('made/N', 'a').close()",
  "with turn(): open('part', 'w').close(); os.replace('part', 'top')",
  "sorted(os.listdir('.')), open('log').read()",
  "db = sqlite3.connect('app.db'); db.execute('select count(*) from t').fetchall(); db.close()",
  "db = sqlite3.connect('app.db'); db.execute('insert into t values (N)'); db.commit(); db.close()",
];
const ENDINGS = ["", "", "", "", "time.sleep(0.01)", "time.sleep(0.01)", "time.sleep(0.005); 1 / 0"];

const sources = (endings: readonly string[]) =>
  fc
    .tuple(
      fc.array(fc.constantFrom(...ACTIONS), { minLength: 1, maxLength: 3 }),
      fc.nat(3),
      fc.constantFrom(...endings),
    )
    .map(([actions, n, ending]) => [...actions, ending].join("\n").replaceAll("N", String(n)));
const program = (endings: readonly string[]) =>
  fc
    .array(sources(endings), { maxLength: 3 })
    .map((all) => [PRELUDE, ...all].map((source, at) => ({ id: `s${at}`, source })));
const round = fc.record({
  steps: program([...ENDINGS, ...ENDINGS, "os._exit(1)"]),
  cancelAfterMs: fc.option(fc.nat(30), { freq: 2 }),
  variant: fc.constantFrom("", "", "", "other"),
});
const history = fc.record({
  seed: fc.nat(),
  journalMode: fc.constantFrom("delete", "wal"),
  rounds: fc.array(round, { minLength: 2, maxLength: 4 }),
  kill: fc.oneof(
    { weight: 3, arbitrary: fc.constant(undefined) },
    {
      weight: 1,
      arbitrary: fc.record({ afterMs: fc.nat(150), programs: fc.tuple(program(ENDINGS), program(ENDINGS)) }),
    },
  ),
});
type History = typeof history extends fc.Arbitrary<infer Value> ? Value : never;

/** Returns what its reports named. */
async function runAndKill(options: SessionOptions, { afterMs, programs }: NonNullable<History["kill"]>) {
  const host = spawn(process.execPath, [fixture("host.mjs"), JSON.stringify({ options, programs })]);
  const [lines, ended] = [createInterface({ input: host.stdout }), once(host, "close")];
  const named: DisplacedFile[] = [];
  let errors = "";
  host.stderr.on("data", (text) => (errors += text));
  lines.on("line", (line) => named.push(...JSON.parse(line)));
  await Promise.race([once(lines, "line"), ended]);
  await sleep(afterMs);
  host.kill("SIGKILL");
  expect((await ended)[1], errors).toBe("SIGKILL");
  // A report may have been made and not printed. The trash's own list names those files.
  return [...named, ...listTrash(options.stateDir as string).filter(({ workspace }) => workspace)];
}

/** Returns what the reports named. */
async function play(options: SessionOptions, { rounds, kill }: History): Promise<DisplacedFile[]> {
  const named: DisplacedFile[] = kill ? await runAndKill(options, kill) : [];
  await using session = await Session.open(options);
  for (const { steps, cancelAfterMs, variant } of [...rounds, { steps: [], cancelAfterMs: null, variant: undefined }]) {
    await session.setSteps(steps);
    const signal = cancelAfterMs === null ? undefined : AbortSignal.timeout(cancelAfterMs);
    named.push(...(await session.run({ signal, variant })).displacedFiles);
  }
  return named;
}

/** A database in its place must open, and give its rows. Of a copy in the trash the bytes are enough. */
function contentsOf(workspace: string, named: readonly DisplacedFile[]): { inPlace: string; inTrash: string } {
  const query = "import sqlite3; print(sqlite3.connect('app.db').execute('select * from t').fetchall())";
  const { stdout, stderr } = spawnSync(python, ["-c", query], { cwd: workspace, encoding: "utf8" });
  expect(stderr).toBe("");
  const text = (files: readonly string[]) => files.map((file) => fs.readFileSync(file, "latin1")).join("\n");
  return {
    inPlace: stdout + text(filesBelow(workspace).filter((file) => !file.includes("app.db"))),
    inTrash: text(named.flatMap(({ trash }) => (trash && fs.existsSync(trash) ? [trash] : []))),
  };
}

/** `STEPGRAPH_HISTORIES` and `STEPGRAPH_SEED` set the number of histories and the seed. */
export function otherWriter(traceFiles: boolean, usualCount: number, usualSeed: number): void {
  const numRuns = Number(process.env.STEPGRAPH_HISTORIES ?? usualCount);
  const level = traceFiles ? "traced" : "fallback";
  test(`another program loses nothing (${level})`, { timeout: 180_000 + numRuns * 10_000 }, async (context) => {
    const kernel = cpython(context);
    need(context, process.platform === "linux", "Linux");
    const writer = spawn(python, [fixture("other-writer.py")], { stdio: ["pipe", "pipe", "inherit"] });
    onTestFinished(() => void writer.kill());
    const answers = createInterface({ input: writer.stdout })[Symbol.asyncIterator]();
    const root = tempFolder();
    const lock = path.join(root, "lock");
    fs.writeFileSync(lock, "");
    // Without the tracer, a write to a step's own new file just after the step's cannot be told from the step's.
    const appendsTo = traceFiles ? ["log", "top", "out/result", "child"] : ["log", "child"];
    let marks = 0;

    const check = async (one: History) => {
      const folder = fs.mkdtempSync(path.join(root, "history-"));
      const [workspace, stateDir] = [path.join(folder, "workspace"), path.join(folder, "state")];
      writeFiles(workspace, { log: "first\n", "out/old": "old" });
      const database = new Libsql(path.join(workspace, "app.db"));
      database.exec(`pragma journal_mode = ${one.journalMode}; create table t (x)`);
      database.close();
      const env = { LOCK: lock, PATH: process.env.PATH };
      const options = { ...kernel, workspace, stateDir, traceFiles, env, sandbox: "off", replayEffects: true } as const;
      writer.stdin.write(`${JSON.stringify({ workspace, lock, appendsTo, seed: one.seed, pause: 0.01 })}\n`);
      const named = await play(options, one).finally(() => writer.stdin.write("\n"));
      const written: { mark: string; path: string }[] = JSON.parse((await answers.next()).value);
      const { inPlace, inTrash } = contentsOf(workspace, named);
      marks += written.length;
      const lost = written.filter(({ mark }) => !inPlace.includes(mark) && !inTrash.includes(mark));
      expect(lost, JSON.stringify(named, undefined, 1)).toEqual([]);
      // No step writes these, or anything in their folders but its own files.
      const moved = named.filter(({ path, trash }) => trash && /^(made\/)?other-/.test(path));
      expect(moved).toEqual([]);
      fs.rmSync(folder, { recursive: true });
    };
    const seed = Number(process.env.STEPGRAPH_SEED ?? usualSeed);
    await fc.assert(fc.asyncProperty(history, check), { numRuns, seed, endOnFailure: true });
    expect(marks).toBeGreaterThan(numRuns);
  });
}
