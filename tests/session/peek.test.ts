import fs from "node:fs";
import { describe, expect, test } from "vitest";
import type { SessionEvent } from "../../src/index.js";
import { code, cpython, folders, open, read, run } from "./support.js";

const PYTHON = {
  data: "items = [1, 2]\nopen('kept.txt', 'w').write('kept')",
  meddle:
    "items.append(3)\nextra = 1\nopen('kept.txt', 'w').write('x')\nopen('new.txt', 'w').close()\nprint('hi')\nsum(items)",
  look: "len(items)",
  broken: "items = missing",
  endless: "while True: pass",
};
const JAVASCRIPT = {
  data: "const fs = require('node:fs'); let items = [1, 2]; fs.writeFileSync('kept.txt', 'kept')",
  meddle:
    "items.push(3); const extra = 1; fs.writeFileSync('kept.txt', 'x'); fs.writeFileSync('new.txt', ''); console.log('hi'); items.reduce((a, b) => a + b)",
  look: "items.length",
  broken: "items = missing",
  endless: "for (;;);",
};

describe.for(["cpython", "pyodide", "javascript"] as const)("%s", (runtime) => {
  const sources = runtime === "javascript" ? JAVASCRIPT : PYTHON;

  test("a peek sees the present state, past a failed step, and leaves no trace", async (context) => {
    const options = runtime === "cpython" ? cpython(context) : { runtime };
    const session = await open(options, { data: sources.data, broken: sources.broken });
    await session.run();
    const [steps, variables] = [session.steps(), session.variables()];
    const events: SessionEvent[] = [];
    const stopListening = session.on((event) => events.push(event));

    expect(await session.peek(sources.meddle)).toEqual({ stdout: "hi\n", stderr: "", repr: "6", displays: [] });
    expect((await session.peek(sources.look)).repr).toBe("2");
    expect((await session.peek("extra")).error?.type).toMatch(/NameError|ReferenceError/);
    expect((await session.peek("(")).error?.type).toBe("SyntaxError");
    expect((await session.peek(sources.endless, { timeoutMs: 50 })).error?.type).toBe("TimeoutError");
    expect((await session.peek(sources.endless, { signal: AbortSignal.timeout(50) })).error?.type).toBe("Cancelled");

    stopListening();
    expect(events).toEqual([]);
    expect([session.steps(), session.variables()]).toEqual([steps, variables]);
    expect(fs.readdirSync(session.info.workspace)).toEqual(["kept.txt"]);
    expect(read(session, "kept.txt")).toBe("kept");
    await session.editStep("broken", sources.look);
    expect(await run(session)).toEqual(["broken"]);
    expect(session.getStep("broken").repr).toBe("2");
  });
});

test("a peek in a new process replays what was not saved", async (context) => {
  const options = { ...cpython(context), ...folders() };
  const first = await open(options, { make: "squares = (n * n for n in range(1, 9))", take: "next(squares)" });
  await run(first);
  await first.close();

  const session = await open(options);
  expect((await session.peek("next(squares)")).repr).toBe("4");
  expect((await session.peek("next(squares)")).repr).toBe("4");
});

test("a peek refuses what is no source, and a bad time limit", async () => {
  const session = await open();
  await expect(session.peek(1 as never)).rejects.toEqual(code("BAD_ARGUMENT"));
  await expect(session.peek("1", { timeoutMs: -1 })).rejects.toEqual(code("BAD_ARGUMENT"));
});
