"""Output tables into one HTML page, a page for each store, or a workbook.

`published` opens the runs. A module in `sections` describes each job's answer in `parts`, whose `rows` are queries.
`page`, `store_pages` and `workbook` fetch those rows and lay them out. The page's scripts know the parts, but no job.
"""
