// What a session promises in any language. Each program is given in Python and in JavaScript.
import fs from "node:fs";
import path from "node:path";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { Session, type SessionOptions } from "../../src/index.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";

type Source = string | readonly [python: string, javascript: string];

const print = (expression: string): Source => [`print(${expression})`, `console.log(${expression})`];
const fail: Source = ['raise ValueError("bad input")', 'throw new RangeError("bad input")'];
const counter: Source = ["tickets = (n for n in range(100))", "const tickets = Array(100).keys()"];
const takeTicket: Source = ["print(next(tickets))", "console.log(tickets.next().value)"];
const append = (text: string): Source => [
  `with open("log.txt", "a") as out:\n    out.write("${text}")`,
  `require("fs").appendFileSync("log.txt", "${text}")`,
];
const both = (...sources: Source[]): Source =>
  [0, 1].map((at) => sources.map((one) => (typeof one === "string" ? one : one[at])).join("\n")) as [string, string];

export function everyKernel(runtime: NonNullable<SessionOptions["runtime"]>): void {
  const pick = <T>([inPython, inJavaScript]: readonly [T, T]): T =>
    runtime === "javascript" ? inJavaScript : inPython;
  const text = (source: Source): string => (typeof source === "string" ? source : pick(source));
  const program = (steps: Record<string, Source>) =>
    Object.entries(steps).map(([id, source]) => ({ id, source: text(source) }));
  const settings = (options?: SessionOptions) => ({ runtime, ...(runtime === "cpython" && { python }), ...options });
  const isPresent = runtime !== "cpython" || hasPython();
  let shared: Session | undefined;
  beforeEach((context) => need(context, isPresent, "CPython 3.10 or later"));
  afterAll(() => shared?.close());

  /** Tests that need no options of their own share a kernel. Their ids differ, so they share no results. */
  async function open(steps: Record<string, Source>, options?: SessionOptions): Promise<Session> {
    const session = (!options && shared) || (await Session.open(settings(options)));
    if (options) onTestFinished(() => session.close());
    else shared = session;
    await session.setSteps(program(steps));
    return session;
  }

  test("output is kept by stream, arrives as events, and leaves out the trailing expression", async () => {
    const warn: Source = ['import sys; print("careful", file=sys.stderr)', 'console.error("careful")'];
    const session = await open({ say: both(print('"h\u00e9llo \u{1F600}"'), warn, "6 * 7") });
    const heard = { stdout: "", stderr: "" };
    onTestFinished(
      session.on((event) => {
        if (event.type === "output") heard[event.stream] += event.text;
      }),
    );
    await session.run();
    expect(heard).toEqual({ stdout: "h\u00e9llo \u{1F600}\n", stderr: "careful\n" });
    expect(session.getStep("say")).toMatchObject({ ...heard, status: "success", repr: "42", value: 42 });
  });

  test("a write to descriptor 1 is output, and does not disturb the kernel", async () => {
    const session = await open({
      raw: ['import os; _ = os.write(1, b"raw")', 'void require("fs").writeSync(1, "raw")'],
    });
    await session.run();
    expect(session.getStep("raw")).toMatchObject({ status: "success", stdout: "raw" });
  });

  test("an edit executes its readers, and stops where a value is unchanged", async () => {
    const session = await open({ n: "n = 3", other: "other = 1", odd: "odd = n % 2", showOdd: print("odd") });
    await session.run();
    await session.editStep("n", "n = 5");
    expect(await session.run()).toMatchObject({ executed: ["n", "odd"], reused: ["other", "showOdd"] });
    expect(session.getStep("odd")).toMatchObject({ reads: ["n"], writes: ["odd"] });
    await session.editStep("n", "n = 3");
    expect((await session.run()).executed).toEqual([]);
  });

  test("a mutation through an alias is undone", async () => {
    const grow = (item: number): Source => [`b.append(${item})`, `b.push(${item})`];
    const session = await open({ list: "a = [1]", alias: "b = a", grow: grow(2) });
    await session.run();
    expect(session.getStep("grow").mutates).toContain("b");
    await session.editStep("grow", text(grow(3)));
    expect((await session.run()).executed).toEqual(["grow"]);
    expect(await session.get("a")).toEqual([1, 3]);
  });

  test("what cannot be saved is replayed", async () => {
    const session = await open({ tickets: counter, first: takeTicket, second: takeTicket }, { checkpoints: false });
    await session.run();
    await session.editStep("second", text(both(takeTicket, takeTicket)));
    expect(await session.run()).toMatchObject({ replayed: ["tickets", "first"] });
    expect(session.getStep("second").stdout).toBe("1\n2\n");
  });

  test("an error names the steps and lines that it passed through", async () => {
    const define: Source = [`\ndef check():\n    ${fail[0]}`, `\nfunction check() {\n  ${fail[1]}\n}`];
    const session = await open({ define, call: "\ncheck()" });
    await session.run();
    const { error } = session.getStep("call");
    expect(error).toMatchObject({
      type: pick(["ValueError", "RangeError"]),
      message: "bad input",
      frames: [
        { step: "call", line: 2 },
        { step: "define", line: 3, function: "check" },
      ],
    });
    expect(error?.traceback).toContain("<step define>");
    expect(error?.traceback).not.toMatch(/stepgraph|node:|runtime/);
  });

  test("a syntax error runs none of the step", async () => {
    const session = await open({ broken: both(print('"early"'), "x = = 1") });
    await session.run();
    const { stdout, error } = session.getStep("broken");
    expect({ stdout, ...error }).toMatchObject({
      stdout: "",
      type: "SyntaxError",
      frames: [{ step: "broken", line: 2 }],
    });
  });

  test("a failed step leaves no trace, and blocks only the readers of what it writes", async () => {
    const spoil = both("items[0] = 9", "made = 1", append("x"), fail);
    const session = await open({ items: "items = [1]", spoil, needs: print("made"), free: print("2") });
    expect(await session.run()).toMatchObject({ ok: false, failed: ["spoil"], blocked: ["needs"] });
    expect(session.getStep("needs").blockedBy).toEqual(["spoil"]);
    expect(session.getStep("free").stdout).toBe("2\n");
    expect(await session.get("items")).toEqual([1]);
    await expect(session.get("made")).rejects.toMatchObject({ code: "UNKNOWN_NAME" });
    expect(fs.readdirSync(session.info.workspace)).toEqual([]);
  });

  test("a step that may raise keeps what it did", async () => {
    const session = await open({});
    await session.addStep("partial", text(both("kept = 1", fail)), { mayRaise: true });
    expect((await session.run()).ok).toBe(true);
    expect(session.getStep("partial").error?.message).toBe("bad input");
    expect(await session.get("kept")).toBe(1);
  });

  test("top-level await works", async () => {
    const session = await open({
      wait: [
        "import asyncio\nlate = await asyncio.sleep(0.01, 5)",
        "late = await new Promise((r) => setTimeout(r, 10, 5))",
      ],
    });
    await session.run();
    expect(await session.get("late")).toBe(5);
  });

  test("values pass both ways, and one that cannot is an error that names its type", async () => {
    const session = await open({ echo: "echoed = given", fn: ["fn = lambda: 1", "fn = () => 1"] });
    const given = { big: 2n ** 80n, bytes: new Uint8Array([0, 255]), nested: [{ $: null }, 1.5, "\0"] };
    await session.set("given", given);
    onTestFinished(() => session.unset("given"));
    await session.run();
    expect(await session.get("echoed")).toEqual(given);
    await expect(session.get("fn")).rejects.toThrow(/function/);
    await session.set("given", [1, 2, 3]);
    expect((await session.run()).executed).toEqual(["echo"]);
    expect(await session.describe("echoed")).toMatchObject({ type: pick(["list", "Array"]), length: 3 });
  });

  test("the clock and entropy are listed as effects, and the result is kept", async () => {
    const session = await open({
      clock: ["import time; at = time.time()", "at = Date.now()"],
      draw: ["import os; drawn = os.urandom(4)", "drawn = Math.random()"],
    });
    await session.run();
    expect(session.steps().map(({ effects }) => effects)).toEqual([["clock"], ["entropy"]]);
    expect((await session.run()).executed).toEqual([]);
  });

  test("cancelling stops an endless step and keeps live values", async () => {
    const endless = both(print('"in"'), ["while True: pass", "for (;;) {}"]);
    const session = await open({ live: counter, endless, after: takeTicket });
    const aborter = new AbortController();
    const stop = session.on((event) => event.type === "output" && aborter.abort());
    expect(await session.run({ signal: aborter.signal })).toMatchObject({ cancelled: true });
    stop();
    expect(session.getStep("endless").error?.type).toBe("Cancelled");
    await session.removeStep("endless");
    expect((await session.run()).executed).toEqual(["after"]);
  });

  test("a timeout rolls its step back, and the others go on", async () => {
    const spin = both("total[0] = 2", ["while True: pass", "for (;;) {}"]);
    const session = await open({ total: "total = [1]", spin, after: print("3") }, { timeoutMs: 3000 });
    expect((await session.run()).failed).toEqual(["spin"]);
    expect(session.getStep("spin").error?.type).toBe("TimeoutError");
    expect(session.getStep("after").stdout).toBe("3\n");
    expect(await session.get("total")).toEqual([1]);
  });

  test("an exit is a failure, and after a death the session goes on by itself", async () => {
    const exit: Source = ["import sys; sys.exit(0)", "process.exit(0)"];
    const die: Source = ["import os; os._exit(3)", "process.reallyExit(3)"];
    const session = await open({ before: counter, exit, die, survivor: takeTicket });
    expect((await session.run()).failed).toEqual(["exit", "die"]);
    expect(session.getStep("die").error?.type).toBe("KernelDied");
    expect(session.getStep("survivor").stdout).toBe("0\n");
  });

  test("a later process resumes with values, sharing, functions and files", async () => {
    const options = { workspace: tempFolder(), stateDir: tempFolder() };
    const define: Source = ["def last(): return a[-1]", "function last() { return a.at(-1) }"];
    const steps = { a: "a = [1]", b: "b = a", define, write: append("1") };
    const first = await open(steps, options);
    await first.run();
    await first.close();
    const second = await open({ ...steps, write: append("2"), show: both("b[0] = 7", print("last()")) }, options);
    expect((await second.run()).executed).toEqual(["write", "show"]);
    expect(second.getStep("show").stdout).toBe("7\n");
    expect(fs.readFileSync(path.join(options.workspace, "log.txt"), "utf8")).toBe("2");
  });

  test("steps see the given environment and the host's functions, and nothing else of the host", async () => {
    const variable = (name: string): Source => [
      `import os; print(os.environ.get("${name}", "none"))`,
      `console.log(process.env.${name} ?? "none")`,
    ];
    process.env.HOST_ONLY = "secret";
    onTestFinished(() => void delete process.env.HOST_ONLY);
    const functions = {
      twice: ({ args }: { args: readonly unknown[] }) => (args[0] as number) * 2,
      refuse: () => Promise.reject(new Error("not today")),
    };
    const steps = {
      given: variable("GIVEN"),
      own: variable("HOST_ONLY"),
      call: print("twice(4)"),
      refused: "refuse()",
    };
    const session = await open(steps, { env: { GIVEN: "yes" }, functions });
    await session.run();
    expect(session.steps().map(({ stdout }) => stdout)).toEqual(["yes\n", "none\n", "8\n", ""]);
    expect(session.getStep("refused").error?.message).toContain("not today");
  });

  test("a value over the limit is replayed in place of being saved", async () => {
    const large: Source = ["large = list(range(5000))", "large = [...Array(5000).keys()]"];
    const session = await open(
      { large, change: "large[0] = 1" },
      { limits: { savedValueBytes: 2000 }, checkpoints: false },
    );
    await session.run();
    await session.editStep("change", text(print("large[0]")));
    expect((await session.run()).replayed).toEqual(["large"]);
    expect(session.getStep("change").stdout).toBe("0\n");
  });
}
