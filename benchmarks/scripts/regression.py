# %% imports
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

# %% data
rng = np.random.default_rng(0)
df = pd.DataFrame({"x": rng.random(200), "y": rng.random(200)})

# %% fit
res = smf.ols("y ~ x", df).fit()

# %% show
print(res.params.round(2).tolist())
