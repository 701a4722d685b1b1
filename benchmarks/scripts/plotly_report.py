# %% imports
import numpy as np
import pandas as pd
import plotly.express as px

# %% load
df = pd.DataFrame({"day": np.arange(100), "v": np.random.default_rng(0).random(100)})

# %% first_chart
a = px.line(df, x="day", y="v", title="Sales")

# %% expensive
result = sum(i * i for i in range(3_000_000))

# %% second_chart
b = px.histogram(df, x="v")

# %% expensive_with_chart
big = df.assign(w=[sum(range(30000)) * v for v in df.v])
c = px.scatter(big, x="v", y="w")
print(len(c.to_json()))
