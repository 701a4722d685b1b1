// Libraries that open files from native code, or start workers.
import { execFileSync } from "node:child_process";
import path from "node:path";
import { expect, test } from "vitest";
import { run, write } from "../session/support.js";
import { fullPython, hasPackages, need, tempFolder } from "../support/environment.js";
import { readFiles, writeFiles } from "../support/promise.js";
import { openIn, openTraced } from "./support.js";

const READERS = {
  polars: "import polars as pl\nprint(pl.scan_csv('../data/*.csv').select(pl.col('x').sum()).collect().item())",
  pyarrow: "import pyarrow.dataset as ds\nprint(sum(ds.dataset('../data', format='csv').to_table()['x'].to_pylist()))",
  duckdb: "import duckdb\nprint(duckdb.connect().sql(\"select sum(x) from '../data/*.csv'\").fetchall()[0][0])",
};

for (const openSession of [openTraced, openIn]) {
  const traceFiles = openSession === openTraced;
  test.for(Object.entries(READERS))(
    `%s reads beside the workspace (traced: ${traceFiles})`,
    async ([name, a], context) => {
      need(context, hasPackages(fullPython, name), name);
      const root = tempFolder();
      writeFiles(root, { "data/1.csv": "x\n1\n" });
      const options = { python: fullPython, workspace: path.join(root, "work"), traceFiles };
      const session = await openSession(context, "python", options, { a });
      await run(session);
      write(session, "README", "");
      expect([await run(session), session.getStep("a").effects]).toEqual([[], []]);
      const changes: [Record<string, string>, string][] = [
        [{ "data/1.csv": "x\n2\n" }, "2\n"],
        [{ "data/2.csv": "x\n5\n" }, "7\n"],
      ];
      for (const [files, sum] of changes) {
        writeFiles(root, files);
        expect([await run(session), session.getStep("a").stdout]).toEqual([["a"], sum]);
      }
    },
  );
}

test("parquet files and a DuckDB database that stays open are undone", async (context) => {
  need(context, hasPackages(fullPython, "pandas", "pyarrow", "duckdb"), "pandas, pyarrow and duckdb");
  const steps = {
    frame: "import pandas as pd\npd.DataFrame({'x': [1, 2]}).to_parquet('in.parquet')",
    connect: "import duckdb\ndb = duckdb.connect('store.duckdb')",
    fill: "db.execute(\"create table t as from 'in.parquet'\");",
    show: "print(db.sql('select sum(x) from t').fetchall()[0][0]); db.close()",
  };
  const session = await openTraced(context, "python", { python: fullPython }, steps);
  await run(session);
  await session.editStep("frame", steps.frame.replace("2]", "4]"));
  await run(session);
  const query = "import duckdb; print(duckdb.connect('store.duckdb', read_only=True).sql('from t').fetchall())";
  const stored = execFileSync(fullPython, ["-c", query], { cwd: session.info.workspace, encoding: "utf8" });
  expect([session.getStep("show").stdout, stored, await run(session)]).toEqual(["5\n", "[(1,), (4,)]\n", []]);
  await session.setSteps([]);
  await run(session);
  expect(readFiles(session.info.workspace)).toEqual({});
});

test("font lists and worker pools are no effects, and what a worker reads is an input", async (context) => {
  need(context, hasPackages(fullPython, "matplotlib", "joblib"), "matplotlib and joblib");
  const steps = {
    plot: "import matplotlib.pyplot as plt\nplt.plot([1, 2]); plt.title('$x^2$'); plt.savefig('plot.png'); plt.close()",
    pool: `import joblib, numpy as np
def work(array): return open('in').read(), array.size
print(joblib.Parallel(2)(joblib.delayed(work)(np.zeros(500_000)) for _ in range(2))[0])`,
  };
  const env = { HOME: tempFolder(), PATH: process.env.PATH };
  const session = await openTraced(context, "python", { python: fullPython, env }, steps);
  write(session, "in", "1");
  await run(session);
  write(session, "README", "");
  expect([session.steps().flatMap(({ effects }) => effects), await run(session)]).toEqual([[], []]);
  write(session, "in", "2");
  expect([await run(session), session.getStep("pool").stdout]).toEqual([["pool"], "('2', 500000)\n"]);
});
