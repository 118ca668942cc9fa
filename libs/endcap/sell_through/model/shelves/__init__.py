"""Shelves of like units, which share one demand. A shelf is one product in one store.

movements   what happened to the stock, row by row
ledger      that as each shelf's stock through time
books       its stock and sales by week; prices adds its discounts
noise       how far sales scatter around their rate
terms       the shapes that a category's curves may take
curves      what a category's shelves share: life cycle, season, price, few left
likelihood  what the shelves' weeks say of those curves
response    whether a lower price is seen to sell more
levels      how fast each product and each shelf sells now; dynamics follows a level from week to week
category    all that is learned about a category
forecast    the demand ahead; sales turns demand and stock into units sold
incoming    the same for a shelf that gets more stock on the way
plan        the path of discounts that earns most; search finds it
backtest    the forecasts of one horizon ago against what sold
fifo        the stock as single units, first in and first out
"""
