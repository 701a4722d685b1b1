import { expect, onTestFinished, test, vi } from "vitest";
import { openFile, readFile } from "../../src/cli/file-session.js";
import { Progress } from "../../src/cli/progress.js";
import type { Session } from "../../src/index.js";
import { viewOf } from "../../src/report/view-of.js";
import { onCPython, Project } from "../cli/support.js";
import { cpython, folders, open } from "../session/support.js";

const edgesOf = async (session: Session) =>
  (await viewOf(session, { title: "a" })).edges.map(({ from, to, names }) => `${from} ${names} ${to}`);

test("steps that have not run get their edges from their sources", async (context) => {
  const session = await open(cpython(context), {
    a: "import os.path as p\nx = n = i = 1",
    b: "x = x + 1\nfor i in range(3): print(i)",
    c: "def f(n):\n    return [i for i in p.sep * n] + [x]",
    d: "n += f(2)\nbroken (",
  });
  expect((await edgesOf(session)).sort()).toEqual(["a n d", "a p c", "a x b", "b x c", "c f d"]);
});

test("the replays that an edit is said to need are those that a new process makes", async (context) => {
  const options = { ...cpython(context), ...folders() };
  const first = await open(options, {
    size: "import math\nsize = 5",
    make: "tickets = (n for n in range(size))",
    other: "other = 1",
    take: "print(next(tickets))",
    again: "print(next(tickets), other, math.pi)",
  });
  await first.run();
  const { steps } = await viewOf(first, { title: "a" });
  expect(steps.map(({ edit }) => edit.replays)).toEqual([[], [], [], ["make"], ["take"]]);
  await first.close();
  const second = await open(options);
  await second.editStep("again", "print(next(tickets), other, math.e)");
  const edited = await viewOf(second, { title: "a" });
  expect(edited.steps.filter(({ next }) => next === "will run").map(({ id }) => id)).toEqual(["make", "take", "again"]);
  expect((await second.run()).replayed).toEqual(["make", "take"]);
});

test("time before a step's code counts as restoring and time after it as tracking, for the command and the page", async () => {
  const project = new Project({ "a.js": "const a = 1;\nconst b = a;\n" });
  const opened = await openFile(project.path("a.js"), await readFile(project.path("a.js")), {});
  await using session = opened.session;
  const lines: string[] = [];
  const progress = new Progress(opened, { outputs: true, quiet: false, write: (_, text) => void lines.push(text) });
  // The clock jumps while the first step is under way, and again before the second starts.
  const now = performance.now.bind(performance);
  let jumped = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now() + jumped);
  onTestFinished(() => clock.mockRestore());
  session.on(progress.listener);
  session.on((event) => {
    if (event.type === "step-start" && event.id === "a") jumped += 600_000;
    if (event.type === "step-end" && event.id === "a") jumped += 1_800_000;
  });
  progress.finish(await session.run());
  const said = lines.join("");
  expect(said).toMatch(/a took .*, plus 10 min \d+ s tracking\n.*\n +b took .*, plus 30 min \d+ s restoring\n/);
  expect(said).toMatch(/\ntime +.* in steps, plus 30 min \d+ s restoring and 10 min \d+ s tracking\n/);

  const { savedMs } = await session.run();
  const stored = await open({ stateDir: session.info.stateDir, readOnly: true });
  const { lastRun, steps } = await viewOf(stored, { title: "a" });
  expect(lastRun).toMatchObject({ counts: { executed: 0, reused: 2 }, savedMs });
  expect([steps[0]!.spent!.trackingMs, steps[1]!.spent!.restoringMs].map((ms) => Math.round(ms / 60_000))).toEqual([
    10, 30,
  ]);
});

test("drawing a file loads no Pyodide, whether or not it has run on CPython", async (context) => {
  const project = onCPython(context, { "a.py": "x = 1\nprint(x)\n" });
  // Pyodide runs in a worker or in a child process, and with this Node reports each that the command starts.
  project.write("spy.cjs", 'process.on("worker", () => console.error("a worker started"));');
  const env = { NODE_DEBUG: "child_process", NODE_OPTIONS: "--require ./spy.cjs" };
  const draw = async (flags: string[]) => {
    project.flags = flags;
    const { stdout, stderr } = await project.start(["graph", "a.py"], env).ended;
    expect(stdout).toContain('s0 -->|"x"| s1');
    return /a worker started|supervisor\.js/.test(stderr);
  };
  const { flags } = project;
  expect(await draw([])).toBe(false);
  project.flags = flags;
  await project.call("run", "a.py");
  project.edit("a.py", "print(x)", "print(-x)");
  expect([await draw([]), await draw(flags)]).toEqual([false, false]);
});
