"""A reader per format. Each gives `Raw` rows: cells by position, and where each row came from."""
