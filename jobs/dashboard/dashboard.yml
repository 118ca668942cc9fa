# The dashboard over the _latest views. It needs a SQL warehouse, so databricks.yml includes it only on request.
variables:
  warehouse_id:
    description: The SQL warehouse that answers the dashboard's queries.

resources:
  dashboards:
    endcap:
      display_name: Endcap
      file_path: endcap.lvdash.json
      warehouse_id: ${var.warehouse_id}
      dataset_catalog: ${var.catalog}
      dataset_schema: ${var.schema}
      embed_credentials: false  # Each reader sees only what their own grants allow.
