// Steps over pandas, polars and torch. Each has a few shared names, so that steps often meet.
import { fullPython } from "../support/environment.js";
import type { Language } from "./driver.js";
import { stepsFrom } from "./templates.js";

const NUMBERS = ["1", "2", "7", "k"];
const COMMON = ["k = $E", "k += 1", 'k = int(open("in.txt").read())', "assert k != 2"];

function over(
  prelude: readonly string[],
  statements: readonly string[],
  holes: Record<string, string[]>,
  report: string,
): Language {
  return {
    interpreter: fullPython,
    prelude: ["import os\nk = 1", ...prelude],
    step: stepsFrom([...statements, ...COMMON], { E: NUMBERS, ...holes }),
    report,
    variables: `
for _name, _value in sorted(globals().items()):
    if not _name.startswith("_"):
        _text = repr(_value)
        print(_name, type(_value).__name__, "" if " at 0x" in _text else _text)`,
    crash: "os._exit(3)",
    inputs: { "in.txt": ["1", "3", "30"] },
  };
}

export const pandas = over(
  [
    "import numpy as np, pandas as pd\nnp.random.seed(0)",
    'df = pd.DataFrame({"n": [1.0, 2.0, 3.0], "s": ["a", "b", "a"]})\nother, col, raw = df.copy(), df["n"], np.arange(3.0)',
  ],
  [
    ...["$D = $D", "$D = $D.copy()", "$D = $D.assign(n=$D.n + $E)", "$D = $D.iloc[::-1]", "$D = $D.sample(frac=1)"],
    ...['$D.loc[$D.s == "a", "n"] = $E', '$D.loc[$D.n > 1, "s"] = "a"', '$D["extra"] = $E', "$D.iloc[0, 0] = $E"],
    ...['$D["n"] = raw', 'col = $D["n"]', "col.iloc[1] = $E", "raw[0] = $E", "raw = $D.n.to_numpy(copy=True)"],
    ...["col = pd.Series(raw, copy=False)", '$D.sort_values("n", inplace=True)', '$D.attrs["by"] = $E'],
    ...['$D["s"] = $D.s.astype("category")', "$D.index.name = str($E)", 'pd.set_option("display.precision", $E)'],
    ...['print($D.query("n > @" + "k"))', 'print($D.groupby("s").n.sum())', "print($D.n.map(lambda v: v * k) / 3)"],
    '@pd.api.extensions.register_series_accessor("more")\nclass More:\n    def __init__(self, s):\n        self.total = s.sum() + k + $E',
    'print(hasattr(col, "more") and col.more.total)',
  ],
  { D: ["df", "other"] },
  "print(df, other, col / 3, raw, df is other, df.attrs, other.dtypes, np.random.rand())",
);

export const polars = over(
  [
    "import numpy as np, polars as pl",
    'df = pl.DataFrame({"n": [1, 2, 3], "s": ["a", "b", "a"]})\nother, col, query, expr = df.clone(), df["n"], df.lazy(), pl.col("n")',
  ],
  [
    ...["$D = $D", "$D = $D.clone()", "$D = $D.with_columns(expr + $E)", "$D = $D.reverse()", '$D[0, "n"] = $E'],
    ...["$D.extend($D.head(1).clone());", 'col = $D["n"]', "col[1] = $E", "col.append(pl.Series([$E]));"],
    ...["query = $D.lazy().filter(expr > $E)", "query = query.with_columns(expr)", "$D = query.collect().vstack(df)"],
    ...['expr = pl.col("n") * $E', 'expr = pl.col("n").map_elements(lambda v: v + k, return_dtype=pl.Int64)'],
    ...["pl.Config.set_tbl_rows($E);", 'os.environ["POLARS_FMT_STR_LEN"] = "2"', "print(query.collect())"],
    'print(pl.sql("select sum(n) from $D").collect())',
  ],
  { D: ["df", "other"] },
  "print(df, other, col, df is other, query.collect(), df.select(expr))",
);

export const torch = over(
  [
    "import torch\nfrom torch import nn\ntorch.manual_seed(0)",
    [
      "a, b = torch.ones(2), torch.zeros(2)",
      "net = nn.Linear(2, 1)",
      "opt = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.5)",
      "loss, raw = net(a).sum(), b.numpy()",
    ].join("\n"),
  ],
  [
    ...["$T = $T", "$T = $T.clone()", "$T = $T[:]", "$T = torch.randn(2)", "$T.add_($E);", "$T[0] = $E"],
    ...["raw = $T.numpy()", "raw[1] = $E", "$T = torch.from_numpy(raw)", "$T = net.weight.detach()[0]"],
    ...["loss = net($T.clone()).pow(2).sum()", "loss = loss * $E", "loss.backward()", "opt.step()", "opt.zero_grad()"],
    ...[
      "loss = net($T.clone()).sum()\nloss.backward()\nopt.step()",
      "net.train($E > 1);",
      "print(loss, net.bias.grad)",
    ],
    ...["torch.manual_seed($E);", "torch.set_printoptions(precision=$E)", "print(torch.rand(1))"],
  ],
  { T: ["a", "b"] },
  "print(a, b, a is b, raw, loss, net.weight, net.weight.grad, net.training, opt.state_dict(), torch.rand(1))",
);
