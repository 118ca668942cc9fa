# Databricks notebook source
# MAGIC %md
# MAGIC # SQL for analysts
# MAGIC The worked queries of `docs/sql.md`, each with its answer. Paste one into a `%sql` cell to change it.

# COMMAND ----------

import os
import re
from pathlib import Path

import endcap

WAREHOUSE = os.environ.get("ENDCAP_WAREHOUSE", "demo-warehouse")  # A folder, a URI or a catalog.schema.

# COMMAND ----------

# A Databricks notebook has no __file__, and starts in its own folder.
here = Path(__file__).parent if "__file__" in globals() else Path()
page = (here / "../docs/sql.md").read_text(encoding="utf-8")

answers = {}
for question, query in re.findall(r"^## ([^\n]+)[^`]*```sql\n(.*?)```", page, re.DOTALL | re.MULTILINE):
    answers[question] = endcap.sql(query, warehouse=WAREHOUSE)
    print(question, query, answers[question].head(10).to_string(index=False), sep="\n\n", end="\n\n")
