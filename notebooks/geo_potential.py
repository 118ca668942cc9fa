# Databricks notebook source
# MAGIC %md
# MAGIC # What would a store sell of this product here?
# MAGIC This reads the latest run of `geo_potential`. To make one: `endcap.run("geo_potential", warehouse=WAREHOUSE)`.
# MAGIC The demo's land and sales are simulated.

# COMMAND ----------

import os

import matplotlib.pyplot as plt

import endcap

WAREHOUSE = os.environ.get("ENDCAP_WAREHOUSE", "demo-warehouse")  # A folder, a URI or a catalog.schema.
plt.rcParams["text.parse_math"] = False  # A name may hold dollar signs.

# COMMAND ----------

BEST_SELLER = """(
    SELECT level, item_id FROM geo_models_latest WHERE model = 'all_features'
    ORDER BY mean_sales * cells DESC, item_id LIMIT 1)"""

# COMMAND ----------

# MAGIC %md
# MAGIC ## The best seller's map
# MAGIC Grey cells are unlike any that has a store, so their figures are not to be trusted. A large grid is sampled.

# COMMAND ----------

cells = endcap.sql(
    f"""SELECT lat, lon, weekly_sales_per_store, observed, applicable
        FROM geo_potential_latest JOIN {BEST_SELLER} USING (level, item_id) ORDER BY hash(cell) LIMIT 20000""",
    warehouse=WAREHOUSE,
)
trusted, observed = cells[cells.applicable], cells[cells.observed]
_, axes = plt.subplots()
axes.scatter(cells.lon, cells.lat, color="lightgrey", marker="h")
shaded = axes.scatter(trusted.lon, trusted.lat, c=trusted.weekly_sales_per_store, marker="h")
axes.scatter(observed.lon, observed.lat, color="red", s=6, label="Sold here today")
axes.legend()
plt.colorbar(shaded, label="Weekly sales per store")
plt.show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## What drives it
# MAGIC A mean SHAP value of 0.1 moves sales by about 10%.

# COMMAND ----------

drivers = endcap.sql(
    f"""SELECT feature, importance FROM geo_drivers_latest JOIN {BEST_SELLER} USING (level, item_id)
        WHERE rank <= 8 ORDER BY rank DESC""",
    warehouse=WAREHOUSE,
)
drivers.plot.barh(x="feature", y="importance", legend=False, title="Mean absolute SHAP value")
plt.tight_layout()
plt.show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## Where to open next
# MAGIC Each site's net figure is what the chain gains once the sites above it are open.

# COMMAND ----------

plan = endcap.sql(
    f"""SELECT rank, lat, lon, gross_weekly_sales, net_weekly_sales, losing_stores
        FROM geo_opportunities_latest JOIN {BEST_SELLER} USING (level, item_id) WHERE rank <= 10 ORDER BY rank""",
    warehouse=WAREHOUSE,
)
plan.plot.bar(x="rank", y=["gross_weekly_sales", "net_weekly_sales"], title="The plan's first sites")
plt.show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## Your own sites
# MAGIC The plan's first two, as whole stores that both open. Add `close=["STORE_ID"]` for a store that might close.

# COMMAND ----------

candidates = list(zip(plan.lat[:2], plan.lon[:2], strict=True))
print(endcap.sites(at=candidates, together=True, warehouse=WAREHOUSE).T)
