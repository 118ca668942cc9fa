"""Output tables into one HTML page and one workbook."""
