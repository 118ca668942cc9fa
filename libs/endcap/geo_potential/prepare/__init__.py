"""DataFrame code: the input tables in, the grid and each item's sales out."""
