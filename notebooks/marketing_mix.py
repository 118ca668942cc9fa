# Databricks notebook source
# MAGIC %md
# MAGIC # What does each advertising channel return, and where should the money go?
# MAGIC This reads the latest run of `marketing_mix`. To make one: `endcap.run("marketing_mix", warehouse=WAREHOUSE)`.
# MAGIC The demo's advertising is simulated.

# COMMAND ----------

import os

import matplotlib.pyplot as plt

import endcap

WAREHOUSE = os.environ.get("ENDCAP_WAREHOUSE", "demo-warehouse")  # A folder, a URI or a catalog.schema.
plt.rcParams["text.parse_math"] = False  # A name may hold dollar signs.

# COMMAND ----------

LARGEST = """(
    SELECT market FROM (SELECT market, sum(spend) AS spent FROM media_channels_latest GROUP BY market)
    ORDER BY spent DESC, market LIMIT 1)"""

# COMMAND ----------

# MAGIC %md
# MAGIC ## Returns in the largest market
# MAGIC With 90% intervals. Below 1, a channel brings in less than it costs. A red one follows demand: sales cannot
# MAGIC show what it brings, and `media_experiments` names the test that would.

# COMMAND ----------

channels = endcap.sql(
    f"""SELECT channel, roi, roi_low, roi_high, follows_demand, current_spend, planned_spend
        FROM media_channels_latest LEFT JOIN media_budget_latest USING (market, channel)
        WHERE market = {LARGEST} AND roi IS NOT NULL ORDER BY roi""",
    warehouse=WAREHOUSE,
).set_index("channel")
_, axes = plt.subplots(layout="constrained")
colours = ["C3" if follows else "C0" for follows in channels.follows_demand]
axes.hlines(channels.index, channels.roi_low, channels.roi_high, colours)
axes.scatter(channels.roi, channels.index, c=colours)
axes.axvline(1, color="grey", linestyle=":")
axes.set_xlabel("Extra sales per 1 spent")
plt.show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## The budget
# MAGIC Money moves only where a gain is probable, and to where the next unit of spend brings most. That need not be
# MAGIC where the mean return is highest.

# COMMAND ----------

channels[["current_spend", "planned_spend"]].plot.barh(title="Spend in a year")
plt.show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## How much to spend
# MAGIC At a margin of 40%, as long as the last unit spent earns itself back. `endcap.budget` needs no new fit.

# COMMAND ----------

plan = endcap.budget(marginal_return=1, margin=0.4, warehouse=WAREHOUSE)
print(plan.groupby("channel")[["current_spend", "planned_spend", "profit_gain"]].sum().round())

# COMMAND ----------

# MAGIC %md
# MAGIC ## Fit and forecast
# MAGIC The gap between the prediction and the baseline is what advertising adds.

# COMMAND ----------

fit = endcap.sql(
    f"SELECT * FROM media_fit_latest WHERE market = {LARGEST} ORDER BY date DESC LIMIT 270", warehouse=WAREHOUSE
).set_index("date")
axes = fit[["actual", "predicted", "baseline"]].plot(style=["k.", "C0", "C7"], figsize=(10, 4))
axes.fill_between(fit.index, fit.low, fit.high, alpha=0.2)
plt.show()
