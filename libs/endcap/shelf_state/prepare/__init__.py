"""Spark's part: input tables in, the model's inputs out."""
