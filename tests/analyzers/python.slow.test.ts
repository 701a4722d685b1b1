import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

test("analysis runs no code, prints nothing, outlives a stack overflow and lets the process end", async () => {
  const script = String.raw`
    import { ExecutionStateGraph, getReads } from "stepgraph";
    await getReads("print('\\d', 1 is 1); raise SystemExit(3)");
    await getReads("x" + "()".repeat(1.9e6)).catch((error) => console.log(error.code));
    const graph = await ExecutionStateGraph.create();
    graph.addStep("a", "x = 1");
    console.log(graph.staleSteps().join());`;
  const result = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script]);
  expect(result).toEqual({ stdout: "LIMIT\na\n", stderr: "" });
});
