"""What the model found, as rows, plans and sentences."""
