"""A reader per format. Each gives `Raw` rows: cells by position, and where each row came from.

`sources` chooses the reader. `workers` runs it on the driver or on the cluster, and `grids` holds what the readers of
text have in common.
"""
