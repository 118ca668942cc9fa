"""The engine's part: input tables in, the models' inputs out.

units       stock_units, joined to all that changed for each unit
movements   sales, counts, deliveries and like units, as one table of what happened to each shelf
orders      open orders, as the stock that is expected to come
shelves     those movements, cut into samples and shards
calendar    the weeks that the sales cover
links       what shelf state knows
sharding    pieces that fit a worker
"""
