# %% imports
import duckdb

# %% connect
con = duckdb.connect("warehouse.duckdb")

# %% ingest
con.execute(
    "CREATE OR REPLACE TABLE events AS "
    "SELECT range AS id, range % 50 AS shop, hash(range) % 100 AS amount FROM range(3000000)"
)

# %% aggregate
con.execute("CREATE OR REPLACE TABLE by_shop AS SELECT shop, sum(amount) AS total FROM events GROUP BY shop")

# %% peek
print(con.sql("SELECT * FROM by_shop ORDER BY shop LIMIT 2").fetchall())
