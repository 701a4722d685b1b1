// Libraries that have used their thread pools before a checkpoint, and use them again in its copies.
import { expect, test } from "vitest";
import { fullPython, hasPackages, need } from "../support/environment.js";
import { open, run } from "./support.js";

const DATA = "import numpy as np\nX = np.random.default_rng(0).random((3000, 8))\ny = X[:, 0].copy()";

const CASES: Record<string, { needs: string[]; setUp: string; use: string; obstacle?: string }> = {
  "OpenMP and BLAS": {
    needs: ["lightgbm", "xgboost"],
    setUp: `${DATA}\nimport lightgbm, xgboost`,
    use: `models = lightgbm.LGBMRegressor(n_estimators=3, n_jobs=2, verbose=-1), xgboost.XGBRegressor(n_estimators=3, n_jobs=2)
print([round(float(one.fit(X, y).score(X, y)), 4) for one in models], (X[:600] @ X[:600].T).sum().round())`,
  },
  torch: {
    needs: ["torch"],
    setUp: "import torch\ntorch.set_num_threads(3)",
    use: "w = torch.ones(400, 400, requires_grad=True)\n(w @ w).sum().backward()\nprint(w.grad.sum(), torch.get_num_threads())",
  },
  "DuckDB, pyarrow and tqdm": {
    needs: ["duckdb", "pyarrow", "tqdm"],
    setUp: "import duckdb, io, pyarrow.csv, tqdm\ndb = duckdb.connect(config={'threads': 3})",
    use: `rows_read = pyarrow.csv.read_csv(io.BytesIO(b"a\\n" + b"1\\n" * 900_000))
db.execute("CREATE TABLE IF NOT EXISTS t (a INT); INSERT INTO t SELECT a FROM rows_read")
print(db.sql("SELECT sum(a), current_setting('threads') FROM t").fetchall(), sum(tqdm.tqdm(range(3))))`,
  },
  polars: {
    needs: ["polars"],
    setUp: "import polars as pl",
    use: "print(pl.DataFrame({'a': range(200_000)}).sort('a', descending=True)['a'][0])",
    obstacle: "polars.* has threads",
  },
};

test.for(Object.entries(CASES))("%s", async ([, { needs, setUp, use, obstacle }], context) => {
  need(context, process.platform === "linux" && hasPackages(fullPython, ...needs), `Linux, and ${needs.join(", ")}`);
  const make = `${use}\nimport time\ntime.sleep(0.1)\nnumbers = (n for n in range(9))`;
  const last = (n: number) => `next(numbers)\n${use}\n# ${n}`;
  const options = { runtime: "cpython", python: fullPython, timeoutMs: 120_000 } as const;
  const session = await open(options, { setUp, make, last: last(0) });
  await run(session);
  const { stdout } = session.getStep("last");
  for (const n of [1, 2]) {
    // A change of the first line, so that the whole step executes again.
    await session.editStep("last", `${n}\n${last(n)}`);
    const { executed, reasons, warnings } = await session.run();
    if (obstacle) expect(reasons.make?.message).toMatch(new RegExp(obstacle));
    else expect(executed, JSON.stringify([reasons, warnings])).toEqual(["last"]);
    expect(session.getStep("last")).toMatchObject({ status: "success", stdout });
  }
});
