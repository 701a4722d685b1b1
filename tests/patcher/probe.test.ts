import { existsSync, readdirSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { bubblewrapFault } from "../../runtime/sandbox/bubblewrap.js";
import { diagnose, ExecutionStateGraph, Patcher, type Session } from "../../src/index.js";
import { ScriptedModel } from "../../src/models/index.js";
import { collectOften, need, tempFolder } from "../support/environment.js";
import { code, kernel, ran } from "./support.js";

/** Long enough for every variant to be tried, so that no result depends on the clock. */
const probeMs = 170_000;
const BUBBLEWRAP = [!bubblewrapFault(), "bubblewrap"] as const;

const far = {
  load: "sizes = [3, 10, 14]",
  pick: "big = [size for size in sizes if size > 10]",
  text: "lines = [f'{size} cm' for size in big]",
  sort: "ordered = sorted(lines)",
  join: "label = '/'.join(ordered)",
  loud: "title = label.upper()",
};
const check = "assert title == '10 CM/14 CM'";

test("probing finds a wrong bound far above a failed check, and leaves the session as it was", async (context) => {
  need(context, ...BUBBLEWRAP);
  const session = await ran({ ...far, check });
  const [before, events] = [session.steps(), [] as unknown[]];
  session.on((event) => events.push(event));
  expect((await diagnose(session))?.suspects.slice(0, 3).map(({ step }) => step)).not.toContain("pick");

  const [first] = (await diagnose(session, { probeMs }))!.suspects;
  expect([first?.step, first?.reasons[0]]).toEqual(["pick", "the failure goes away if line 1 has `>=` for `>`"]);
  expect([session.steps(), events]).toEqual([before, []]);
});

test("a repair that probes with a check function gives a model's bare code block to that step", async (context) => {
  need(context, ...BUBBLEWRAP);
  const session = await ran(far);
  const model = new ScriptedModel([code("big = [size for size in sizes if size > 9]")]);
  const { ok, diagnosis } = await new Patcher({ model }).repair(session, {
    feedback: async (fork) => (await fork.get("title")) === "10 CM/14 CM",
    probeMs,
  });
  expect([ok, diagnosis?.suspects[0]?.step]).toEqual([true, "pick"]);
});

test("probing works on JavaScript, and beside a failure that has nothing to do with it", async (context) => {
  need(context, ...BUBBLEWRAP);
  const sources = {
    sum: "const total = 7 - 2;",
    other: "null.length;",
    show: "const shown = String(total);",
    check: "if (shown !== '9') throw new Error('wrong');",
  };
  const diagnosis = await diagnose(await ran(sources, { runtime: "javascript" }), { step: "check", probeMs });
  expect(diagnosis?.text).toContain("1. step sum: the failure goes away if line 1 has `+` for `-`");
});

test("a variant reaches neither the workspace, nor the outside, nor the host's functions", async (context) => {
  need(context, ...BUBBLEWRAP);
  const outside = path.join(tempFolder(), "escaped.txt");
  let calls = 0;
  const session = await ran(
    {
      one: "n = len('a') * 1",
      call: "if n != 1:\n    notify()\nm = n",
      inside: "if m != 1:\n    open('made.txt', 'w').close()\nk = m",
      outside: `if k != 1:\n    open(${JSON.stringify(outside)}, 'w').close()\nj = k`,
      check: "assert j == 77",
    },
    { ...kernel, sandbox: "off", functions: { notify: () => calls++ } },
  );
  expect((await diagnose(session, { probeMs }))?.failure.step).toBe("check");
  expect([existsSync(outside), readdirSync(session.info.workspace), calls]).toEqual([false, [], 0]);
});

test("when the time is up the ranking stands, and a cancellation is passed on", async () => {
  const session = await ran({ ...far, check });
  expect(await diagnose(session, { probeMs: 1 })).toEqual(await diagnose(session));
  await expect(diagnose(session, { probeMs, signal: AbortSignal.abort() })).rejects.toThrow(/abort/);
});

test("probing ends when its time is up, however many variants are left", async (context) => {
  need(context, ...BUBBLEWRAP);
  const numbers = Array.from({ length: 100 }, (_, n) => n + 2);
  const session = await ran({ a: `xs = [${numbers}]`, b: "import time\ntime.sleep(len(xs) / 400)\nys = xs[:]" });
  let calls = 0;
  const feedback = async (fork: Session) => {
    // Each variant sleeps for a quarter of a second, so far fewer than this fit in the time.
    if (++calls > 40) return true;
    return (await fork.get("ys")) === "never";
  };
  collectOften();
  await diagnose(session, { feedback, probeMs: 1000 });
  expect(calls).toBeLessThan(40);
});

test("a bad probeMs is refused", async () => {
  const graph = await ExecutionStateGraph.create({ language: "javascript" });
  await expect(diagnose(graph, { probeMs: 5 })).rejects.toThrow(/needs a Session/);
  await expect(diagnose(graph, { probeMs: -1 })).rejects.toThrow(/number of milliseconds/);
});
