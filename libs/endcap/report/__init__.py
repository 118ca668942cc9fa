"""Output tables into one HTML page and one workbook.

`published` reads the runs, a module in `sections` turns each job's into `parts`, and `page` or `workbook` writes them.
"""
