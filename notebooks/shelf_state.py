# Databricks notebook source
# MAGIC %md
# MAGIC # This product has stopped selling in this store: why?
# MAGIC This reads the latest run of `shelf_state`. To make one: `endcap.run("shelf_state", warehouse=WAREHOUSE)`.
# MAGIC The demo's shelves are simulated.

# COMMAND ----------

import os

import matplotlib.pyplot as plt

import endcap
from endcap.shelf_state.tables import STATES
from endcap.shelf_state.what_if import Report, posterior

WAREHOUSE = os.environ.get("ENDCAP_WAREHOUSE", "demo-warehouse")  # A folder, a URI or a catalog.schema.

# COMMAND ----------

# MAGIC %md
# MAGIC ## The story of the costliest shelf
# MAGIC Its sales, and below them the chance of each state.

# COMMAND ----------

days = endcap.sql(
    """SELECT * FROM shelf_timelines_latest JOIN (
           SELECT store_id, product_id, evidence, action FROM shelf_actions_latest
           ORDER BY value_at_stake DESC NULLS LAST, units_at_stake DESC, store_id, product_id LIMIT 1
       ) USING (store_id, product_id) ORDER BY date""",
    warehouse=WAREHOUSE,
).set_index("date")
print(f"{days.action.iloc[-1]}. {days.evidence.iloc[-1]}")

chances = [f"p_{state}" for state in STATES]
_, (above, below) = plt.subplots(2, sharex=True, figsize=(10, 6), layout="constrained")
days[["units", "expected_units"]].plot(ax=above)
days[chances].plot.area(ax=below, linewidth=0).legend(loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## What if the store says...
# MAGIC The model needs no engine. Here a made-up product sells about five a day, and then nothing for four days.

# COMMAND ----------

units = [5, 4, 6, 5, 7, 3, 5] * 8 + [0] * 4
_, panels = plt.subplots(1, 3, sharex=True, sharey=True, figsize=(10, 3), layout="constrained")
for axes, finding in zip(panels, [None, "in_backroom", "ended"], strict=True):
    today = posterior(units, [Report(finding)] if finding else []).iloc[-1]
    today[chances].plot.barh(ax=axes, title=f"Report: {finding}")
plt.show()
