"""Shelves of like units, which share one demand. A shelf is one product in one store.

movements   what happened to the stock, row by row
books       that as each shelf's stock and sales by week; prices adds its discounts
terms       the shapes that a category's curves may take
curves      what a category's shelves share: life cycle, season, price, few left
levels      how fast each product and each shelf sells now
category    all that is learned about a category
forecast    the demand ahead; sales turns demand and stock into units sold
plan        the path of discounts that earns most
backtest    the forecasts of one horizon ago against what sold
fifo        the stock as single units, first in and first out
"""
