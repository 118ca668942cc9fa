"""The example retailer, and the simulators that the tests and the benchmarks share with it. Start reading in `verb`.

    verb, findings    load the retailer, run the jobs, and say what they found
    retailer          joins the sources below into one retailer's tables
    baskets           The Complete Journey, for the shopping lists
    shelves           for shelf state, with `store_stock` and `shelf_events`
    geography         for geo potential
    media             for marketing mix
    stock             single units, for sell-through
    seasons           seasonal goods, for sell-through, with `season_trade` and `season_tables`

A seed defines a case through the order of the random draws. To move a draw is to change every benchmark's data.
"""
