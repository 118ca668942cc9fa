"""DataFrame code: the input tables in, the grid and each item's sales out.

`grid` enriches the land that `geography` reads, unless `kept_grid` finds an earlier run's. `demand` sums the sales,
with `lost_sales` from shelf state. `stores` puts the stores on the grid, and `items` shares the maps among the workers.
"""
