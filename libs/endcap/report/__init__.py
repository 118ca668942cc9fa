"""Output tables into one HTML page, a page for each store, or a workbook. Start reading in `verb`.

1. `published` opens each job's latest run, `selection` narrows it, and `overview` says how fresh it is.
2. A module in `sections` describes a job's answer in `parts`: tables and pictures, whose `rows` are still queries.
3. `page`, `store_pages` or `workbook` fetches those rows and lays them out.

The page's scripts know the parts, but no job. The other modules serve these steps:

    catalogue          the names of stores and products, from the inputs
    formats            how a number or a day is written
    features, hexmap   for the sections: a model's features in words, and the maps
    layout, packing    for the pages: parts as the templates take them, and rows as compressed blocks
"""
