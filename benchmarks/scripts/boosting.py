# %% imports
import lightgbm
import numpy as np
import xgboost
from sklearn.ensemble import RandomForestRegressor

rng = np.random.default_rng(0)
X = rng.random((500, 3))
y = X[:, 0].copy()

# %% lgb
a = lightgbm.LGBMRegressor(verbose=-1, n_jobs=1).fit(X, y)

# %% xgb
b = xgboost.XGBRegressor(n_jobs=1).fit(X, y)

# %% forest
c = RandomForestRegressor(10, random_state=0).fit(X, y)

# %% show
print([round(float(m.score(X, y)), 2) for m in (a, b, c)])
