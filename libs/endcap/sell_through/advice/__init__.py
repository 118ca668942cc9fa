"""The models' results as rows, actions and sentences.

parts           the tables that pass between a run's steps
unit_shard      all rows for a shard of single units; units and drivers make them
shelf_shard     all rows for a shard of shelves; shelves and like_units make them
holds           why a shelf keeps its price
unit_rows       like units' rows of sell_through, from their lots
summary         the metrics, problems and sentences of the whole run
"""
