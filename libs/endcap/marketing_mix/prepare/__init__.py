"""The DataFrame code: input tables in, the rows of each market out."""
