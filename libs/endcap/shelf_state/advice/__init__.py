"""The model's results as rows, tasks and sentences."""
