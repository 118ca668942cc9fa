"""DataFrame code: the input tables in, the model's inputs out."""
