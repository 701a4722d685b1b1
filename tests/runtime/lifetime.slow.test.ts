import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import type { KernelOptions } from "../../runtime/kernel.js";
import { need, tempFolder } from "../support/environment.js";
import {
  bareKernel,
  bareSources,
  firstOutput,
  kernelOptions,
  marked,
  needs,
  run,
  runInterrupted,
  startHost,
} from "./support.js";

const PATIENCE = { timeout: 60_000 };

/** A host that starts a kernel, runs `code` and does nothing to end it. */
const hostKernel = (options: Partial<KernelOptions>, code: string) =>
  startHost(
    "dist/runtime/start.js",
    `const kernel = await product.startKernel(input.options, () => input.sources);
     await kernel.request("read", { name: input.code }, { onNotice: ({ text }) => text && console.log(text) });`,
    { options: kernelOptions(options), sources: bareSources(), code },
  );

const DAEMON = `import subprocess
subprocess.run("sleep 300 &", shell=True, start_new_session=True)
child = subprocess.Popen(["sleep", "300"])
`;

describe.for([
  ["cpython", "none"],
  ["cpython", "bubblewrap"],
  ["pyodide", "none"],
  ["pyodide", "bubblewrap"],
] as const)("%s with the sandbox %s", ([runtime, level]) => {
  const base = { runtime, sandbox: level === "none" ? "off" : "required" } as const;
  const children = runtime === "cpython" ? DAEMON : "";
  const linux = (context: Parameters<typeof need>[0]) => {
    needs(context, runtime, level);
    need(context, process.platform === "linux", "Linux");
  };

  test("kill ends every process before it resolves, and flushes no file", async (context) => {
    linux(context);
    const { env, count } = marked();
    const workspace = tempFolder();
    const kernel = await bareKernel({ ...base, env, workspace });
    await run(kernel, `${children}file = open("unflushed", "w"); file.write("late")`);
    expect(count()).toBeGreaterThan(0);
    const busy = run(kernel, "sum(range(10**15))").catch((error) => error.code);
    await kernel.kill();
    expect([count(), kernel.alive, await busy]).toEqual([0, false, "KERNEL_DIED"]);
    expect(readFileSync(path.join(workspace, "unflushed"), "utf8")).toBe("");
  });

  test("nothing outlives a host that is killed, even in the middle of a step", async (context) => {
    linux(context);
    const { env, count } = marked();
    const host = hostKernel({ ...base, env }, `${children}print("busy"); sum(range(10**15))`);
    await firstOutput(host);
    expect(count()).toBeGreaterThan(0);
    host.kill("SIGKILL");
    await expect.poll(count, PATIENCE).toBe(0);
  });

  test("an idle kernel does not keep its host alive", async (context) => {
    linux(context);
    const { env, count } = marked();
    expect(await once(hostKernel({ ...base, env }, children), "exit")).toEqual([0, null]);
    await expect.poll(count, PATIENCE).toBe(0);
  });

  test("memoryMb refuses one huge value and ends steady growth", async (context) => {
    linux(context);
    const kernel = await bareKernel({ ...base, memoryMb: 200 });
    expect((await run(kernel, "result = len(bytearray(50_000_000))")).result).toBe(50_000_000);
    const huge = runtime === "cpython" ? "2 ** 40" : "2 ** 30";
    expect((await run(kernel, `bytearray(${huge})`)).error).toMatch(/^MemoryError/);
    const growth = run(kernel, "kept = [b'x' * 10_000_000 + bytes([i]) for i in range(40)]");
    if (runtime === "pyodide") expect((await growth).error).toMatch(/^MemoryError/);
    else await expect(growth).rejects.toThrow("The kernel ran out of memory (the limit, memoryMb, is 200 MB).");
  });

  if (runtime === "pyodide") return;

  test("a crash is named, keeps the output before it, and leaves nothing behind", async (context) => {
    linux(context);
    const { env, count } = marked();
    const workspace = tempFolder();
    let output = "";
    const crash = run(
      await bareKernel({ ...base, env, workspace }),
      `${DAEMON}import ctypes; print("last"); ctypes.string_at(0)`,
      {
        onNotice: (notice) => {
          if (notice.kind === "output") output += notice.text;
        },
      },
    );
    await expect(crash).rejects.toMatchObject({ code: "KERNEL_DIED", message: expect.stringContaining("SIGSEGV") });
    expect([output, count(), readdirSync(workspace)]).toEqual(["last\n", 0, []]);
  });

  test("an interrupt ends the processes of its own step, and no others", async (context) => {
    linux(context);
    const { env, count } = marked();
    const kernel = await bareKernel({ ...base, env });
    await run(kernel, DAEMON);
    const before = count();
    const { error } = await runInterrupted(kernel, `subprocess.run("trap '' INT; echo go; sleep 300; :", shell=True)`);
    expect([error, count()]).toEqual(["KeyboardInterrupt: ", before]);
  });

  test("memoryMb counts the processes that a step starts", async (context) => {
    linux(context);
    const hog = "import time; x = b'x' * 300_000_000; time.sleep(300)";
    const growth = run(
      await bareKernel({ ...base, memoryMb: 200 }),
      `import subprocess, sys; subprocess.run([sys.executable, "-c", "${hog}"])`,
    );
    await expect(growth).rejects.toThrow("out of memory");
  });
});
