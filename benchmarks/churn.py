# %% [markdown]
# # Who stops ordering, and what is it worth?
# A shop's orders, generated from a seed: clean them, describe the customers, and predict churn and basket value.

# %% imports
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import confusion_matrix, mean_absolute_error, roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# %% settings
SCALE = 1.0
N_ORDERS = int(2_800_000 * SCALE)
N_CUSTOMERS = int(100_000 * SCALE)
N_PRODUCTS = int(5_000 * SCALE)
START = pd.Timestamp("2023-01-01")
CUTOFF = START + pd.Timedelta(days=640)

# %% customers
rng = np.random.default_rng(7)
customers = pd.DataFrame(
    {
        "age": rng.integers(18, 80, N_CUSTOMERS),
        "income": rng.lognormal(10.5, 0.5, N_CUSTOMERS),
        "region": rng.choice(["north", "south", "east", "west"], N_CUSTOMERS),
        "plan": rng.choice(["free", "plus", "pro"], N_CUSTOMERS, p=[0.6, 0.3, 0.1]),
    }
)
lifetime = np.clip(rng.normal(560, 160, N_CUSTOMERS) + 2 * customers["age"].to_numpy(), 60, 730)

# %% orders
buyer = rng.integers(0, N_CUSTOMERS, N_ORDERS)
orders = pd.DataFrame(
    {
        "customer": buyer,
        "date": START + pd.to_timedelta((rng.random(N_ORDERS) * lifetime[buyer]).astype(int), unit="D"),
        "product": rng.integers(0, N_PRODUCTS, N_ORDERS),
        "category": rng.integers(0, 12, N_ORDERS),
        "quantity": rng.poisson(1.5, N_ORDERS) + 1,
        "price": rng.lognormal(3, 0.8, N_ORDERS),
        "discount": np.where(rng.random(N_ORDERS) < 0.05, np.nan, rng.beta(1, 9, N_ORDERS)),
        "delivery_days": rng.gamma(2, 1.5, N_ORDERS),
        "rating": np.where(rng.random(N_ORDERS) < 0.3, np.nan, rng.integers(1, 6, N_ORDERS)),
    }
)
del buyer
print(orders.shape, f"{orders.memory_usage().sum() / 1e6:.0f} MB")

# %% overview
print(orders.describe().round(2).to_string())
print(orders.isna().mean().round(3).to_dict())

# %% fill
orders["discount"] = orders["discount"].fillna(0)
orders["rating"] = orders["rating"].fillna(orders.groupby("product")["rating"].transform("median"))

# %% revenue
orders["revenue"] = orders["quantity"] * orders["price"] * (1 - orders["discount"])
print(round(orders["revenue"].sum()))

# %% monthly
monthly = orders.groupby([orders["date"].dt.to_period("M"), "category"])["revenue"].sum().unstack()
print(monthly.sum(axis=1).pct_change().round(3).tail(3).to_dict())

# %% products
products = orders.groupby("product").agg(
    revenue=("revenue", "sum"), buyers=("customer", "nunique"), rating=("rating", "mean")
)
print(products.nlargest(5, "revenue").round(2).to_string())

# %% history
price_cap = orders["price"].quantile(0.999)
history = orders.loc[
    (orders["date"] < CUTOFF) & (orders["price"] < price_cap),
    ["customer", "date", "category", "revenue", "discount", "delivery_days", "rating"],
]
print(len(history))

# %% totals
totals = history.groupby("customer").agg(
    orders=("revenue", "size"),
    spent=("revenue", "sum"),
    typical=("revenue", "median"),
    discount=("discount", "mean"),
    delivery=("delivery_days", "mean"),
    rating=("rating", "mean"),
    last=("date", "max"),
)
totals["recency"] = (CUTOFF - totals.pop("last")).dt.days

# %% gaps
visits = history[["customer", "date"]].sort_values(["customer", "date"])
visits["gap"] = visits.groupby("customer")["date"].diff().dt.days
gaps = visits.groupby("customer")["gap"].agg(["mean", "std", "max"]).add_prefix("gap_")
del visits

# %% shares
shares = history.pivot_table(index="customer", columns="category", values="revenue", aggfunc="sum", fill_value=0)
shares = shares.div(shares.sum(axis=1), axis=0).add_prefix("share_")

# %% labels
active = orders.loc[orders["date"] >= CUTOFF, "customer"].unique()
churned = pd.Series(~customers.index.isin(active), index=customers.index)
print(round(churned.mean(), 4))

# %% features
features = pd.get_dummies(customers, columns=["region", "plan"], dtype=float).join([totals, gaps, shares])
features = features.fillna(features.median())
features["overdue"] = features["recency"] / (features["gap_mean"] + 1)
print(features.shape)

# %% split
X_train, X_test, y_train, y_test = train_test_split(features, churned, test_size=0.25, random_state=0, stratify=churned)

# %% segments
components = make_pipeline(StandardScaler(), PCA(n_components=8, random_state=0)).fit_transform(features)
segments = KMeans(n_clusters=6, n_init=3, random_state=0).fit_predict(components)
print(churned.groupby(segments).mean().round(3).to_dict())

# %% baseline
baseline = make_pipeline(StandardScaler(), LogisticRegression(C=1.0, max_iter=300))
print(cross_val_score(baseline, X_train, y_train, cv=5, scoring="roc_auc").round(4))

# %% forest
forest = RandomForestClassifier(n_estimators=30, max_depth=10, min_samples_leaf=20, random_state=0)
forest.fit(X_train, y_train)
forest_scores = forest.predict_proba(X_test)[:, 1]
print(round(roc_auc_score(y_test, forest_scores), 5))

# %% boosting
boosting = HistGradientBoostingClassifier(max_iter=150, learning_rate=0.05, early_stopping=False, random_state=0)
boosting.fit(X_train, y_train)
boosting_scores = boosting.predict_proba(X_test)[:, 1]
print(round(roc_auc_score(y_test, boosting_scores), 5))

# %% importance
sample = X_test.sample(frac=0.25, random_state=0)
shuffled = permutation_importance(boosting, sample, y_test[sample.index], n_repeats=2, random_state=0)
print(pd.Series(shuffled.importances_mean, index=sample.columns).nlargest(5).round(4).to_dict())

# %% anomalies
inspected = orders[["quantity", "price", "discount", "delivery_days"]].sample(frac=0.1, random_state=0)
unusual = IsolationForest(n_estimators=100, contamination=0.01, random_state=0).fit_predict(inspected) == -1
print(inspected[unusual].mean().round(3).to_dict())

# %% basket
drivers = orders[["quantity", "price", "discount", "delivery_days", "rating"]].iloc[::2]
basket = Ridge(alpha=1.0).fit(drivers, orders["revenue"].iloc[::2])
print(round(mean_absolute_error(orders["revenue"].iloc[::2], basket.predict(drivers)), 4))
del drivers

# %% blend
scores = 0.5 * forest_scores + 0.5 * boosting_scores
print(round(roc_auc_score(y_test, scores), 5))

# %% interval
draws = np.random.default_rng(0).integers(0, len(scores), (100, len(scores)))
aucs = [roc_auc_score(y_test.to_numpy()[rows], scores[rows]) for rows in draws]
print(np.percentile(aucs, [2.5, 97.5]).round(5))

# %% decisions
flagged = scores > 0.5
print(confusion_matrix(y_test, flagged))

# %% report
at_risk = X_test.loc[flagged, ["spent", "recency"]].join(customers[["region", "plan"]])
summary = at_risk.groupby(["region", "plan"])["spent"].agg(["size", "sum"]).round()
summary.to_csv("at_risk.csv")
print(summary.to_string())
