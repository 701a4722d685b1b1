import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { cells, onCPython, until } from "../cli/support.js";
import { git } from "./support.js";

const TRAIN = cells({
  train: `import os, time
os.makedirs("ckpt", exist_ok=True)
start = len(os.listdir("ckpt"))
open(f"ckpt/epoch {start}", "w").write("weights")
print("from", start, flush=True)
time.sleep(0 if start else 600)`,
});

test("a job that SIGHUP ends names its files, and resumes once they are restored", async (context) => {
  const project = onCPython(context, { "train.py": TRAIN });
  git(project.folder, "init", "-q");
  const job = project.start(["run", "train.py"]);
  await until(() => job.output.stdout).toContain("from 0");
  job.child.kill("SIGHUP");
  const { status, stderr } = await job.ended;
  expect([status, existsSync(project.path("ckpt"))]).toEqual([130, false]);
  for (const words of ["stepgraph trash restore 'ckpt/epoch 0'", "--ignore"]) expect(stderr).toContain(words);
  expect(git(project.folder, "status", "--short")).toBe("?? train.py\n");

  const { flags } = project;
  project.flags = [];
  expect((await project.call("trash", "list")).stdout).toMatch(/^\d{4}-.*7 B +ckpt\/epoch 0 .*was cancelled/);
  expect(await project.call("trash", "restore", "nothing")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("holds no nothing"),
  });
  project.write("ckpt/epoch 0", "newer");
  await project.call("trash", "restore", "ckpt");
  expect(project.read("ckpt/epoch 0")).toBe("weights");
  const { files } = await project.json<{ files: { path: string; trash: string }[] }>("trash", "list");
  expect(files.map(({ path }) => path)).toEqual(["ckpt/epoch 0"]);
  expect((await project.call("run", "train.py", "--ignore", "ckpt/", ...flags)).stdout).toBe("from 1\n");
});

test("runs with other parameters leave each other's files", async (context) => {
  const train = 'open(f"model_{lr}", "w").write("m"); open("results", "a").write(f"{lr} ")';
  const project = onCPython(context, { "a.py": cells({ 'tags=["parameters"]': "lr = 1", load: "rows = 5", train }) });
  await project.call("run", "a.py");
  expect((await project.json("run", "a.py", "--param", "lr=2")).reused).toEqual(["load"]);
  expect(["model_1", "model_2", "results"].map((name) => project.read(name))).toEqual(["m", "m", "1 2 "]);
});
