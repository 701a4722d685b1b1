# %% imports
import numpy as np
import pandas as pd

# %% load
rng = np.random.default_rng(0)
df = pd.DataFrame(rng.random((2_500_000, 20)), columns=[f"c{i}" for i in range(20)])  # 400 MB

# %% shape
print(df.shape)

# %% head
print(df.c0.head(2).tolist())

# %% feature1
df["f1"] = df.c0 + 1

# %% feature2
df["f2"] = df.c1 + 1

# %% feature3
df["f3"] = df.c2 + 1

# %% peek
print(df.f3.iloc[0])
