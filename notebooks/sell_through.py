# Databricks notebook source
# MAGIC %md
# MAGIC # Will this stock sell in time, and which markdowns earn most from it?
# MAGIC This reads the latest run of `sell_through`. To make one: `endcap.run("sell_through", warehouse=WAREHOUSE)`.
# MAGIC The demo's stock is simulated.

# COMMAND ----------

import os

import matplotlib.pyplot as plt

import endcap

WAREHOUSE = os.environ.get("ENDCAP_WAREHOUSE", "demo-warehouse")  # A folder, a URI or a catalog.schema.
plt.rcParams["text.parse_math"] = False  # A name may hold dollar signs.

# COMMAND ----------

# MAGIC %md
# MAGIC ## The markdown plan
# MAGIC The five shelves with the most to gain: each one's discount from tomorrow to the season's end.

# COMMAND ----------

plans = endcap.sql(
    """SELECT store_id, product_id, starts_on, ends_on, discount, gain FROM markdown_plan_latest JOIN (
           SELECT store_id, product_id FROM stock_outlook_latest
           WHERE gain > 0 ORDER BY gain DESC, store_id, product_id LIMIT 5
       ) USING (store_id, product_id) ORDER BY starts_on""",
    warehouse=WAREHOUSE,
)
figure, axes = plt.subplots()
for (store, product), plan in plans.groupby(["store_id", "product_id"]):
    days = [*plan.starts_on, plan.ends_on.iloc[-1]]
    discounts = [*plan.discount, plan.discount.iloc[-1]]
    axes.step(days, discounts, where="post", label=f"{product} in {store}: gains {plan.gain.iloc[0]:,.0f}")
axes.set(ylabel="Discount", ylim=(0, 1))
figure.autofmt_xdate()
if len(plans):
    axes.legend()
plt.show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## How fast the largest categories sell
# MAGIC The share of units still unsold, with its 95% band.

# COMMAND ----------

curves = endcap.sql(
    """SELECT item_id, day, survival, low, high FROM survival_curves_latest JOIN (
           SELECT level, item_id, max(at_risk) AS units FROM survival_curves_latest WHERE level = 'category'
           GROUP BY level, item_id ORDER BY units DESC, item_id LIMIT 5
       ) USING (level, item_id) WHERE day <= 120 ORDER BY day""",
    warehouse=WAREHOUSE,
)
_, axes = plt.subplots()
for category, curve in curves.groupby("item_id"):
    axes.step(curve.day, curve.survival, where="post", label=category)
    axes.fill_between(curve.day, curve.low, curve.high, step="post", alpha=0.2)
axes.set(xlabel="Days on offer", ylabel="Still unsold")
axes.legend()
plt.show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## What a discount does
# MAGIC For a new unit of the product with the most value at risk: the chance of a sale in time, with its 80% interval.

# COMMAND ----------

prices = endcap.sql(
    """SELECT list_price, discount, p_sold, p_low, p_high FROM sell_through_products_latest JOIN (
           SELECT product_id, sum(value_at_risk) AS at_risk FROM sell_through_latest
           GROUP BY product_id ORDER BY at_risk DESC NULLS LAST, product_id LIMIT 1
       ) USING (product_id) ORDER BY discount""",
    warehouse=WAREHOUSE,
)
_, axes = plt.subplots()
for list_price, points in prices.groupby("list_price", dropna=False):
    axes.plot(points.discount, points.p_sold, "o-", label=f"List price {list_price:.2f}")
    axes.fill_between(points.discount, points.p_low, points.p_high, alpha=0.2)
axes.set(xlabel="Discount", ylabel="Chance of a sale", ylim=(0, 1))
axes.legend()
plt.show()
