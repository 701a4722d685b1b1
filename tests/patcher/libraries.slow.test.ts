import { expect, test } from "vitest";
import { Patcher } from "../../src/index.js";
import { hasPython, need } from "../support/environment.js";
import { ran } from "./support.js";

test("the rules bring old code up to the installed numpy, pandas, scikit-learn and matplotlib", async (context) => {
  need(context, hasPython("numpy", "pandas", "sklearn", "matplotlib"), "numpy, pandas, scikit-learn and matplotlib");
  const changes = [
    ["np.array([1], dtype=np.float)", "np.array([1], dtype=float)"],
    ["print(np.NaN)", "print(np.nan)"],
    ["print(np.NINF, np.NINF ** 2)", "print(-np.inf, (-np.inf) ** 2)"],
    [
      "pd.date_range('2020', periods=2, freq='5T'), pd.period_range('2020', periods=2, freq='M')",
      "pd.date_range('2020', periods=2, freq='5min'), pd.period_range('2020', periods=2, freq='M')",
    ],
    [
      "pd.date_range('2020', periods=2, freq='M'), pd.period_range('2020', periods=3, freq='M')",
      "pd.date_range('2020', periods=2, freq='ME'), pd.period_range('2020', periods=3, freq='M')",
    ],
    [
      "import pandas.util.testing as tm\ntm.assert_frame_equal",
      "from pandas import testing as tm\ntm.assert_frame_equal",
    ],
    ["pd.DataFrame({'a': [1]}).drop('a', 1)", "pd.DataFrame({'a': [1]}).drop('a', axis=1)"],
    ["plt.style.use('seaborn-white')", "plt.style.use('seaborn-v0_8-white')"],
    ["from sklearn.cross_validation import KFold\nKFold", "from sklearn.model_selection import KFold\nKFold"],
    [
      "from sklearn import grid_search\ngrid_search.GridSearchCV",
      "from sklearn import model_selection as grid_search\ngrid_search.GridSearchCV",
    ],
    ["from sklearn.externals import joblib\njoblib.dump", "import joblib\njoblib.dump"],
  ];
  const imports = "import numpy as np, pandas as pd, matplotlib.pyplot as plt";
  const session = await ran({ imports, ...Object.fromEntries(changes.map(([old], at) => [`s${at}`, old!])) });
  expect((await new Patcher().repair(session)).ok).toBe(true);
  expect(session.steps().map(({ source }) => source)).toEqual([imports, ...changes.map(([, now]) => now)]);

  // numpy.ma has a function of this name, but it is another function.
  await session.addStep("gone", "np.alltrue([1])");
  expect((await new Patcher().repair(session)).diff).not.toContain("ma.");

  // Each of these could be made to run, and would then compute something else.
  for (const source of ["np.asfarray([1])", "import scipy\nscipy.eye(2)", "import scipy\nscipy.mean([1])"]) {
    await session.editStep("gone", source);
    expect((await new Patcher().repair(session)).attempts).toEqual([]);
  }
});
