import { createHash, randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { tempFolder } from "../support/environment.js";
import { bareKernel, needs, run, runInterrupted } from "./support.js";

describe.each(["cpython", "pyodide"] as const)("the channel of a %s kernel", (runtime) => {
  beforeEach((context) => needs(context, runtime));

  test("carries output in order with other notices, from any level", async () => {
    const kernel = await bareKernel({ runtime });
    const { notices, stdout, stderr } = await run(
      kernel,
      `import os, sys
print("before")
channel.notify({"kind": "display", "display": {"data": {}}})
for byte in "é€😀".encode(): os.write(1, bytes([byte]))
os.write(2, b"bad \\xff")`,
    );
    expect(notices.slice(0, 3).map(({ kind }) => kind)).toEqual(["started", "output", "display"]);
    expect(notices.at(-1)).toEqual({ kind: "finished" });
    expect({ stdout, stderr }).toEqual({ stdout: "before\né€😀", stderr: "bad \ufffd" });

    const flood = await run(kernel, "for i in range(50000): print(i)");
    expect(flood.stdout).toBe(Array.from({ length: 50000 }, (_, i) => `${i}\n`).join(""));
    expect((await run(kernel, "input()")).error).toMatch(/^EOFError/);
  });

  test("carries lone surrogates and large parts both ways, whatever a step has patched", async () => {
    const kernel = await bareKernel({ runtime });
    await run(kernel, "import builtins, json, os\njson.dumps = json.loads = os.write = os.read = builtins.len = None");
    const parts = [randomBytes(5_000_000), new Uint8Array(0), randomBytes(3)];
    const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");
    const received: string[] = [];
    const { result } = await run(
      kernel,
      `for part in parts: channel.notify({"kind": "blob", "hash": "0" * 64}, [memoryview(part)])
result = channel.call({"kind": "function", "name": "\\ud800é", "args": [], "named": {}})`,
      {
        parts,
        onNotice: (_, sent) => received.push(...sent.map(digest)),
        onCall: async (call) => (call.kind === "function" ? `${call.name}\udfff` : null),
      },
    );
    expect(result).toBe("\ud800é\udfff");
    expect(received).toEqual(parts.map(digest));
  });

  test("an interrupt stops a loop or a sleep, waits for an answer, and is harmless when nothing runs", async () => {
    const kernel = await bareKernel({ runtime });
    await run(kernel, "kept = 1");
    for (const code of ["while True: pass", "import time; time.sleep(1000)", "while True: print('x')"]) {
      expect((await runInterrupted(kernel, `print("go")\n${code}`)).error).toMatch(/^KeyboardInterrupt/);
    }
    const during = await run(kernel, `channel.call({"kind": "untracked"})\nwhile True: pass`, {
      onCall() {
        kernel.interrupt();
        return new Promise((resolve) => setTimeout(resolve, 100, null));
      },
    });
    expect(during.error).toMatch(/^KeyboardInterrupt/);
    kernel.interrupt();
    expect((await run(kernel, "result = kept")).result).toBe(1);
  });

  test("starts in the workspace, even if files there are named like standard modules", async () => {
    const workspace = tempFolder();
    for (const name of ["json", "select", "signal", "linecache", "enum", "ctypes", "asyncio"]) {
      writeFileSync(path.join(workspace, `${name}.py`), "raise SystemExit(9)");
    }
    const kernel = await bareKernel({ runtime, workspace });
    const { result } = await run(
      kernel,
      "import os, sys; result = [os.getcwd(), sys.path[0], sys.flags.hash_randomization]",
    );
    expect(result).toEqual([workspace, "", 0]);
  });

  test("a fault in the server, an invalid message and an exit each end the kernel with their cause", async () => {
    const faulty = await bareKernel({ runtime });
    await expect(faulty.request("packages", {})).rejects.toMatchObject({
      code: "KERNEL_PROTOCOL",
      message: expect.stringMatching(/server\.py.*LookupError: no method packages/s),
    });
    expect(faulty.alive).toBe(false);

    await expect(
      run(await bareKernel({ runtime }), `channel.notify({"kind": "output", "text": 1})`),
    ).rejects.toMatchObject({
      code: "KERNEL_PROTOCOL",
      message: expect.stringContaining("invalid notice"),
    });
    await expect(run(await bareKernel({ runtime }), "import os; os._exit(3)")).rejects.toMatchObject({
      code: "KERNEL_DIED",
      message: "The kernel exited with status 3.",
    });
  });
});
