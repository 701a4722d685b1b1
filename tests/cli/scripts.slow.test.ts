import { execFileSync, spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package-root.js";
import { Session } from "../../src/index.js";
import { notebook } from "../documents/support.js";
import { python } from "../support/environment.js";
import { onCPython } from "./support.js";

test("exit handlers run last, with the variables as the script left them, also after sys.exit", async (context) => {
  const script =
    "import atexit, sys\nrows = [1]\natexit.register(lambda: print('bye', rows))\nrows.append(2)\nsys.exit()\n";
  const project = onCPython(context, { "a.py": script });
  expect(await project.call("run", "a.py")).toMatchObject({ status: 0, stdout: "bye [1, 2]\n" });
  expect(await project.json("run", "a.py")).toMatchObject({ executed: [] });
  project.edit("a.py", "append(2)", "append(3)");
  expect((await project.call("run", "a.py")).stdout).toBe("bye [1, 3]\n");
  project.edit("a.py", "atexit.register", "");
  expect((await project.call("run", "a.py")).stdout).toBe("");
});

test("a thread is waited for, and a child's output is kept", async (context) => {
  const project = onCPython(context, {
    "a.py": [
      "import threading, time",
      "def work(): time.sleep(0.2); print('late'); open('t.txt', 'w').write('x')",
      "threading.Thread(target=work).start()",
      "print('main')",
    ].join("\n"),
    "b.py": [
      "import multiprocessing, subprocess",
      "def work(): print('child')",
      "child = multiprocessing.Process(target=work)",
      "child.start()",
      "child.join()",
      "shell = subprocess.Popen(['echo', 'shell'])",
      "shell.wait()",
    ].join("\n"),
  });
  for (const _ of [1, 2]) expect((await project.call("run", "a.py", "b.py")).stdout).toBe("main\nlate\nchild\nshell\n");
  expect(project.read("t.txt")).toBe("x");
});

test("log records, warnings and tracebacks give the file's lines, also after those have moved", async (context) => {
  const project = onCPython(context, {
    "a.py": [
      "import logging, sys, warnings",
      "logging.basicConfig(stream=sys.stdout, level='INFO', format='%(module)s %(lineno)d %(message)s')",
      "def fail(): return 1 / 0",
      "logging.info('hi')",
      "warnings.warn('mind')",
      "fail()",
    ].join("\n"),
  });
  for (const shift of [0, 1]) {
    const { stdout, stderr } = await project.call("run", "a.py");
    expect(stdout).toBe(`a ${4 + shift} hi\n`);
    expect(stderr).toContain(`${project.path("a.py")}:${5 + shift}: UserWarning: mind`);
    expect(stderr).toContain(`File "${project.path("a.py")}", line ${3 + shift}, in fail`);
    project.edit("a.py", "def fail", "# a comment\ndef fail");
  }
});

test("all of a long output is printed, executed or reused", async (context) => {
  const project = onCPython(context, { "a.py": "print(''.join(f'{n},row\\n' for n in range(500_000)), end='')" });
  const all = Array.from({ length: 500_000 }, (_, n) => `${n},row\n`).join("");
  for (const tally of ["1 executed", "1 reused"]) {
    const { stdout, stderr } = await project.call("run", "a.py");
    expect(stdout === all).toBe(true);
    expect(stderr).toContain(tally);
  }
});

test("bytes that are not UTF-8 are printed as they are, executed or reused, and are U+FFFD in reports", async (context) => {
  const source = [
    "import random, subprocess, sys",
    "print('é 💀', flush=True)",
    "size = sys.stdout.buffer.write(random.Random(1).randbytes(300_000) + b'\\xe2\\x82')",
    "# %%",
    "sys.stdout.flush()",
    "done = subprocess.run(['printf', r'caf\\351'])",
  ];
  const project = onCPython(context, { "a.py": `# %%\n${source.join("\n")}\n` });
  const plain = execFileSync(python, ["a.py"], { cwd: project.folder });
  const command = [packagePath("dist/src/cli/main.js"), "run", "a.py", ...project.flags];
  for (const tally of ["2 executed", "2 reused"]) {
    const { stdout, stderr } = spawnSync(process.execPath, command, { cwd: project.folder });
    expect(stdout.equals(plain)).toBe(true);
    expect(stderr.toString()).toContain(tally);
  }
  const { steps, differences } = await project.json("run", "a.py", "--verify");
  expect([steps[1]?.stdout, differences]).toEqual(["caf\ufffd", []]);

  await using session = await Session.open({ python });
  const printed: string[] = [];
  session.on((event) => event.type === "output" && printed.push(event.text));
  await session.addStep("a", "import os\nos.write(1, b'caf\\xe9')");
  await session.run();
  expect([printed.join(""), session.getStep("a").stdout]).toEqual(["caf\ufffd", "caf\ufffd"]);
});

test("plt.show() in a loop shows each figure once, and again when it has changed", async (context) => {
  const loop = "for n in range(3):\n    plt.figure(figsize=(1, 1)).text(0, 0, n)\n    plt.show()";
  const script = `import matplotlib.pyplot as plt\n${loop}\nplt.show()\nplt.figtext(0, 0.5, 'more')\nplt.show()\n`;
  const { steps } = await onCPython(context, { "a.py": script }, "matplotlib").json("run", "a.py");
  expect(steps.map(({ displays }) => displays.length)).toEqual([0, 3, 0, 0, 1]);
});

test("one event loop lasts across a notebook's cells, and its tasks follow edits", async (context) => {
  const project = onCPython(context, {
    "a.ipynb": notebook([
      "import asyncio\nseen = []\nasync def f(n): await asyncio.sleep(0); seen.append(n); return n * 2",
      "task = asyncio.create_task(f(2))\nasyncio.create_task(f(5));",
      "print(await task)",
      "print(seen, asyncio.run(f(1)))",
    ]),
  });
  expect((await project.call("run", "a.ipynb")).stdout).toBe("4\n[2, 5, 1] 2\n");
  project.edit("a.ipynb", "await task", "await task + 1");
  expect((await project.call("run", "a.ipynb")).stdout).toBe("5\n[2, 5, 1] 2\n");
});

test("without IPython a cosmetic magic is passed over with a warning, and another says what to install", async (context) => {
  const project = onCPython(context, {
    "a.ipynb": notebook(["%config A.b = 1\nprint(1)"]),
    "b.ipynb": notebook(["%who"]),
  });
  project.flags = [];
  const passed = { status: 0, stdout: "1\n", stderr: expect.stringContaining("%config in cell 1 of a.ipynb") };
  expect(await project.call("run", "a.ipynb")).toMatchObject(passed);
  const refused = { status: 2, stdout: "", stderr: expect.stringContaining("pip install ipython") };
  expect(await project.call("run", "a.ipynb", "b.ipynb")).toMatchObject(refused);
});
