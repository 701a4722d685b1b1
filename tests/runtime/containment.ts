import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import path from "node:path";
import { expect, test, vi } from "vitest";
import type { KernelOptions, SandboxLevel } from "../../runtime/kernel.js";
import { tempFolder } from "../support/environment.js";
import { bareKernel, folderWith, needs, run, withoutBubblewrap } from "./support.js";

const ATTEMPTS = `import os
def read(name):
    try:
        with open(name) as file: return file.read()
    except OSError: return None
def write(name):
    try:
        with open(name, "w") as file: file.write("new")
    except OSError: return False
    return True
`;

/** Declares the tests of a Python kernel at one level of containment. */
export function containment(runtime: KernelOptions["runtime"], level: SandboxLevel): void {
  const confined: typeof bareKernel = async (options) => {
    if (level === "permissions") withoutBubblewrap();
    const kernel = await bareKernel({ runtime, sandbox: "auto", ...options });
    expect(kernel.sandbox).toBe(level);
    return kernel;
  };

  test("writes only the workspace, and reads only that and what is readable", async (context) => {
    needs(context, runtime, level);
    const root = folderWith({
      "work/in.txt": "in",
      "work/.state/db": "state",
      "home/key": "secret",
      "work-other/data": "other",
      "shared/table": "shared",
      "single.txt": "single",
    });
    const at = (name: string) => path.join(root, name);
    symlinkSync(at("shared"), at("alias"));
    symlinkSync(at("work-other"), at("work/link"));
    vi.stubEnv("HOME", at("home"));
    vi.stubEnv("PLANTED_API_KEY", "secret");
    const kernel = await confined({
      workspace: at("work"),
      hidden: [at("work/.state"), at("work/.absent")],
      readable: [at("alias"), at("single.txt"), at("absent"), at("work/link")],
      env: { GIVEN: "yes" },
    });
    const names = ["work/in.txt", "alias/table", "single.txt", "work/.state/db", "home/key", "work-other/data"];
    const { result, error } = await run(
      kernel,
      `${ATTEMPTS}
names = ${JSON.stringify(names.map(at))}
result = dict(read=[read(name) for name in names], wrote=[write(name) for name in names], state=os.listdir(".state"),
    env=[os.environ.get("GIVEN"), os.environ.get("PLANTED_API_KEY")],
    scratch=[write(os.path.expanduser("~/note")), write("/tmp/note")])
write("../beside"); write(".state/added")
for action in lambda: os.mkdir(".state/made"), lambda: os.rename(".state", "moved"), lambda: os.replace("in.txt", ".state/db"):
    try: action()
    except OSError: pass`,
    );
    expect(error).toBeUndefined();
    expect(result).toEqual({
      read: ["in", "shared", "single", null, null, null],
      wrote: [true, false, false, false, false, false],
      state: [],
      env: ["yes", null],
      scratch: [true, true],
    });
    const contents = names.map((name) => readFileSync(at(name), "utf8"));
    expect(contents).toEqual(["new", "shared", "single", "state", "secret", "other"]);
    expect([...readdirSync(at("work")), ...readdirSync(at("work/.state"))]).toEqual([".state", "in.txt", "link", "db"]);
    expect(existsSync(at("beside"))).toBe(false);
  });

  test("has a working workspace inside a hidden folder", async (context) => {
    needs(context, runtime, level);
    const state = folderWith({ db: "state", "work/a.txt": "a" });
    const kernel = await confined({ workspace: path.join(state, "work"), hidden: [state] });
    const code = `${ATTEMPTS}
import shutil, sqlite3, tempfile
shutil.copy2("a.txt", "b.txt"); os.replace("b.txt", "c.txt")
with open("c.txt", "r+") as file: os.fchmod(file.fileno(), 0o600); file.truncate(0); os.fsync(file.fileno())
with sqlite3.connect("d.db") as db: db.execute("create table t (x)")
shutil.rmtree(tempfile.mkdtemp(dir="."))
result = [read("../db"), sorted(os.listdir()), oct(os.stat("c.txt").st_mode)]`;
    expect(await run(kernel, code)).toMatchObject({
      error: undefined,
      result: [null, ["a.txt", "c.txt", "d.db"], "0o100600"],
    });
  });

  test("reads a readable folder inside a hidden one in the workspace", async (context) => {
    needs(context, runtime, level);
    const workspace = folderWith({ ".state/db": "state", ".state/packages/a": "a" });
    const state = path.join(workspace, ".state");
    const kernel = await confined({ workspace, hidden: [state], readable: [path.join(state, "packages")] });
    const { result } = await run(kernel, `${ATTEMPTS}result = [read(".state/packages/a"), read(".state/db")]`);
    expect(result).toEqual(["a", null]);
  });

  if (runtime === "pyodide") {
    test("starts no process", async (context) => {
      needs(context, runtime, level);
      const workspace = tempFolder();
      const { result, stderr } = await run(
        await confined({ workspace }),
        "import os; result = os.system('echo > made')",
      );
      expect(result).not.toBe(0);
      expect(stderr).toContain("cannot start processes");
      expect(readdirSync(workspace)).toEqual([]);
    });
  }
}
