# Databricks notebook source
# MAGIC %md
# MAGIC # What will this shopper buy on the next visit?
# MAGIC This reads the latest run of `shopping_list`. To make one: `endcap.run("shopping_list", warehouse=WAREHOUSE)`.
# MAGIC The demo's baskets are The Complete Journey, published by 84.51°.

# COMMAND ----------

import os

import matplotlib.pyplot as plt

import endcap

WAREHOUSE = os.environ.get("ENDCAP_WAREHOUSE", "demo-warehouse")  # A folder, a URI or a catalog.schema.
plt.rcParams["text.parse_math"] = False  # A name may hold dollar signs.

# COMMAND ----------

# MAGIC %md
# MAGIC ## One shopper's list
# MAGIC Each product has its chance of being in the next basket, and a reason.

# COMMAND ----------

basket = endcap.sql(
    """SELECT rank, coalesce(name, product_id) AS product, probability, reason FROM shopping_lists_latest
       WHERE rank <= 10 AND shopper_id = (SELECT min(shopper_id) FROM shopper_profiles_latest WHERE status = 'Active')
       ORDER BY rank""",
    warehouse=WAREHOUSE,
)
print(basket.to_string(index=False))
basket[::-1].plot.barh(x="product", y="probability", legend=False, title="Chance of being in the next basket")
plt.tight_layout()
plt.show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## Whom to write to this week
# MAGIC A list's value at stake counts the chance that the shopper comes within seven days.

# COMMAND ----------

campaign = endcap.sql(
    """SELECT status, count(*) AS shoppers, round(sum(p_visit)) AS expected_visitors, round(sum(value)) AS at_stake
       FROM shopper_profiles_latest
       JOIN (SELECT shopper_id, sum(value_at_stake) AS value FROM shopping_lists_latest GROUP BY shopper_id) lists
       USING (shopper_id) GROUP BY status ORDER BY at_stake DESC""",
    warehouse=WAREHOUSE,
)
print(campaign.to_string(index=False))

# COMMAND ----------

# MAGIC %md
# MAGIC ## A list without a run
# MAGIC An app loads the list maker once, and calls it with a shopper's till lines after each visit.

# COMMAND ----------

make_lists = endcap.list_maker(warehouse=WAREHOUSE)
lines = endcap.sql(
    "SELECT * FROM transactions WHERE shopper_id = (SELECT min(shopper_id) FROM shopper_profiles_latest)",
    warehouse=WAREHOUSE,
)
fresh = make_lists(lines, as_of=make_lists.as_of)
print(fresh[["rank", "name", "probability", "reason"]].head(5).to_string(index=False))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Are the lists better than a shopper's most frequent products?
# MAGIC r-precision@k is the hits among the top k, over the most hits that the next basket allows.

# COMMAND ----------

scores = endcap.sql(
    """SELECT scope, int(substr(name, 13)) AS k, value FROM metrics_latest
       WHERE job = 'shopping_list' AND name IN ('r_precision_5', 'r_precision_10', 'r_precision_20')""",
    warehouse=WAREHOUSE,
)
scores.pivot(index="k", columns="scope", values="value").plot.bar(rot=0, title="r-precision@k on the latest baskets")
plt.show()
