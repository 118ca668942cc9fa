"""The model: arrays and frames only.

The data go this way:

    till lines, products       receipts, catalogue, fees  ->  baskets
    all shoppers on one day    rates, offers, companions  ->  demand
    one shopper on that day    shoppers  ->  shortlist  ->  features
    chances                    ranker, visits  ->  calibration  ->  ordering
    learning                   panel  ->  examples  ->  training  ->  trial, accuracy

Shoppers, visits and products go by numbers from 0, which index the arrays. Days are counted from 1970-01-01.
"""
